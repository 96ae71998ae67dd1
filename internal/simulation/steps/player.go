package steps

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// maxEvents and maxDuration end a run that no other guard has.
const (
	maxEvents   = 3_000_000
	maxDuration = 100 * 365 * 24 * time.Hour
)

// Player plays steps once, on a cluster's virtual clock.
type Player struct {
	*simulation.Cluster
	Notes fact.Notes
	// Doing is what the present step itself does to the pods and nodes that change.
	Doing Doing
	// NodesBefore has each node that changed as it was at first, or for a new one the node that it is like.
	// A listener hears of a change before these two show it.
	NodesBefore  map[string]*corev1.Node
	RemovedNodes map[string]bool
	// MayRoll has the workloads that were applied with no change to their template, as far as a snapshot shows that.
	MayRoll []kube.Key
	// Doomed has the replicas of each workload that was changed while its namespace was being deleted.
	Doomed map[kube.Key]int
	// Awaited has the workloads whose rollout a step has waited for.
	Awaited []kube.Key
	// Silenced says that a node was made to go silent, and CutShort that the cluster never came to rest.
	Silenced, CutShort bool
	// Sized says that a step has worked out how many nodes there should be.
	Sized         bool
	ReplacedPools []ReplacedPool

	ctx      context.Context
	began    time.Time
	listener Listener
	// rewritten has the workloads whose status is no longer the dump's.
	rewritten map[kube.Key]bool
}

// Doing is something that a step does itself, as against what controllers do about it.
type Doing int

// What a step may be doing.
const (
	Nothing Doing = iota
	Deleting
	Draining
	// Joining keeps a new node closed until its daemons are there.
	Joining
)

// Listener hears of all that happens. It must not write to the cluster, but for holding and releasing objects.
type Listener interface {
	simulation.Observer
	StepBegins(step Step)
	// InstantEnds says that all that is due has been done. It returns how many events there have been.
	InstantEnds() (events int)
	EvictionRefused(pod *corev1.Pod, cause string)
	Blocked(block Block)
	// Trier returns a way to try steps on the cluster as it is now. Kept says why a node cannot be done without.
	Trier() Trier
	Kept(node, why string)
}

// Block is why a step would wait for ever, or gives up.
type Block struct {
	// Fails says that kubectl ends with an error, and does not wait for ever.
	Drain, Fails bool
	Subject      kube.Key
	Data         fact.Data
	Message      string
	// Refused has the pods that one budget, or one set of them, keeps from being evicted.
	Refused []*corev1.Pod
	// Operator is the custom resource whose operator may let them go, if there is one.
	Operator kube.Key
}

// A step that has told the listener of a [Block] returns one of these.
var (
	errBlocked = errors.New("blocked")
	errFailed  = errors.New("failed")
)

// block tells why a step does not return, unless that is only because the plan stops here.
func (p *Player) block(blocks ...Block) error {
	if p.CutShort {
		return errBlocked
	}
	for _, block := range blocks {
		p.listener.Blocked(block)
	}
	return blocks[0].ending()
}

func (b Block) ending() error {
	if b.Fails {
		return errFailed
	}
	return errBlocked
}

// doubt tells of a guess that the verdict on an object's workload hangs on.
func (p *Player) doubt(obj kube.Object, doubt fact.Doubt) {
	p.Record(controllers.Event{Object: obj, Doubt: &doubt})
}

// doubtOperator is for a step that changes an object which an operator may change back.
func (p *Player) doubtOperator(obj kube.Object) {
	if operator, owned := workload.OperatorOf(p, obj); owned && kube.KindOf(obj) != kube.Pod {
		p.doubt(obj, OperatorDoubt(operator, "The operator of %s may undo the change."))
	}
}

// OperatorDoubt is about what the operator of a custom resource may do. The format takes its name.
func OperatorDoubt(owner kube.Key, format string) fact.Doubt {
	return fact.Doubt{
		Code: fact.Operator, Worse: true, Better: true, Hinge: "the operator of " + owner.Describe(),
		Name: owner.Describe(), Message: format + " What operators do is not modelled.",
	}
}

// Result says when a step ran.
type Result struct {
	Command    string  `json:"command"`
	AtSeconds  float64 `json:"atSeconds"`
	EndSeconds float64 `json:"endSeconds"`
	// Status is "Done", "Blocked" or, after one that is blocked, "NotReached".
	Status string `json:"status"`
	// Failed says of a blocked step that kubectl ends with an error, and does not wait for ever.
	Failed bool `json:"failed,omitempty"`
}

