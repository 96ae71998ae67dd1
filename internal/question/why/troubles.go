package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// Trouble is one cause for which a workload lacks pods, or a drain does not finish.
type Trouble struct {
	Code fact.Code `json:"code"`
	Data fact.Data `json:"data,omitempty"`
	// Workload is "namespace/kind/name" or, for a drain, "node/name".
	Workload string   `json:"workload"`
	Key      kube.Key `json:"-"`
	Severity Severity `json:"severity"`
	// Pods counts those that have this trouble, or are missing for it. Ready and Wanted are the whole workload's.
	Pods   int `json:"pods"`
	Ready  int `json:"ready"`
	Wanted int `json:"wanted"`
	// Needs is how many ready pods it takes to work, if that is more than one: see [harm.Needs].
	Needs int `json:"needs,omitempty"`
	// SinceSeconds is 0 if it is not known.
	SinceSeconds float64 `json:"sinceSeconds"`
	// Message is the cause, and Fix the best fix that takes no other workload down. Neither names the workload.
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Unsought says that there were too many troubles to look for a fix for this one.
	Unsought bool `json:"unsought,omitempty"`
	// Command shows the detail, given the flags that chose the cluster.
	Command string `json:"command"`
	// CausedBy is the workload of the trouble that this one follows from.
	CausedBy string   `json:"causedBy,omitempty"`
	Cause    *Trouble `json:"-"`

	root     kube.Key
	nearest  string
	fix      fact.Code
	priority int32
	// hasFurtherCause says that it takes more than its zone's return to end it.
	hasFurtherCause bool
}

// Likeness is equal for troubles that one look and one fix serve.
type Likeness struct {
	code, fix fact.Code
	severity  Severity
	about     string
}

func (t *Trouble) followsFromNodes() bool {
	return t.root.Kind == kube.Node || t.root.Kind == diagnose.Zone
}

// Likeness goes by the node or the zone that a trouble follows from or, without one, by all its facts.
func (t *Trouble) Likeness() Likeness {
	if t.followsFromNodes() {
		return Likeness{t.Code, t.fix, Down, t.root.Name}
	}
	if t.Code == trouble.WebhookDown || t.Code == trouble.VolumeNotProvisioned { // one program is to blame for all
		return Likeness{code: t.Code, about: kube.JSON(t.Data)}
	}
	about := kube.JSON(t.Data)
	underWay := t.Code == diagnose.Fits || t.Code == trouble.NotStarted && t.Severity == Waiting
	if !underWay { // the first one's cause is shown for all, and its data leaves out which nodes it is about
		about += t.Message + t.nearest
	}
	if t.Data["quota"] != nil || t.Data["claim"] != nil { // another namespace's is another one, whatever its name
		about += t.Key.Namespace
	}
	if len(t.Data) == 0 && !underWay {
		about = t.Workload
	}
	return Likeness{t.Code, t.fix, t.Severity, about}
}

// WhateverTheFix is for a trouble whose fix was not sought.
func (l Likeness) WhateverTheFix() Likeness {
	l.fix = ""
	return l
}

// Severity says how bad a trouble is.
type Severity string

// The severities, the worst first.
const (
	// Down is for a service with no ready pod, or fewer than it needs, and Degraded for any other that lacks some.
	Down     Severity = "Down"
	Degraded Severity = "Degraded"
	// Stuck is for a rollout, a Job, a DaemonSet or a drain.
	Stuck Severity = "Stuck"
	// Waiting is for pods that are on their way, or are held back on purpose.
	Waiting Severity = "Waiting"
)

// Worse compares two severities.
func (s Severity) Worse(than Severity) bool {
	return slices.Index(severities, s) < slices.Index(severities, than)
}

var severities = []Severity{Down, Degraded, Stuck, Waiting}

// finding is what an answer adds to its workload's troubles.
type finding struct {
	diagnose.Cause
	since time.Time
	// nearest is the node that comes closest to taking a Pending pod.
	nearest string
	// waits says that nothing is wrong yet.
	waits bool
}

// examined is a workload with its pods counted.
type examined struct {
	kube.Key
	diagnose.Standing
	pods     []*corev1.Pod
	severity Severity
	priority int32
	// needs is set for a service that lacks pods.
	needs int
}

func examine(r store.Reader, key kube.Key) *examined {
	w := &examined{Key: key, Standing: diagnose.StandingOf(r, key), pods: byName(workload.Pods(r, key)), severity: Stuck}
	serves := key.Kind != kube.Job && key.Kind != kube.CronJob && key.Kind != kube.DaemonSet
	if len(w.pods) > 0 {
		pod := w.pods[0]
		w.priority = corev1helpers.PodPriority(pod)
		serves = serves && !workload.ServesItsNode(r, pod) && pod.Spec.RestartPolicy != corev1.RestartPolicyNever && pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure
	}
	if serves && w.Ready < w.Wanted {
		if w.severity, w.needs = Degraded, harm.NeedsOf(r, key, w.Wanted, new(fact.Warnings)).Least; w.Ready < w.needs {
			w.severity = Down
		}
	}
	return w
}

