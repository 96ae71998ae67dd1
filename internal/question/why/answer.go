package why

import "time"

// Result is all that one `berth why` found. Its JSON form is the one that scripts rely on.
type Result struct {
	Pods      []*Answer         `json:"pods"`
	Workloads []*WorkloadAnswer `json:"workloads,omitempty"`
	Nodes     []*NodeAnswer     `json:"nodes,omitempty"`
	Warnings  []string          `json:"warnings"`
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

// Answer is about one pod.
type Answer struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Owner is the outermost one, as TYPE/NAME.
	Owner string `json:"owner,omitempty"`
	// Source is the file and line of a manifest that is not applied yet.
	Source string `json:"source,omitempty"`
	Status Status `json:"status"`
	// Node is where the pod is, or would go. Ties counts the other nodes that score as high.
	Node string `json:"node,omitempty"`
	Ties int    `json:"ties,omitempty"`

	// Verdict follows the pod's name, and Cause follows that after a colon. Neither names the pod, so replicas can share them.
	Verdict string `json:"verdict"`
	Cause   string `json:"cause,omitempty"`
	// Notes are whole sentences that go one step past the rules.
	Notes     []string `json:"notes,omitempty"`
	NotJudged []string `json:"notJudged"`

	// Groups folds the nodes that refuse the pod, the nearest miss first.
	Groups []Group `json:"groups"`
	// Nodes has the best nodes, then the nearest misses.
	Nodes        []NodeVerdict `json:"nodes"`
	NodesOmitted int           `json:"nodesOmitted"`

	// SchedulerMessage is what kube-scheduler would say now. RecordedMessage is what it last said, if that disagrees.
	SchedulerMessage string      `json:"schedulerMessage"`
	RecordedMessage  string      `json:"recordedMessage,omitempty"`
	Preemption       *Preemption `json:"preemption,omitempty"`
	Eviction         *Eviction   `json:"eviction,omitempty"`
	Fixes            []Fix       `json:"fixes"`

	// stalled marks bad news that the status does not show.
	stalled bool
}

// BadNews reports whether the pod is not running, and will not as things stand.
func (a *Answer) BadNews() bool { return a.Status == Unschedulable || a.stalled }

// Group is nodes that refuse a pod for the same reasons.
type Group struct {
	Count int `json:"count"`
	// Nodes says what they share, such as their pool, or names them.
	Nodes    string    `json:"nodes"`
	Blockers []Blocker `json:"blockers"`
	// More is set if some of the nodes have further blockers, which do not matter while these stand.
	More bool `json:"more,omitempty"`
}

// Blocker is one thing in the way, under the name of kube-scheduler's plugin.
type Blocker struct {
	Rule   string `json:"rule"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

// NodeVerdict is one node's score for a pod, or all that keeps the pod off it.
type NodeVerdict struct {
	Name     string    `json:"name"`
	Feasible bool      `json:"feasible"`
	Score    *Score    `json:"score,omitempty"`
	Blockers []Blocker `json:"blockers"`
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

// Eviction is a taint that the node has now, and that evicts the pod.
type Eviction struct {
	Taint        string `json:"taint"`
	AfterSeconds int64  `json:"afterSeconds"`
	// At is known only for a taint that records when it was added.
	At *time.Time `json:"at,omitempty"`
}

// Fix is a set of changes after which the pod was seen to fit, and of which none can be left out.
type Fix struct {
	Summary string `json:"summary"`
	// Commands can be pasted. Manual is set if part of the fix has none, such as adding a node.
	Commands []string `json:"commands"`
	Manual   bool     `json:"manual,omitempty"`
	// Edits are the changes to workloads, as they should stand in the manifests.
	Edits []Edit `json:"edits,omitempty"`
	// ManagedBy names what would undo the commands, such as Helm. The edits then matter more.
	ManagedBy    string   `json:"managedBy,omitempty"`
	Opens        []string `json:"opens"`
	OpensOmitted int      `json:"opensOmitted,omitempty"`
	// Effects are whole sentences: what else the fix does, and what it risks.
	Effects []string `json:"effects,omitempty"`
}

// Edit is YAML that replaces the fields of the same names at a path in an object. A field that is null is to be removed.
type Edit struct {
	Object string `json:"object"`
	Path   string `json:"path"`
	YAML   string `json:"yaml"`
}

// WorkloadAnswer is about a workload as a whole.
type WorkloadAnswer struct {
	Namespace string `json:"namespace"`
	// Workload is TYPE/NAME.
	Workload string `json:"workload"`
	Source   string `json:"source,omitempty"`
	// Wanted is its replicas, or a DaemonSet's eligible nodes. Placed counts those that have a node or, for a manifest, would get one.
	Wanted  int      `json:"wanted"`
	Placed  int      `json:"placed"`
	Verdict string   `json:"verdict"`
	Cause   string   `json:"cause,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Groups folds the nodes that get no pod of a DaemonSet.
	Groups []Group `json:"groups,omitempty"`
	Fixes  []Fix   `json:"fixes,omitempty"`

	stalled bool
}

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

// BadNews reports whether a pod does not fit or does not start, or a workload lacks pods.
func (r *Result) BadNews() bool {
	for _, pod := range r.Pods {
		if pod.BadNews() {
			return true
		}
	}
	for _, w := range r.Workloads {
		if w.stalled {
			return true
		}
	}
	return false
}
