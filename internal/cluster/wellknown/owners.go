package wellknown

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

// Manager is a tool that applies an object from a source of its own.
type Manager struct {
	Name string
	// OnPatch says in whole sentences what it does with a patch, and OnAddition with one that only adds fields.
	OnPatch, OnAddition string
}

// ManagerOf returns the tool that applies an object. It is zero if there is none.
func ManagerOf(obj metav1.Object) Manager {
	marked := func(m mark) bool {
		value := obj.GetLabels()[m.label] + obj.GetAnnotations()[m.annotation]
		return value != "" && (m.value == "" || m.value == value)
	}
	for _, s := range table {
		if slices.ContainsFunc(s.applies, marked) {
			return Manager{s.name, s.onPatch + ".", cmp.Or(s.onAddition, s.onPatch) + "."}
		}
	}
	return Manager{}
}

// Owner is what is known of a custom resource that pods are made from.
type Owner struct {
	// HasTemplate says that it has a pod template where a Deployment has.
	HasTemplate bool
	// Fields has the path at which it takes each of a pod's settings.
	Fields map[string]string
	// MadeFrom is set if it is generated itself. The first whose label a pod has is the object that a person edits.
	MadeFrom []Origin
}

// Origin is a kind of object, and the label that names one on its pods.
type Origin struct {
	Kind  kube.Kind
	Label string
}

// AboutOwner returns what is known of a custom kind.
func AboutOwner(kind kube.Kind) Owner {
	for _, s := range table {
		if owner, listed := s.owners[kind]; listed {
			return owner
		}
	}
	return Owner{}
}

// podSettings is for a custom resource that takes a pod's fields as they are, apart from some.
func podSettings(path, resourcesPath string, except ...string) map[string]string {
	fields := map[string]string{
		"tolerations": path, "nodeSelector": path, "topologySpreadConstraints": path, "priorityClassName": path, "resources": resourcesPath,
		"nodeAffinity": path + ".affinity", "podAffinity": path + ".affinity", "podAntiAffinity": path + ".affinity",
	}
	maps.DeleteFunc(fields, func(field, _ string) bool { return slices.Contains(except, field) })
	return fields
}
