package wellknown

import (
	"strings"
)

// TaintClass says what a taint is for, and so whether a workload may reasonably tolerate it.
type TaintClass int

// The classes of taints.
const (
	// Custom is any taint that is not known.
	Custom TaintClass = iota
	// Dedicated keeps a pool for the pods that opt in.
	Dedicated
	// Reserved keeps a node for the cluster's own components.
	Reserved
	// Cordon mirrors spec.unschedulable.
	Cordon
	// Sick follows a node condition.
	Sick
	// Starting stands until some component has prepared the node.
	Starting
	// Departing marks a node that is about to go.
	Departing
)

// Taint is what is known about a taint's key.
type Taint struct {
	Class TaintClass
	// Means completes "the taint means that".
	Means string
	// Remover is who takes it off, and When completes "... removes it". Both are empty if it is meant to stay.
	Remover, When string
}

// Transient reports whether the taint marks a state of the node, not a purpose. No workload should be told to tolerate it.
func (t Taint) Transient() bool { return t.Class >= Cordon }

// Explanation is a sentence about the taint without its subject, or empty for a custom one.
func (t Taint) Explanation() string {
	if t.Remover == "" {
		return t.Means
	}
	return t.Means + "; " + t.Remover + " removes it " + t.When
}

// The taints of the control plane: the second was retired in Kubernetes 1.25.
const (
	ControlPlane = "node-role.kubernetes.io/control-plane"
	Master       = "node-role.kubernetes.io/master"
)

// AboutTaint returns what is known about a taint's key.
func AboutTaint(key string) Taint {
	if about, ok := known.taints[key]; ok {
		return about
	}
	if about, ok := known.taints[key[:strings.IndexByte(key, '/')+1]]; ok {
		return about
	}
	if strings.HasSuffix(key, "not-ready") { // the convention that start-up taints follow
		return starting("the agent that it names")
	}
	return Taint{}
}

func starting(component string) Taint {
	return Taint{Starting, "the node is new, and " + component + " is not ready on it yet", component, "once it runs there"}
}

func departing(means, remover string) Taint {
	return Taint{Departing, means, remover, "only if it calls that off"}
}
