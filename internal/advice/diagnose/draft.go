package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// Draft is an engine on which changes are tried. It keeps what they did, so that a simulation can be given the same.
type Draft struct {
	*engine.Engine
	// Written has the latest version of each object that was set, and Stopped the pods that were removed.
	Written []kube.Object
	Stopped []*corev1.Pod
	keys    map[kube.Key]bool
}

// Set adds or replaces an object.
func (d *Draft) Set(obj runtime.Object) {
	d.Engine.Set(obj)
	key := kube.KeyOf(obj.(kube.Object))
	if d.keys[key] {
		d.Written = slices.DeleteFunc(d.Written, func(old kube.Object) bool { return kube.KeyOf(old) == key })
	} else if d.keys == nil {
		d.keys = map[kube.Key]bool{}
	}
	d.keys[key], d.Written = true, append(d.Written, obj.(kube.Object))
}

// Stop takes a pod off its node.
func (d *Draft) Stop(pod *corev1.Pod) {
	d.Vacate(pod)
	d.Stopped = append(d.Stopped, pod)
}

// Drafted returns what some changes do to the cluster, which it leaves as it was.
func Drafted(view *cluster.View, changes []Change) *Draft {
	draft := &Draft{Engine: view.Engine()}
	defer draft.Rollback(draft.Checkpoint())
	for _, c := range changes {
		if c.Cluster != nil {
			c.Cluster(draft)
		}
	}
	return draft
}
