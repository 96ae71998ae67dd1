package scheduler

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forEachRecording visits the clusters on which the engine is held against kube-scheduler.
func forEachRecording(t *testing.T, visit func(path string, objects []kube.Object)) {
	paths := must(filepath.Glob("../../engine/testdata/recorded/*.json.gz"))
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for i, path := range paths {
		if testing.Short() && i%8 != 0 {
			continue
		}
		file := must(os.Open(path))
		var content struct {
			Cluster struct{ Items []json.RawMessage }
		}
		if err := json.NewDecoder(must(gzip.NewReader(file))).Decode(&content); err != nil {
			t.Fatal(err)
		}
		_ = file.Close()
		var objects []kube.Object
		for _, item := range content.Cluster.Items {
			objects = append(objects, must(runtime.Decode(scheme.Codecs.UniversalDeserializer(), item)).(kube.Object))
		}
		visit(path, objects)
	}
}

// pendingIn returns a view that holds the objects, and the pods among them that have no node.
func pendingIn(objects []kube.Object) (view *cluster.View, pending []*corev1.Pod) {
	view = cluster.New(&inventory.Inventory{}, cluster.Settings{})
	for _, obj := range objects {
		view.Put(obj)
		if pod, _ := obj.(*corev1.Pod); pod != nil && pod.Spec.NodeName == "" {
			pending = append(pending, pod)
		}
	}
	return view, pending
}

func verdictsOn(objects []kube.Object) string {
	var text strings.Builder
	view, pending := pendingIn(objects)
	for _, pod := range pending {
		verdict := view.Engine().Explain(pod)
		fmt.Fprintln(&text, pod.Name, kube.Gated(pod), verdict.Node, verdict.Message, len(verdict.Reservations), view.NotJudged(pod))
		for _, node := range verdict.Nodes {
			fmt.Fprintln(&text, node.Node.Name, node.Blockers, node.Scores)
		}
		if preemption := verdict.Preemption; preemption != nil {
			for _, victim := range preemption.Victims {
				fmt.Fprintln(&text, "preempts", victim.Name, "on", preemption.Node)
			}
		}
	}
	return text.String()
}

func TestSlimmingChangesNoVerdict(t *testing.T) {
	var s slimmer
	forEachRecording(t, func(path string, objects []kube.Object) {
		want := verdictsOn(objects)
		for _, obj := range objects {
			s.slim(obj)
		}
		if diff := cmp.Diff(want, verdictsOn(objects)); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	})
}
