// Package manifest gives tests small clusters from a few lines of YAML: as a view, or running in a simulation.
// All objects are in the namespace "default". Arguments named fields or spec are entries of a mapping in YAML's flow style.
package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
)

// Object writes an object whose label "app" is its name up to the first hyphen.
func Object(kind kube.Kind, name, fields string) string {
	app, _, _ := strings.Cut(name, "-")
	return document(kind, fmt.Sprintf("name: %s, labels: {app: %s}", name, app), fields)
}

func document(kind kube.Kind, metadata, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, %s}\n", kind.GroupVersionKind().GroupVersion(), kind.Name(), metadata, fields)
}

// Nodes writes a node with 4 CPUs for each letter, which is its zone. They are named n1, n2 and so on, as is their label "name".
func Nodes(zones string) (text string) {
	for i, zone := range zones {
		text += document(kube.Node, fmt.Sprintf("name: n%d, labels: {name: n%[1]d, topology.kubernetes.io/zone: %c}", i+1, zone),
			"status: {allocatable: {cpu: 4, pods: 110}, capacity: {cpu: 4, pods: 110}}")
	}
	return text
}

const oneCPU = "containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}], "

// Pod writes a pod that requests one CPU.
func Pod(name, spec string) string { return Object(kube.Pod, name, "spec: {"+oneCPU+spec+"}") }

// Workload writes a workload whose pods request one CPU, and have its name as their label "app".
func Workload(kind kube.Kind, name, spec, podSpec string) string {
	selector := "selector: {matchLabels: {app: " + name + "}}, "
	if kind == kube.Job {
		selector, podSpec = "", "restartPolicy: Never, "+podSpec
	}
	return Object(kind, name, fmt.Sprintf("spec: {%stemplate: {metadata: {labels: {app: %s}}, spec: {%s}}, %s}", selector, name, oneCPU+podSpec, spec))
}

// Budget writes a PodDisruptionBudget for the pods with the same label "app" as its own.
func Budget(name, spec string) string {
	app, _, _ := strings.Cut(name, "-")
	return Object(kube.PodDisruptionBudget, name, "spec: {selector: {matchLabels: {app: "+app+"}}, "+spec+"}")
}

// View reads documents as a dump, in which nothing has acted on them yet.
func View(t testing.TB, documents ...string) *cluster.View {
	t.Helper()
	inv, err := source.Dump([]string{"-"}, strings.NewReader(strings.Join(documents, "")))
	if err != nil {
		t.Fatal(err)
	}
	return cluster.New(inv, cluster.Settings{})
}

// Read returns the objects as they are written.
func Read(t testing.TB, documents ...string) *inventory.Inventory {
	t.Helper()
	inv, err := source.Manifests([]string{"-"}, strings.NewReader(strings.Join(documents, "")), "default")
	if err != nil {
		t.Fatal(err)
	}
	return inv
}
