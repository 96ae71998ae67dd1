package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

// affinityTerm is a term of pod affinity or anti-affinity, with its place in the pod.
type affinityTerm struct {
	*corev1.PodAffinityTerm
	path *field.Path
	// weight and weightPath are set for a preferred term.
	weight     int32
	weightPath *field.Path
}

func affinityTerms(affinity *corev1.Affinity, path *field.Path) (terms []affinityTerm) {
	collect := func(name string, rules *corev1.PodAffinity) {
		if rules == nil {
			return
		}
		for i := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, affinityTerm{
				PodAffinityTerm: &rules.RequiredDuringSchedulingIgnoredDuringExecution[i], path: path.Child(name, required).Index(i),
			})
		}
		for i := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			term, path := &rules.PreferredDuringSchedulingIgnoredDuringExecution[i], path.Child(name, preferred).Index(i)
			terms = append(terms, affinityTerm{&term.PodAffinityTerm, path.Child("podAffinityTerm"), term.Weight, path.Child("weight")})
		}
	}
	if affinity != nil {
		collect("podAffinity", affinity.PodAffinity)
		collect("podAntiAffinity", (*corev1.PodAffinity)(affinity.PodAntiAffinity))
	}
	return terms
}

func (v *validator) affinity(affinity *corev1.Affinity, path *field.Path) {
	if affinity != nil && affinity.NodeAffinity != nil {
		path := path.Child("nodeAffinity")
		if selector := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			v.nodeSelector(selector, path.Child(required))
		}
		for i, term := range affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			v.weight(term.Weight, path.Child(preferred).Index(i).Child("weight"))
			v.nodeTerm(term.Preference, false, path.Child(preferred).Index(i).Child("preference"))
		}
	}
	for _, term := range affinityTerms(affinity, path) {
		if term.weightPath != nil {
			v.weight(term.weight, term.weightPath)
		}
		v.labelSelector(term.LabelSelector, term.path.Child("labelSelector"))
		v.labelSelector(term.NamespaceSelector, term.path.Child("namespaceSelector"))
		for _, namespace := range term.Namespaces {
			v.invalid(term.path.Child("namespace"), namespace, validation.IsDNS1123Label(namespace)...)
		}
		v.labelKeys(term.MatchLabelKeys, term.MismatchLabelKeys, term.LabelSelector, term.path)
		if term.TopologyKey == "" {
			v.add(field.Required(term.path.Child("topologyKey"), "can not be empty"))
		}
		v.add(metavalidation.ValidateLabelName(term.TopologyKey, term.path.Child("topologyKey"))...)
	}
}

func (v *validator) weight(weight int32, path *field.Path) {
	if weight < 1 || weight > 100 {
		v.invalid(path, weight, "must be in the range 1-100")
	}
}

func (v *validator) nodeSelector(selector *corev1.NodeSelector, path *field.Path) {
	path = path.Child("nodeSelectorTerms")
	if len(selector.NodeSelectorTerms) == 0 {
		v.add(field.Required(path, "must have at least one node selector term"))
	}
	for i, term := range selector.NodeSelectorTerms {
		v.nodeTerm(term, true, path.Index(i))
	}
}

func (v *validator) nodeTerm(term corev1.NodeSelectorTerm, checkValues bool, path *field.Path) {
	for i, r := range term.MatchExpressions {
		path := path.Child("matchExpressions").Index(i)
		values := path.Child("values")
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			if len(r.Values) == 0 {
				v.add(field.Required(values, "must be specified when `operator` is 'In' or 'NotIn'"))
			}
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				v.add(field.Forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'"))
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if len(r.Values) != 1 {
				v.add(field.Required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'"))
			}
		default:
			v.invalid(path.Child("operator"), r.Operator, "not a valid selector operator")
		}
		v.add(metavalidation.ValidateLabelName(r.Key, path.Child("key"))...)
		for j, value := range r.Values {
			if checkValues {
				v.invalid(values.Index(j), value, validation.IsValidLabelValue(value)...)
			}
		}
	}
	for i, r := range term.MatchFields {
		path := path.Child("matchFields").Index(i)
		if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
			v.invalid(path.Child("operator"), r.Operator, "not a valid selector operator")
		} else if len(r.Values) != 1 {
			v.add(field.Required(path.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"))
		}
		if r.Key != metav1.ObjectNameField {
			v.invalid(path.Child("key"), r.Key, "not a valid field selector key")
			continue
		}
		for j, value := range r.Values {
			v.invalid(path.Child("values").Index(j), value, validation.IsDNS1123Subdomain(value)...)
		}
	}
}

func (v *validator) labelKeys(match, mismatch []string, selector *metav1.LabelSelector, path *field.Path) {
	v.keyList(match, selector, path.Child("matchLabelKeys"))
	v.keyList(mismatch, selector, path.Child("mismatchLabelKeys"))
	for i, key := range match {
		// A pod's selector has the key once by now, from the key list itself.
		if selector != nil && mentions(selector, key) > 1 {
			v.invalid(path.Index(i), key, "exists in both matchLabelKeys and labelSelector")
		}
		if slices.Contains(mismatch, key) {
			v.invalid(path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

func (v *validator) keyList(keys []string, selector *metav1.LabelSelector, path *field.Path) {
	if len(keys) > 0 && selector == nil {
		v.add(field.Forbidden(path, "must not be specified when labelSelector is not set"))
		return
	}
	for i, key := range keys {
		v.add(metavalidation.ValidateLabelName(key, path.Index(i))...)
	}
}

func mentions(selector *metav1.LabelSelector, key string) (count int) {
	if _, has := selector.MatchLabels[key]; has {
		count++
	}
	for _, r := range selector.MatchExpressions {
		if r.Key == key {
			count++
		}
	}
	return count
}
