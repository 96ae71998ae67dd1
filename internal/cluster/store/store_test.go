package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/base/undo"
)

func pod(namespace, name, node, owner string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner}}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
}

func TestKindOf(t *testing.T) {
	custom := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Deployment"}}
	if got := []Kind{KindOf(&appsv1.Deployment{}), KindOf((*corev1.ResourceQuota)(nil)), KindOf(custom)}; !slices.Equal(got, []Kind{Deployment, Quota, "Deployment.example.com"}) {
		t.Error(got)
	}
}

func TestLog(t *testing.T) {
	s := New(&undo.Journal{})
	for i := range 1000 {
		s.Put(pod("a", fmt.Sprint(i%10), "", ""))
		s.Trim(5)
	}
	s.Remove(Key{Pod, "a", "9"})
	changes, complete := s.Since(s.Revision() - 5)
	if last := changes[len(changes)-1]; !complete || len(changes) != 5 || last.Revision != 1002 || last.New != nil || last.Old.GetResourceVersion() != "1001" {
		t.Errorf("got %v, %t", changes, complete)
	}
	if _, complete := s.Since(1); complete {
		t.Error("the log was never trimmed")
	}
}

// Indexes are first asked for at random moments, so also inside a what-if that is then taken back.
func TestIndexesAndRollbacksAgreeWithAPlainMap(t *testing.T) {
	type checkpoint struct {
		mark     undo.Mark
		revision int64
		want     map[Key]*corev1.Pod
	}
	for seed := range uint64(50) {
		random, journal := rand.New(rand.NewPCG(seed, 1)), &undo.Journal{}
		s, mirror, want := New(journal), undo.NewMap[Key, *corev1.Pod](journal), map[Key]*corev1.Pod{}
		pick := func() string { return fmt.Sprint(random.IntN(3)) }
		var open []checkpoint
		for range 200 {
			p := pod(pick(), pick()+pick(), pick(), pick())
			switch key, choice := KeyOf(p), random.IntN(10); {
			case choice < 4:
				s.Put(p)
				mirror.Set(key, p)
				want[key] = p
			case choice < 6:
				s.Remove(key)
				mirror.Delete(key)
				delete(want, key)
			case choice == 6:
				open = append(open, checkpoint{journal.Checkpoint(), s.Revision(), maps.Clone(want)})
			case choice == 7 && len(open) > 0:
				at := random.IntN(len(open))
				journal.Rollback(open[at].mark)
				if s.Revision() != open[at].revision {
					t.Fatalf("seed %d: the revision was not taken back", seed)
				}
				want, open = open[at].want, open[:at]
			default:
				where := func(is func(*corev1.Pod) bool) (pods []*corev1.Pod) {
					for _, key := range slices.SortedFunc(maps.Keys(want), Key.Compare) {
						if is(want[key]) {
							pods = append(pods, want[key])
						}
					}
					return pods
				}
				if !maps.Equal(maps.Collect(mirror.All()), want) ||
					!slices.Equal(List[*corev1.Pod](s, ""), where(func(*corev1.Pod) bool { return true })) ||
					!slices.Equal(PodsOn(s, "1"), where(func(p *corev1.Pod) bool { return p.Spec.NodeName == "1" })) ||
					!slices.Equal(Only[*corev1.Pod](Dependents(s, Key{Job, "2", "0"})), where(func(p *corev1.Pod) bool { return p.Namespace == "2" && p.OwnerReferences[0].Name == "0" })) {
					t.Fatalf("seed %d: the store differs from the map", seed)
				}
			}
		}
	}
}
