package diagnose

import (
	"github.com/berth/berth/internal/base/fact"
)

// Outlook is what the autoscalers do about a pod that fits nowhere.
type Outlook struct {
	// Status is empty for a cluster that shows no autoscaler.
	Status OutlookStatus `json:"status"`
	// Node is the one that comes, if it is known which.
	Node *ComingNode `json:"node,omitempty"`
	// DependsOn says what to supply for an answer that is unknown.
	DependsOn string `json:"dependsOn,omitempty"`
	// Pools has what is in the way in each, the nearest first.
	Pools []PoolVerdict `json:"pools,omitempty"`

	// Verdict goes on from "fits no node".
	Verdict string   `json:"-"`
	Notes   []string `json:"-"`
	// cause is set if a pool comes nearer than any node that is there.
	cause *Cause
	// promising says that only the size of some instance type is in question.
	promising bool
	// Overdue says that a node should have come long ago, so that the models lack something.
	Overdue bool `json:"-"`
}

// OutlookStatus says whether a node comes.
type OutlookStatus string

// The statuses of an outlook.
const (
	NodeComing    OutlookStatus = "Coming"
	NodeNotComing OutlookStatus = "NotComing"
	NodeUnknown   OutlookStatus = "Unknown"
)

// ComingNode is a node that an autoscaler has asked for, or is about to.
type ComingNode struct {
	// Name is known once it has been asked for.
	Name         string  `json:"name,omitempty"`
	Pool         string  `json:"pool"`
	InstanceType string  `json:"instanceType"`
	CapacityType string  `json:"capacityType"`
	Zone         string  `json:"zone"`
	InSeconds    float64 `json:"inSeconds"`
}

// PoolVerdict is all that keeps a NodePool or a node group from launching a node for the pod.
type PoolVerdict struct {
	Name      string         `json:"name"`
	Obstacles []PoolObstacle `json:"obstacles"`
}

// PoolObstacle is one such thing.
type PoolObstacle struct {
	Code    fact.Code `json:"code"`
	Data    fact.Data `json:"data,omitempty"`
	Message string    `json:"message"`
}

// Hopeful reports whether the pod only has to wait, as far as can be told.
func (o *Outlook) Hopeful() bool { return o.Status == NodeComing || o.promising }
