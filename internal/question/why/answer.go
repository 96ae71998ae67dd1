package why

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// Result is all that one `berth why` found. Its JSON form is the one that scripts rely on.
type Result struct {
	// Troubles has the worst first.
	Troubles  []*Trouble        `json:"troubles"`
	Pods      []*Answer         `json:"pods"`
	Workloads []*WorkloadAnswer `json:"workloads,omitempty"`
	Nodes     []*NodeAnswer     `json:"nodes,omitempty"`
	Budgets   []*BudgetAnswer   `json:"budgets,omitempty"`
	Warnings  []string          `json:"warnings"`
	Caveats   []fact.Caveat     `json:"caveats"`
}

// Status is where a pod stands with the scheduler.
type Status string

// The statuses.
const (
	Schedulable   Status = "Schedulable"
	Unschedulable Status = "Unschedulable"
	Gated         Status = "Gated"
	Bound         Status = "Bound"
	Unknown       Status = "Unknown"
)

// The codes of a pod that is past the scheduler and in no trouble. The others are in the packages diagnose and trouble.
const (
	Placed      fact.Code = "Placed"
	Terminating fact.Code = "Terminating"
	Finished    fact.Code = "Finished"
	Gone        fact.Code = "Gone"
)

// The codes of a workload that lacks pods on purpose.
const (
	JobSuspended fact.Code = "JobSuspended"
	JobEnded     fact.Code = "JobEnded"
)

// Answer is about one pod.
type Answer struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Alike names the further replicas that a brief answer stands for.
	Alike []string `json:"alike,omitempty"`
	// Owner is the outermost one, as TYPE/NAME.
	Owner string `json:"owner,omitempty"`
	// Workload is what counts its replicas, as TYPE/NAME: the owner, what an operator has made of that, or the pod itself.
	Workload string `json:"workload"`
	// Source is the file and line of a manifest that is not applied yet.
	Source string `json:"source,omitempty"`
	Status Status `json:"status"`
	// Node is where the pod is, or would go. Ties counts the other nodes that score as high.
	Node string `json:"node,omitempty"`
	Ties int    `json:"ties,omitempty"`

	// Code and Data are the cause as facts.
	Code fact.Code `json:"code"`
	Data fact.Data `json:"data,omitempty"`
	// Verdict follows the pod's name, and Cause follows that after a colon. Neither names the pod, so replicas can share them.
	Verdict string `json:"verdict"`
	Cause   string `json:"cause,omitempty"`
	// Caution says that the cause is no reason for the verdict, but goes against it.
	Caution bool `json:"-"`
	// AnyNode says that the cause would hold on any node, so that what else is wrong with each does not matter.
	AnyNode bool `json:"-"`
	// Notes are whole sentences that go one step past the rules.
	Notes     []string `json:"notes,omitempty"`
	NotJudged []string `json:"notJudged"`

	// Groups folds the nodes that refuse the pod, the nearest miss first.
	Groups []diagnose.Group `json:"groups"`
	// Nodes has the best nodes, then the nearest misses.
	Nodes        []NodeVerdict `json:"nodes"`
	NodesOmitted int           `json:"nodesOmitted"`

	// SchedulerMessage is what kube-scheduler would say now. RecordedMessage is what it last said, if that disagrees.
	SchedulerMessage string      `json:"schedulerMessage"`
	RecordedMessage  string      `json:"recordedMessage,omitempty"`
	Preemption       *Preemption `json:"preemption,omitempty"`
	Eviction         *Eviction   `json:"eviction,omitempty"`
	// Autoscaling says whether a node comes for a pod that fits none, in a cluster that may add some.
	Autoscaling *diagnose.Outlook `json:"autoscaling,omitempty"`
	Fixes       []fix.Fix         `json:"fixes"`
	// Inspect is a command that shows what Berth cannot see.
	Inspect string `json:"inspect,omitempty"`

	// stalled marks bad news that the status does not show.
	stalled bool
	caveats []fact.Caveat
	// finding is zero for a pod that is in no trouble.
	finding finding
	// like is the same for the replicas that share an answer.
	like     *Answer
	refusers func() []diagnose.Group
}

// Refusers returns the groups, also those that a brief answer has left out. The cluster must be as it was.
func (a *Answer) Refusers() []diagnose.Group {
	if a.refusers != nil {
		return a.refusers()
	}
	return a.Groups
}

// Shorten tells replicas that are alike once, and lists no nodes.
func (r *Result) Shorten() {
	told := map[*Answer]*Answer{}
	r.Pods = slices.DeleteFunc(r.Pods, func(a *Answer) bool {
		if first := told[a.like]; first != nil && a.like != nil {
			first.Alike = append(first.Alike, a.Name)
			return true
		}
		a.Nodes, a.NodesOmitted, told[a.like] = []NodeVerdict{}, a.NodesOmitted+len(a.Nodes), a
		return false
	})
}

// BadNews reports whether the pod is not running, and will not as things stand.
func (a *Answer) BadNews() bool { return a.Status == Unschedulable || a.stalled }

// NodeVerdict is one node's score for a pod, or all that keeps the pod off it.
type NodeVerdict struct {
	Name     string             `json:"name"`
	Feasible bool               `json:"feasible"`
	Score    *Score             `json:"score,omitempty"`
	Blockers []diagnose.Blocker `json:"blockers"`
}