// note adds some pods to a workload's trouble of the same code.
func (q *question) note(w *examined, f finding, pods int, fixes []fix.Fix) {
	id := troubleID{w.Key, f.Code}
	t := q.troubles[id]
	if t == nil {
		t = &Trouble{
			Code: f.Code, Data: f.Data, Workload: w.Path(), Key: w.Key, Severity: Waiting, Ready: w.Ready, Wanted: w.Wanted,
			Message: f.Clause, Command: detailCommand(w), root: f.Root, nearest: f.nearest, priority: w.priority,
			Unsought: len(fixes) == 0 && q.skipped.Has(w.Key),
		}
		if w.needs > 1 {
			t.Needs = w.needs
		}
		if len(fixes) > 0 && !fixes[0].LastResort && !f.waits {
			if t.Fix, t.fix = fixes[0].Summary, fixes[0].Code; !fixes[0].Recovers {
				t.Fix += " (this is not enough)"
			} else if at := slices.IndexFunc(fixes[0].Workloads, func(w harm.Workload) bool { return w.GoesDown() }); at >= 0 {
				t.Fix += " (" + fixes[0].Workloads[at].Key.String() + " then goes down)"
			} else if fixes[0].Verdict == harm.Harmful {
				t.Fix += " (this does some harm)"
			} else if fixes[0].Gambles() {
				t.Fix += " (this may do harm)"
			}
		}
		if t.fix == diagnose.AwaitZone {
			at := slices.IndexFunc(fixes[0].Changes, func(c fix.Change) bool { return c.Code == diagnose.AwaitZone })
			t.root = kube.Key{Kind: diagnose.Zone, Name: fixes[0].Changes[at].Subject}
			t.hasFurtherCause = slices.ContainsFunc(fixes[0].Changes, func(c fix.Change) bool { return c.Code != diagnose.AwaitZone })
		}
		q.troubles[id], q.result.Troubles = t, append(q.result.Troubles, t)
	}
	if t.Pods += pods; !f.waits {
		t.Severity = w.severity
	}
	if !f.since.IsZero() {
		t.SinceSeconds = max(t.SinceSeconds, q.view.ReadAt.Sub(f.since).Truncate(time.Second).Seconds())
	}
}

type troubleID struct {
	kube.Key
	code fact.Code
}

func detailCommand(w *examined) string {
	name := cmp.Or(w.Kind.ShortName(), w.Type()) + "/" + w.Name
	switch {
	case w.Kind == kube.Node || w.Kind == kube.Pod:
		name = w.TypeAndName()
	case !hasPlacement(w.Kind) && len(w.pods) > 0:
		name = "pod/" + w.pods[max(slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return !kube.Ready(pod) }), 0)].Name
	}
	return shellescape.QuoteCommand(append([]string{"berth", "why"}, kube.Kubectl(w.Namespace, name)...))
}

// predates reports whether a trouble was there well before a drain began, and so would outlast it.
func (t *Trouble) predates(drain *Trouble) bool {
	const sameMoment = 10 // seconds
	return drain.Key.Kind == kube.Node && drain.SinceSeconds > 0 && t.SinceSeconds > drain.SinceSeconds+sameMoment
}

// hasOwnFix keeps what can be done for one victim of a dead zone from being hidden behind what is done for another.
func (t *Trouble) hasOwnFix(cause *Trouble) bool {
	return t.root.Kind == diagnose.Zone && t.Fix != cause.Fix && !slices.Contains([]fact.Code{"", fix.Wait, diagnose.AwaitZone}, t.fix)
}

// rank links each trouble to the one that it follows from, and puts the worst first. A cause is as bad as its worst victim.
func rank(troubles []*Trouble) {
	slices.SortStableFunc(troubles, worstFirst)
	first := map[kube.Key]*Trouble{}
	for _, t := range slices.Backward(troubles) {
		if t.Severity != Waiting {
			first[t.Key] = t
		}
	}
	// For a node that is down, the worst trouble stands that somebody has to see to, and best one that it alone has caused.
	for _, stands := range [...]func(*Trouble) bool{
		func(t *Trouble) bool { return t.fix != fix.Wait && !t.hasFurtherCause },
		func(t *Trouble) bool { return t.fix != fix.Wait },
		func(*Trouble) bool { return true },
	} {
		for _, t := range troubles {
			if t.followsFromNodes() && t.Code != (engine.Cordoned{}).Code() && first[t.root] == nil && stands(t) {
				first[t.root] = t
			}
		}
	}
	// Drains go first, so that one follows from a pod that it waits for, even if its cordon is what keeps that Pending.
	for _, drains := range [...]bool{true, false} {
		for _, t := range troubles {
			if cause := first[t.root]; cause != nil && drains == (t.Key.Kind == kube.Node) && cause.origin() != t && !t.predates(cause) && !t.hasOwnFix(cause) {
				t.Cause, t.CausedBy = cause, cause.Workload
			}
		}
	}
	var ranked []*Trouble
	victims, placed := map[*Trouble][]*Trouble{}, map[*Trouble]bool{}
	for _, t := range troubles {
		if t.Cause != nil {
			victims[t.origin()] = append(victims[t.origin()], t)
		}
	}
	for _, t := range troubles {
		if origin := t.origin(); !placed[origin] {
			placed[origin], ranked = true, append(append(ranked, origin), victims[origin]...)
		}
	}
	copy(troubles, ranked)
}

func (t *Trouble) origin() *Trouble {
	for t.Cause != nil {
		t = t.Cause
	}
	return t
}

func worstFirst(a, b *Trouble) int {
	share := func(t *Trouble) float64 { return float64(t.Ready) / float64(max(t.Wanted, 1)) }
	return cmp.Or(
		cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)), cmp.Compare(b.priority, a.priority),
		cmp.Compare(share(a), share(b)), cmp.Compare(b.Pods, a.Pods), strings.Compare(a.Workload, b.Workload),
	)
}
