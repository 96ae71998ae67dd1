package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/entry/sandbox/columns"
	"github.com/berth/berth/internal/simulation"
)

const definitionKind kube.Kind = "CustomResourceDefinition.apiextensions.k8s.io"

// definition is what is read of a CustomResourceDefinition.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind       string   `json:"kind"`
			Plural     string   `json:"plural"`
			Singular   string   `json:"singular"`
			ShortNames []string `json:"shortNames"`
			Categories []string `json:"categories"`
		} `json:"names"`
		Versions []struct {
			Name         string           `json:"name"`
			Served       bool             `json:"served"`
			Storage      bool             `json:"storage"`
			Subresources map[string]any   `json:"subresources"`
			Columns      []columns.Custom `json:"additionalPrinterColumns"`
			Schema       struct {
				OpenAPIV3Schema map[string]any `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

func readDefinition(obj kube.Object) (d definition, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, &d)
	return d, err
}

func (d *definition) storeKind() kube.Kind {
	return kube.Kind(d.Spec.Names.Kind + "." + d.Spec.Group)
}

func (d *definition) resources() (resources []*resource) {
	names := d.Spec.Names
	for _, version := range d.Spec.Versions {
		if version.Served {
			resources = append(resources, &resource{
				GroupVersionKind: schema.GroupVersionKind{Group: d.Spec.Group, Version: version.Name, Kind: names.Kind},
				plural:           names.Plural, singular: cmp.Or(names.Singular, strings.ToLower(names.Kind)),
				shortNames: names.ShortNames, categories: names.Categories, namespaced: d.Spec.Scope == "Namespaced",
				hasStatus: version.Subresources["status"] != nil, schema: version.Schema.OpenAPIV3Schema, columns: version.Columns,
			})
		}
	}
	return resources
}

// establish checks a new or changed definition, and gives it the status that clients wait for.
func establish(obj, old kube.Object, now time.Time) error {
	d, err := readDefinition(obj)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("CustomResourceDefinition %q cannot be read: %v", obj.GetName(), err))
	}
	var stored []any
	for _, version := range d.Spec.Versions {
		if version.Storage {
			stored = append(stored, version.Name)
		}
	}
	if errs := definitionFaults(obj.GetName(), &d, len(stored), old); len(errs) > 0 {
		return apierrors.NewInvalid(definitionKind.GroupKind(), obj.GetName(), errs)
	}
	if old != nil {
		now = old.GetCreationTimestamp().Time
	}
	condition := func(kind, reason string) any {
		return map[string]any{"type": kind, "status": "True", "reason": reason, "lastTransitionTime": now.UTC().Format(time.RFC3339)}
	}
	fields := obj.(*unstructured.Unstructured).Object
	names, _, _ := unstructured.NestedMap(fields, "spec", "names")
	fields["status"] = map[string]any{
		"acceptedNames": names, "storedVersions": stored,
		"conditions": []any{condition("NamesAccepted", "NoConflicts"), condition("Established", "InitialNamesAccepted")},
	}
	return nil
}

func definitionFaults(name string, d *definition, storageVersions int, old kube.Object) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	label := func(path *field.Path, value string) {
		for _, message := range validation.IsDNS1035Label(strings.ToLower(value)) {
			errs = append(errs, field.Invalid(path, value, message))
		}
	}
	if name != d.Spec.Names.Plural+"."+d.Spec.Group {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), name, `must be spec.names.plural+"."+spec.group`))
	}
	if !strings.Contains(d.Spec.Group, ".") {
		errs = append(errs, field.Invalid(spec.Child("group"), d.Spec.Group, "should be a domain with at least one dot"))
	}
	label(spec.Child("names", "plural"), d.Spec.Names.Plural)
	label(spec.Child("names", "kind"), d.Spec.Names.Kind)
	for i, version := range d.Spec.Versions {
		label(spec.Child("versions").Index(i).Child("name"), version.Name)
	}
	if scopes := []string{"Cluster", "Namespaced"}; !slices.Contains(scopes, d.Spec.Scope) {
		errs = append(errs, field.NotSupported(spec.Child("scope"), d.Spec.Scope, scopes))
	}
	if storageVersions != 1 {
		errs = append(errs, field.Invalid(spec.Child("versions"), storageVersions, "must have exactly one version marked as storage version"))
	}
	if slices.ContainsFunc(builtInResources(), func(r *resource) bool { return r.Group == d.Spec.Group }) {
		errs = append(errs, field.Invalid(spec.Child("group"), d.Spec.Group, "is a built-in group"))
	}
	if old != nil {
		if before, _ := readDefinition(old); before.Spec.Scope != d.Spec.Scope || before.storeKind() != d.storeKind() {
			errs = append(errs, field.Forbidden(spec, "scope and names.kind are immutable"))
		}
	}
	return errs
}

// deleteInstances deletes the objects of a definition that is being deleted.
func deleteInstances(sim *simulation.Cluster, obj kube.Object) {
	d, _ := readDefinition(obj)
	for _, instance := range slices.Collect(sim.List(d.storeKind(), "")) {
		sim.Delete(kube.KeyOf(instance), nil)
	}
}
