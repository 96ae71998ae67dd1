package plan

import (
	"strings"
	"time"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/question/why"
)

// Result is a plan's answer, as scripts get it. Every other format is made from it.
type Result struct {
	// Summary is the verdict in a sentence or two.
	Summary string `json:"summary"`
	// BadNews is set if the steps do harm or, with no step, if a pod stays Pending.
	BadNews bool         `json:"badNews"`
	Steps   []StepResult `json:"steps"`
	// Seconds is when the last thing happens.
	Seconds   float64    `json:"seconds"`
	Workloads []Workload `json:"workloads"`
	Findings  []Finding  `json:"findings"`
	Pending   []Pending  `json:"pending"`
	Safer     []Safer    `json:"safer,omitempty"`
	Failures  *Sweep     `json:"failures,omitempty"`
	Capacity  *Capacity  `json:"capacity,omitempty"`
	Events    []Event    `json:"events"`
	// Nodes is only there with [Options.TrackNodes].
	Nodes       []NodeHistory `json:"nodes,omitempty"`
	Assumptions []string      `json:"assumptions"`
	Warnings    []string      `json:"warnings"`
	Stats       Stats         `json:"stats"`
}

// StepResult says when a step ran.
type StepResult struct {
	Command    string  `json:"command"`
	AtSeconds  float64 `json:"atSeconds"`
	EndSeconds float64 `json:"endSeconds"`
	// Status is "Done", "Blocked" or, after one that is blocked, "NotReached".
	Status string `json:"status"`
}

// The statuses of a step.
const (
	Done       = "Done"
	Blocked    = "Blocked"
	NotReached = "NotReached"
)

// Workload is how a workload fares. A pod counts as ready while it is Ready, not told to stop, and on a node that is alive.
type Workload struct {
	// Workload is "namespace/kind/name".
	Workload     string `json:"workload"`
	ReadyBefore  int    `json:"readyBefore"`
	ReadyAtWorst int    `json:"readyAtWorst"`
	ReadyAfter   int    `json:"readyAfter"`
	// Wanted is how many replicas it should have in the end.
	Wanted int `json:"wanted"`
	// DownSeconds is the time with no pod ready, up to the end of the plan. StaysDown says that it goes on.
	DownSeconds float64 `json:"downSeconds"`
	StaysDown   bool    `json:"staysDown"`
	// DegradedSeconds is the time with fewer pods ready than both before and wanted.
	DegradedSeconds float64 `json:"degradedSeconds"`
	// Outcome is all that in a few words.
	Outcome string `json:"outcome"`
	BadNews bool   `json:"badNews"`
	// Anyway says that it fares the same without the steps.
	Anyway bool `json:"anyway,omitempty"`
	// Ready has the number of ready pods from each time on, as [seconds, count].
	Ready [][2]float64 `json:"ready"`
}

// Finding is trouble beyond a workload's numbers.
type Finding struct {
	Type FindingType `json:"type"`
	// Subject is "namespace/kind/name", or "kind/name".
	Subject string `json:"subject"`
	Message string `json:"message"`
	BadNews bool   `json:"badNews"`
	// Anyway says that it comes about without the steps, too.
	Anyway bool `json:"anyway,omitempty"`
}

// FindingType is a kind of finding.
type FindingType string

// The kinds of findings, the gravest first.
const (
	BlockedDrain     FindingType = "BlockedDrain"
	BlockedStep      FindingType = "BlockedStep"
	EvictionLoop     FindingType = "EvictionLoop"
	StuckRollout     FindingType = "StuckRollout"
	NotReplaced      FindingType = "NotReplaced"
	JobFailed        FindingType = "JobFailed"
	PodLost          FindingType = "PodLost"
	DataLost         FindingType = "DataLost"
	BudgetBroken     FindingType = "BudgetBroken"
	NotPlaceable     FindingType = "NotPlaceable"
	DaemonSetMisses  FindingType = "DaemonSetMisses"
	EvictionHeldBack FindingType = "EvictionHeldBack"
	JobInterrupted   FindingType = "JobInterrupted"
)

var findingOrder = []FindingType{
	BlockedDrain, BlockedStep, EvictionLoop, StuckRollout, NotReplaced, JobFailed, PodLost, DataLost,
	BudgetBroken, NotPlaceable, DaemonSetMisses, EvictionHeldBack, JobInterrupted,
}

// Pending is a pod that is left without a node.
type Pending struct {
	Pod      string `json:"pod"`
	Workload string `json:"workload"`
	// Reason is the diagnosis or, past the first kinds of pods, kube-scheduler's message.
	Reason string `json:"reason"`
	// Fixes are given once for pods that are alike, and for the first few kinds.
	Fixes []why.Fix `json:"fixes,omitempty"`
	// Anyway says that it, or a pod in its place, is Pending without the steps, too.
	Anyway bool `json:"anyway,omitempty"`
}

// Event is one thing that happens.
type Event struct {
	AtSeconds float64   `json:"atSeconds"`
	Type      EventType `json:"type"`
	Pod       string    `json:"pod,omitempty"`
	Node      string    `json:"node,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Workload  string    `json:"workload,omitempty"`
	// Anyway says that it happens without the steps, too.
	Anyway bool `json:"anyway,omitempty"`
}

// EventType is a kind of event.
type EventType string

// The kinds of events. A pod is Evicted, Preempted or Deleted when it is told to stop, and Gone when it has.
const (
	StepBegun         EventType = "Step"
	Created           EventType = "Created"
	NotCreated        EventType = "NotCreated"
	Scheduled         EventType = "Scheduled"
	Unschedulable     EventType = "Unschedulable"
	Rejected          EventType = "Rejected"
	Ready             EventType = "Ready"
	Completed         EventType = "Completed"
	Evicted           EventType = "Evicted"
	EvictionCancelled EventType = "EvictionCancelled"
	EvictionRefused   EventType = "EvictionRefused"
	Preempted         EventType = "Preempted"
	Deleted           EventType = "Deleted"
	Gone              EventType = "Gone"
	NodeAdded         EventType = "NodeAdded"
	NodeRemoved       EventType = "NodeRemoved"
	NodeFailed        EventType = "NodeFailed"
	NodeNotReady      EventType = "NodeNotReady"
	NodeRecovered     EventType = "NodeRecovered"
	Cordoned          EventType = "Cordoned"
	Uncordoned        EventType = "Uncordoned"
	Tainted           EventType = "Tainted"
	Untainted         EventType = "Untainted"
)

// Stats counts the work of placing.
type Stats struct {
	Placed int `json:"placed"`
	// PlaceSeconds is all real time in the engine, building its indexes included.
	PlaceSeconds float64 `json:"placeSeconds"`
}

// nameOf gives "namespace/kind/name" in kubectl's lower case.
func nameOf(key store.Key) string {
	if key.Namespace == "" {
		return typeAndName(key)
	}
	return key.Namespace + "/" + typeAndName(key)
}

func typeAndName(key store.Key) string {
	kind, _, _ := strings.Cut(string(key.Kind), ".")
	return strings.ToLower(kind) + "/" + key.Name
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

// Span writes a number of seconds as people say it: "45s", "5m50s", "2h".
func Span(seconds float64) string {
	text := time.Duration(seconds * float64(time.Second)).Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func span(d time.Duration) string { return Span(seconds(d)) }
