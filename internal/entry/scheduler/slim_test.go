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
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forEachRecording visits the clusters on which the engine is held against kube-scheduler.
func forEachRecording(t *testing.T, visit func(path string, objects []store.Object)) {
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
		var objects []store.Object
		for _, item := range content.Cluster.Items {
			objects = append(objects, must(runtime.Decode(scheme.Codecs.UniversalDeserializer(), item)).(store.Object))
		}
		visit(path, objects)
	}
}

// pendingIn returns an engine that holds the objects, and the pods among them that have no node.
func pendingIn(objects []store.Object) (e *engine.Engine, pending []*corev1.Pod) {
	e = engine.New()
	for _, obj := range objects {
		e.Set(obj)
		if pod, _ := obj.(*corev1.Pod); pod != nil && pod.Spec.NodeName == "" {
			pending = append(pending, pod)
		}
	}
	return e, pending
}

func verdictsOn(objects []store.Object) string {
	var text strings.Builder
	e, pending := pendingIn(objects)
	for _, pod := range pending {
		verdict := e.Explain(pod)
		fmt.Fprintln(&text, pod.Name, kube.Gated(pod), verdict.Node, verdict.Message, len(verdict.Volumes))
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
	forEachRecording(t, func(path string, objects []store.Object) {
		want := verdictsOn(objects)
		for _, obj := range objects {
			s.slim(obj)
		}
		if diff := cmp.Diff(want, verdictsOn(objects)); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	})
}
