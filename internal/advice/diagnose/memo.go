package diagnose

import (
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

// Memo lets pods that the nodes refuse alike, such as those of a queue of Jobs, share one look at all nodes. It holds only
// while the cluster stays as it is. The zero value is ready to use.
type Memo struct{ byPod map[string]*look }

type look struct {
	verdict *engine.Verdict
	groups  []group
	uses    int
}

// maxLooks bounds the memory, as each look holds something for every node.
const maxLooks = 32

// share gives a diagnosis its verdict and groups: those of a twin, or else those that lookAtNodes gives it.
func (m *Memo) share(d *Diagnosis, lookAtNodes func()) {
	if m == nil || d.Only != nil || !d.byScheduler() || !d.engine.RefusalIsImpersonal(d.Pod) {
		lookAtNodes()
		return
	}
	nameless := *d.Pod
	nameless.Labels, nameless.OwnerReferences = nil, nil
	key := kube.EquivalenceKey(&nameless)
	if l := m.byPod[key]; l != nil {
		l.uses++
		d.Verdict, d.Twins = l.verdict, l.uses
		for _, g := range l.groups {
			d.groups = append(d.groups, &g)
		}
		return
	}
	if lookAtNodes(); m.byPod == nil || len(m.byPod) == maxLooks {
		m.byPod = map[string]*look{}
	}
	l := &look{verdict: d.Verdict}
	for _, g := range d.groups {
		l.groups = append(l.groups, *g)
	}
	m.byPod[key] = l
}