// The statuses of a step.
const (
	Done       = "Done"
	Blocked    = "Blocked"
	NotReached = "NotReached"
)

// NewPlayer returns a player whose time begins now.
func NewPlayer(ctx context.Context, c *simulation.Cluster, listener Listener) *Player {
	return &Player{
		Cluster: c, NodesBefore: map[string]*corev1.Node{}, RemovedNodes: map[string]bool{}, Doomed: map[kube.Key]int{},
		ctx: ctx, began: c.Now(), listener: listener, rewritten: map[kube.Key]bool{},
	}
}

// Play runs the steps one after another, and then lets the cluster come to rest. The error is the context's, or that of
// a step that kubectl or the API server would refuse.
func (p *Player) Play(steps []Step) ([]Result, error) {
	defer p.Watch(observer{p})()
	results, status := []Result{}, Done
	for _, step := range steps {
		if status != Done || p.CutShort || p.ctx.Err() != nil {
			results = append(results, Result{Command: step.Command(), Status: NotReached})
			continue
		}
		at := p.Elapsed()
		p.listener.StepBegins(step)
		err := p.play(step)
		p.Doing = Nothing
		if errors.Is(err, errBlocked) || errors.Is(err, errFailed) {
			status = Blocked
		} else if err != nil {
			return nil, step.failed(err)
		}
		p.settle()
		results = append(results, Result{step.Command(), at, p.Elapsed(), status, errors.Is(err, errFailed)})
	}
	p.waitFor(func() bool { return false }, forever)
	return results, p.ctx.Err()
}

func (p *Player) play(step Step) error {
	if outage := p.Outage(); outage != nil && step.usesAPI() {
		return p.block(Block{Fails: true, Subject: kube.NodeKey(outage.Down[0]), Message: "`" + step.Command() + "` fails: the control plane is down."})
	}
	return step.Action.play(p)
}

// PlayDue does only what is due in this instant.
func (p *Player) PlayDue() {
	defer p.Watch(observer{p})()
	p.settle()
}

// Elapsed is the seconds since the player began, to the millisecond.
func (p *Player) Elapsed() float64 {
	return float64(p.Now().Sub(p.began).Round(time.Millisecond).Milliseconds()) / 1000
}

// NodeAlive reports whether a node's pods can serve.
func (p *Player) NodeAlive(name string) bool {
	return !p.RemovedNodes[name] && simulation.Alive(store.Get[*corev1.Node](p, "", name))
}

func (p *Player) settle() {
	p.Settle()
	p.endInstant()
}

func (p *Player) endInstant() {
	events := p.listener.InstantEnds()
	if !p.CutShort && (p.Exhausted() || events >= maxEvents || p.Now().Sub(p.began) > maxDuration) {
		p.CutShort = true
		p.Notes.Caveat(fact.CutShort, "", "The cluster was not stable after %d events in %s: this plan stops there, and is incomplete.", events, words.Span(p.Elapsed()))
	}
	p.CutShort = progress.Report(p.ctx, "events played", events, 0) != nil || p.CutShort
}

// advanceTo goes from one instant in which something happens to the next.
func (p *Player) advanceTo(t time.Time) {
	for next, more := p.Due(); more && !next.After(t) && !p.CutShort; next, more = p.Due() {
		p.AdvanceTo(next)
		p.endInstant()
	}
	if !p.CutShort {
		p.AdvanceTo(t)
	}
}

// forever is the timeout of a wait that has none.
const forever = 0

// waitFor lets time pass until something holds, and reports whether it came to.
func (p *Player) waitFor(done func() bool, timeout time.Duration) bool {
	deadline := p.Now().Add(timeout)
	for p.settle(); !done(); {
		next, more := p.Next()
		if timeout != forever && (!more || next.After(deadline)) {
			p.advanceTo(deadline)
			return false
		}
		if !more || p.CutShort {
			return false
		}
		p.advanceTo(next)
	}
	return true
}

type observer struct{ *Player }

func (o observer) Recorded(event controllers.Event) { o.listener.Recorded(event) }

func (o observer) Changed(change store.Change) {
	o.listener.Changed(change)
	switch name := change.Key.Name; change.Key.Kind {
	case kube.Node:
		o.RemovedNodes[name] = change.New == nil
		if change.Old != nil && o.NodesBefore[name] == nil {
			o.NodesBefore[name] = change.Old.(*corev1.Node)
		}
	case kube.Pod, kube.ReplicaSet, kube.PodDisruptionBudget:
	default:
		o.rewritten[change.Key] = true
	}
}
