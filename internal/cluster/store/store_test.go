package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
)

func pod(namespace, name, node, owner string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner}}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
}

func TestLog(t *testing.T) {
	s := New(slices.Values([]kube.Object{}))
	s.History = 5
	for i := range 1000 {
		s.Put(pod("a", fmt.Sprint(i%10), "", ""))
	}
	s.Remove(kube.Key{Kind: kube.Pod, Namespace: "a", Name: "9"})
	changes, complete := s.Since(s.Revision() - 5)
	if last := changes[len(changes)-1]; !complete || len(changes) != 5 || last.Revision != 1002 || last.New != nil || last.Old.GetName() != "9" {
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
		want     map[kube.Key]*corev1.Pod
	}
	for seed := range uint64(50) {
		random, s := rand.New(rand.NewPCG(seed, 1)), New(slices.Values([]kube.Object{}))
		journal := s.Journal
		mirror, want := undo.NewMap[kube.Key, *corev1.Pod](journal), map[kube.Key]*corev1.Pod{}
		pick := func() string { return fmt.Sprint(random.IntN(3)) }
		var open []checkpoint
		for range 200 {
			p := pod(pick(), pick()+pick(), pick(), pick())
			switch key, choice := kube.KeyOf(p), random.IntN(10); {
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
					for _, key := range slices.SortedFunc(maps.Keys(want), kube.Key.Compare) {
						if is(want[key]) {
							pods = append(pods, want[key])
						}
					}
					return pods
				}
				if !maps.Equal(maps.Collect(mirror.All()), want) ||
					!slices.Equal(List[*corev1.Pod](s, ""), List[*corev1.Pod](s.Clone(), "")) ||
					!slices.Equal(List[*corev1.Pod](s, ""), where(func(*corev1.Pod) bool { return true })) ||
					!slices.Equal(PodsOn(s, "1"), where(func(p *corev1.Pod) bool { return p.Spec.NodeName == "1" })) ||
					!slices.Equal(Only[*corev1.Pod](Dependents(s, kube.Key{Kind: kube.Job, Namespace: "2", Name: "0"})), where(func(p *corev1.Pod) bool { return p.Namespace == "2" && p.OwnerReferences[0].Name == "0" })) {
					t.Fatalf("seed %d: the store differs from the map", seed)
				}
			}
		}
	}
}
