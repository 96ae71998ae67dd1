package check

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// podTerm is a pod affinity or anti-affinity term, and where it is written.
type podTerm struct {
	*corev1.PodAffinityTerm
	field          string
	anti, required bool
}

func podTermsOf(s *subject) (terms []podTerm) {
	each := func(field string, anti bool, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			terms = append(terms, podTerm{&required[i], s.at(indexed(field+".requiredDuringSchedulingIgnoredDuringExecution", i)), anti, true})
		}
		for i := range preferred {
			terms = append(terms, podTerm{&preferred[i].PodAffinityTerm, s.at(indexed(field+".preferredDuringSchedulingIgnoredDuringExecution", i) + ".podAffinityTerm"), anti, false})
		}
	}
	if a := s.spec.Affinity; a != nil && a.PodAffinity != nil {
		each("affinity.podAffinity", false, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := s.spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		each("affinity.podAntiAffinity", true, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

func selectsLabels(selector *metav1.LabelSelector, podLabels map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set(podLabels)) // an invalid one is refused, and is told there
}

// podLabels has the labels that the controller adds, too.
func (s *subject) podLabels() map[string]string {
	w, isWorkload := workload.Of(s.Object)
	switch {
	case !isWorkload:
		return s.labels
	case w.Kind == kube.Job:
		return labels.Merge(s.labels, labels.Set{"job-name": w.Name, "batch.kubernetes.io/job-name": w.Name})
	}
	return labels.Merge(s.labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "", appsv1.StatefulSetPodNameLabel: "", appsv1.ControllerRevisionHashLabelKey: ""})
}

func checkPodSelectors(c *checker, s *subject) {
	terms := podTermsOf(s)
	if s.partial || len(terms)+len(s.spec.TopologySpreadConstraints) == 0 {
		return
	}
	own := s.podLabels()
	fix := "Give the pods a label, and select that."
	if len(s.labels) > 0 {
		fix = "Select the pods' own labels: " + labels.Set(s.labels).String() + "."
	}
	for i, constraint := range s.spec.TopologySpreadConstraints {
		if !selectsLabels(constraint.LabelSelector, own) && (s.key.Kind != kube.Pod || !anyPodIs(c, constraint.LabelSelector)) {
			c.report(missesOwnPods, s.Object, s.at(indexed("topologySpreadConstraints", i)+".labelSelector"),
				fmt.Sprintf("The spread over %s counts pods with %s, which its own are not, so they may all land in one place.",
					constraint.TopologyKey, engine.FormatSelector(constraint.LabelSelector)), fix)
		}
	}
	for _, term := range terms {
		if term.anti && len(term.MismatchLabelKeys) == 0 && !selectsLabels(term.LabelSelector, own) && !anyPodIs(c, term.LabelSelector) && s.meantForItself(term, terms) {
			c.report(missesOwnPods, s.Object, term.field+".labelSelector",
				fmt.Sprintf("The anti-affinity is against %s, which neither its own pods nor any others that were read are, so its replicas may share a node.",
					engine.FormatSelector(term.LabelSelector)), fix)
		}
		if term.anti && term.required && slices.ContainsFunc(terms, func(near podTerm) bool {
			return !near.anti && near.required && equality.Semantic.DeepEqual(near.PodAffinityTerm, term.PodAffinityTerm) && !selectsLabels(term.LabelSelector, own)
		}) {
			c.report(contradiction, s.Object, term.field, fmt.Sprintf("It must be both with and away from pods with %s, by %s, so it stays Pending.",
				engine.FormatSelector(term.LabelSelector), term.TopologyKey), "Remove one of the two terms, or keep apart by a finer topologyKey.")
			s.refused = true
		}
	}
}

func anyPodIs(c *checker, selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || slices.ContainsFunc(c.subjects, func(s *subject) bool { return parsed.Matches(labels.Set(s.labels)) }) ||
		c.Cluster != nil && slices.ContainsFunc(c.Cluster.Pods, func(pod *corev1.Pod) bool { return parsed.Matches(labels.Set(pod.Labels)) })
}

// meantForItself guesses whether an anti-affinity was written to keep the workload's own replicas apart.
func (s *subject) meantForItself(term podTerm, all []podTerm) bool {
	if term.LabelSelector == nil {
		return true
	}
	wanted := maps.Clone(term.LabelSelector.MatchLabels)
	for _, r := range term.LabelSelector.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 {
			wanted = labels.Merge(wanted, labels.Set{r.Key: r.Values[0]})
		}
	}
	sharesKey := false
	for key, value := range wanted {
		for ownKey, ownValue := range s.labels {
			if key == ownKey && nearmiss.Word(value, ownValue) || value == ownValue && key != ownKey {
				return true
			}
			sharesKey = sharesKey || key == ownKey
		}
	}
	keepsApart := slices.ContainsFunc(all, func(other podTerm) bool { return other.anti && selectsLabels(other.LabelSelector, s.labels) })
	return sharesKey && s.replicas > 1 && !keepsApart && len(term.Namespaces) == 0 && term.NamespaceSelector == nil
}
