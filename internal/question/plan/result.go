package plan

import (
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/advice/upgrade"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/simulation/steps"
)

// Result is a plan's answer, as scripts get it. Every other format is made from it.
type Result struct {
	// Summary is the verdict in a sentence or two.
	Summary string `json:"summary"`
	// Verdict is Harmful if the steps do harm or, with no step, if a pod stays Pending. BadNews is set unless it is Harmless.
	Verdict harm.Verdict   `json:"verdict"`
	BadNews bool           `json:"badNews"`
	Steps   []steps.Result `json:"steps"`
	// Seconds is when the last thing happens.
	Seconds   float64           `json:"seconds"`
	Workloads []harm.Workload   `json:"workloads"`
	Findings  []harm.Finding    `json:"findings"`
	Pending   []Pending         `json:"pending"`
	Safer     []fix.Safer       `json:"safer,omitempty"`
	Recovery  *fix.Recovery     `json:"recovery,omitempty"`
	Failures  *resilience.Sweep `json:"failures,omitempty"`
	Upgrade   *upgrade.Plan     `json:"upgrade,omitempty"`
	Capacity  *Capacity         `json:"capacity,omitempty"`
	// NodeChanges has the nodes that come and go. Cost is there if any of them has a price.
	NodeChanges []harm.NodeChange `json:"nodes"`
	Cost        *Cost             `json:"cost,omitempty"`
	Events      []harm.Event      `json:"events"`
	// Runbook has the steps as they can be given again.
	Runbook []string `json:"-"`
	// Nodes is there with [Options.TrackNodes], and WorstFailures, by their steps, with [Options.OpenFailures].
	Nodes         []harm.NodeHistory `json:"-"`
	WorstFailures map[string]*Result `json:"-"`
	// settles says that the cluster still changes between the last step and the sweep.
	settles     bool
	Assumptions []string      `json:"assumptions"`
	Warnings    []string      `json:"warnings"`
	Caveats     []fact.Caveat `json:"caveats"`
	Stats       Stats         `json:"stats"`
}

// Pending is a pod that is left without a node.
type Pending struct {
	Pod      string `json:"pod"`
	Workload string `json:"workload"`
	// Owner is the workload or what owns that in the end, as TYPE/NAME. It is empty for a bare pod.
	Owner string    `json:"owner,omitempty"`
	Code  fact.Code `json:"code"`
	Data  fact.Data `json:"data,omitempty"`
	// Reason is the diagnosis or, past the first kinds of pods, kube-scheduler's message.
	Reason string `json:"reason"`
	// Fixes are given once for pods that are alike, and for the first few kinds.
	Fixes []fix.Fix `json:"fixes,omitempty"`
	// Anyway says that it, or a pod in its place, is Pending without the steps, too.
	Anyway bool `json:"anyway,omitempty"`
}

// Stats counts the work of placing.
type Stats struct {
	Placed int `json:"placed"`
	// PlaceSeconds is all real time in the engine, building its indexes included.
	PlaceSeconds float64 `json:"placeSeconds"`
}
