package wellknown

import (
	"strings"
	"testing"
)

func TestEveryRowHasASourceAndTaintsOfItsOwn(t *testing.T) {
	taints := 0
	for _, s := range table {
		if taints += len(s.taints); !strings.HasPrefix(s.source, "https://") {
			t.Errorf("%s has no source", s.name)
		}
	}
	if taints != len(known.taints) {
		t.Errorf("the rows have %d taints, of which only %d differ", taints, len(known.taints))
	}
}

func TestATaintIsKnownByKeyPrefixOrConvention(t *testing.T) {
	for key, want := range map[string]TaintClass{
		"karpenter.sh/disrupted": Departing, "readiness.k8s.io/network": Starting, "example.com/agent-not-ready": Starting,
		"karpenter.sh/other": Custom, "readiness.k8s.io": Custom, "": Custom,
	} {
		if got := AboutTaint(key).Class; got != want {
			t.Errorf("%q is of class %d, want %d", key, got, want)
		}
	}
}
