package why

import (
	"testing"

	"github.com/berth/berth/internal/base/kube"
)

func TestADrainIsNotBlamedForAnOlderTrouble(t *testing.T) {
	node := kube.NodeKey("n")
	drain := &Trouble{Workload: node.Path(), Key: node, Severity: Stuck, SinceSeconds: 60}
	pendingFor := func(name string, seconds float64) *Trouble {
		t := &Trouble{Key: kube.Key{Kind: kube.Deployment, Name: name}, Severity: Down, SinceSeconds: seconds, root: node}
		t.Code = "Cordoned"
		return t
	}
	older, evicted := pendingFor("older", 600), pendingFor("evicted", 60)
	if rank([]*Trouble{drain, older, evicted}); older.Cause != nil || evicted.Cause != drain {
		t.Errorf("the older trouble is put down to %q, and the later one to %q", older.CausedBy, evicted.CausedBy)
	}
}