// Score has weighted scores by plugin.
type Score struct {
	Total   int64            `json:"total"`
	Plugins map[string]int64 `json:"plugins"`
}

// Preemption is whom the scheduler would remove to make room.
type Preemption struct {
	Node    string   `json:"node"`
	Victims []string `json:"victims"`
}

// Eviction is a taint that the node or a device has now, and that evicts the pod.
type Eviction struct {
	Taint string `json:"taint"`
	// Device has the taint, if the node does not.
	Device       string `json:"device,omitempty"`
	AfterSeconds int64  `json:"afterSeconds"`
	// At is known only for a taint that records when it was added.
	At *time.Time `json:"at,omitempty"`
}

// WorkloadAnswer is about a workload as a whole.
type WorkloadAnswer struct {
	Namespace string `json:"namespace"`
	// Workload is TYPE/NAME.
	Workload string `json:"workload"`
	Source   string `json:"source,omitempty"`
	// Wanted is its replicas, or a DaemonSet's eligible nodes. Placed counts those that have a node or, for a manifest, would get one.
	Wanted  int       `json:"wanted"`
	Placed  int       `json:"placed"`
	Code    fact.Code `json:"code,omitempty"`
	Verdict string    `json:"verdict"`
	Cause   string    `json:"cause,omitempty"`
	Notes   []string  `json:"notes,omitempty"`
	// Groups folds the nodes that get no pod of a DaemonSet.
	Groups  []diagnose.Group `json:"groups,omitempty"`
	Fixes   []fix.Fix        `json:"fixes,omitempty"`
	Inspect string           `json:"inspect,omitempty"`

	stalled bool
}

// BadNews reports whether it lacks pods, for a cause that none of its pods shows.
func (a *WorkloadAnswer) BadNews() bool { return a.stalled }

// NodeAnswer turns the question round: whom a node lets in, keeps off and will evict.
type NodeAnswer struct {
	Name    string       `json:"name"`
	Verdict string       `json:"verdict"`
	Taints  []NodeTaint  `json:"taints"`
	Room    []NodeRoom   `json:"room"`
	Here    []NodeTenant `json:"here"`
	KeptOff []NodeTenant `json:"keptOff"`
	OnClock []NodeTenant `json:"onClock"`
	Notes   []string     `json:"notes,omitempty"`
	// Holds has what keeps a drain of it from finishing.
	Holds []*Hold `json:"holds,omitempty"`
	// Removal is there for a node that an autoscaler has.
	Removal *Removal `json:"removal,omitempty"`
}

// Removal is what an autoscaler makes of a node as things are.
type Removal struct {
	By string `json:"by"`
	// KeptBy is empty for a node that can go.
	KeptBy  fact.Code `json:"keptBy,omitempty"`
	Message string    `json:"message"`
}

// Hold is a PodDisruptionBudget that a drain waits on for good.
type Hold struct {
	Node string `json:"node"`
	Pod  string `json:"pod"`
	// Cause follows a colon.
	Cause string    `json:"cause"`
	Notes []string  `json:"notes"`
	Fixes []fix.Fix `json:"fixes"`
}

// BudgetAnswer is about a PodDisruptionBudget.
type BudgetAnswer struct {
	Namespace          string   `json:"namespace"`
	Name               string   `json:"name"`
	DisruptionsAllowed int32    `json:"disruptionsAllowed"`
	Verdict            string   `json:"verdict"`
	Notes              []string `json:"notes,omitempty"`
	// Holds has the drains that it keeps from finishing.
	Holds []*Hold `json:"holds,omitempty"`
}

// NodeTaint is a taint in plain words.
type NodeTaint struct {
	Taint   string `json:"taint"`
	Meaning string `json:"meaning"`
}

// NodeRoom is what is left of a resource.
type NodeRoom struct {
	Resource    string `json:"resource"`
	Free        string `json:"free"`
	Allocatable string `json:"allocatable"`
}

// NodeTenant is the pods of one workload, and how they stand with a node.
type NodeTenant struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Pods      int    `json:"pods"`
	Detail    string `json:"detail"`
}

// About keeps the answers that tell of one trouble.
func (r *Result) About(t *Trouble) *Result {
	other := func(namespace, workload string) bool {
		return namespace != t.Key.Namespace || workload != t.Key.TypeAndName()
	}
	return &Result{
		Pods:      slices.DeleteFunc(slices.Clone(r.Pods), func(a *Answer) bool { return other(a.Namespace, a.Workload) }),
		Workloads: slices.DeleteFunc(slices.Clone(r.Workloads), func(a *WorkloadAnswer) bool { return other(a.Namespace, a.Workload) }),
		Nodes:     slices.DeleteFunc(slices.Clone(r.Nodes), func(a *NodeAnswer) bool { return kube.NodeKey(a.Name) != t.Key }),
	}
}

// BadNews reports whether a pod does not fit or does not start, a workload lacks pods, or a drain is held up.
func (r *Result) BadNews() bool {
	return slices.ContainsFunc(r.Pods, (*Answer).BadNews) || slices.ContainsFunc(r.Workloads, (*WorkloadAnswer).BadNews) ||
		slices.ContainsFunc(r.Troubles, func(t *Trouble) bool { return t.Severity != Waiting })
}
