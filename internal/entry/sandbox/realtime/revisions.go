package realtime

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const revisionsKept = 11

func hasRevisions(kind kube.Kind) bool { return kind == kube.DaemonSet || kind == kube.StatefulSet }

// recordRevision keeps a workload's template as a ControllerRevision, for kubectl rollout history and undo.
func recordRevision(sim *simulation.Cluster, obj kube.Object) {
	w, _ := workload.Of(obj)
	if sim.Get(kube.KeyOf(obj)) == nil {
		return
	}
	revisions := controllers.Controlled[*appsv1.ControllerRevision](sim, obj)
	slices.SortFunc(revisions, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) })
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), GenerateName: obj.GetName() + "-", Labels: w.Template.Labels, Annotations: maps.Clone(obj.GetAnnotations()),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(obj, appsv1.SchemeGroupVersion.WithKind(referenceTo(obj).Kind))},
		},
		Data: runtime.RawExtension{Raw: restoringPatch(w.Template)}, Revision: 1,
	}
	if len(revisions) > 0 {
		revision.Revision = revisions[0].Revision + 1
	}
	for i, older := range revisions {
		if i+1 >= revisionsKept || bytes.Equal(older.Data.Raw, revision.Data.Raw) {
			sim.Remove(kube.KeyOf(older))
		}
	}
	_ = sim.Add(revision) // its name is generated
}

// restoringPatch is byte for byte what kubectl compares a revision with, which has its keys sorted.
func restoringPatch(template *corev1.PodTemplateSpec) []byte {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	fields["$patch"] = "replace"
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
	return patch
}
