package fix

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
)

// Advisor finds and plays fixes on one cluster. It makes its copy of the cluster when it first needs one.
type Advisor struct {
	View *cluster.View
	Options
	// Manifests are what is applied along with a fix for one of them.
	Manifests []kube.Object
	// Brief has each search stop at its first good fix.
	Brief bool

	judge *harm.Judge
	// untouched is the cluster as it ends without any fix.
	untouched store.Reader
	// played has the outcomes by workload and steps, as the replicas of a workload often share their fixes.
	played map[string]*played
}

// NewAdvisor returns an advisor for the cluster as it was read.
func NewAdvisor(view *cluster.View, options Options) *Advisor {
	return &Advisor{View: view, Options: options, played: map[string]*played{}}
}

// AfterSteps returns an advisor for a simulated cluster that is at rest.
func AfterSteps(ctx context.Context, c *simulation.Cluster, options Options) *Advisor {
	a := NewAdvisor(c.View, options)
	a.judge, a.untouched = harm.AgainstPresent(ctx, c), c
	return a
}

// Judge returns the judge that fixes are played with.
func (a *Advisor) Judge(ctx context.Context) *harm.Judge {
	if a.judge == nil {
		c := simulation.New(a.View, harm.Timing{ReadyAfter: harm.DefaultReadyAfter}.Simulation())
		c.Hold(fleet.ScaleDown)
		a.judge, _ = harm.AgainstDoingNothing(ctx, c) // only the context can end that, and the caller sees to it
	}
	return a.judge
}

// without says how a workload ends if nothing is done.
func (a *Advisor) without(ctx context.Context, key kube.Key) diagnose.Standing {
	if judge := a.Judge(ctx); a.untouched == nil {
		judge.Cluster.Try(func() {
			_, _ = judge.Play(ctx, nil, harm.Detail{SkipNextDeploy: true}) // no step is there to be refused
			a.untouched = judge.Cluster.Clone()
		})
	}
	return diagnose.StandingOf(a.untouched, key)
}

// Goal is a trouble that is to end.
type Goal struct {
	Owner *diagnose.Owner
	// Stuck has the pods that do not run, and that their owner may not replace by itself.
	Stuck []*corev1.Pod
	// Drain names a node whose drain is to finish, if that is the trouble.
	Drain string
	// MayPass says that the simulation can be trusted if it has the trouble end by itself.
	MayPass bool

	diagnosis *diagnose.Diagnosis
}

// Wait is the fix that does nothing.
const Wait fact.Code = "Wait"

// The bounds of the advice for one goal.
const (
	maxFixes = 3
	maxPlays = 8
	// maxDetour is how much more than a good fix another may cost, and still be worth a reader's time.
	maxDetour = 6.5
)

// For returns the fixes for a pod without a node, the best first. sought is false for one that needs no search, since it
// fits, will preempt or waits for a new node, or since it is not known whether it fits.
func (a *Advisor) For(ctx context.Context, d *diagnose.Diagnosis) (fixes []Fix, sought bool) {
	goal := Goal{Owner: d.Owner, Stuck: waiting(d), diagnosis: d, MayPass: d.Only == nil && d.View.Get(kube.KeyOf(d.Pod)) != nil && d.Owner.Source == ""}
	goal.MayPass = goal.MayPass && (len(d.Feasible) > 0 || !diagnose.OutlookOf(d).Overdue)
	if d.Cause().Code == diagnose.SchedulingGated && d.Fits() && d.Owner.Source == "" {
		return a.Try(ctx, Goal{Owner: d.Owner, diagnosis: d}, []diagnose.Change{ungate(d)}), false
	}
	s := newSearch(d)
	if s == nil {
		return []Fix{}, false
	}
	goal.diagnosis = s.Diagnosis
	return a.choose(ctx, goal, s), true
}

// waiting returns all pods of the diagnosed one's workload that have no node, that one first.
func waiting(d *diagnose.Diagnosis) []*corev1.Pod {
	if d.Owner.Source != "" || d.View.Get(kube.KeyOf(d.Pod)) == nil {
		return d.Replicas
	}
	pods := slices.DeleteFunc(workload.Pods(d.View, d.Owner.Workload), func(pod *corev1.Pod) bool { return !kube.Unplaced(pod) || pod.Name == d.Pod.Name })
	return append([]*corev1.Pod{d.View.Get(kube.KeyOf(d.Pod)).(*corev1.Pod)}, pods...)
}

// Try plays some sets of changes, and returns those that help as fixes, the best first.
func (a *Advisor) Try(ctx context.Context, goal Goal, candidates ...[]diagnose.Change) []Fix {
	s := &search{}
	for _, changes := range candidates {
		s.offer(changes...)
	}
	return a.choose(ctx, goal, s)
}

// Widen is for a DaemonSet that some changes let onto further nodes.
func (a *Advisor) Widen(ctx context.Context, d *diagnose.Diagnosis, changes []diagnose.Change) []Fix {
	return a.Try(ctx, Goal{Owner: d.Owner, diagnosis: d}, changes)
}

// choose plays the candidates, the cheapest first, until it has enough good ones.
func (a *Advisor) choose(ctx context.Context, goal Goal, s *search) []Fix {
	fixes, good, limit := []Fix{}, 0, math.Inf(1)
	keep := func(changes []diagnose.Change) {
		if fix, helps := a.complete(ctx, goal, changes); helps {
			if fixes = append(fixes, fix); fix.rank.good() {
				good, limit = good+1, min(limit, fix.rank.cost+maxDetour)
			}
		} else {
			s.reject(changes)
		}
	}
	for plays := 0; plays < maxPlays && good < maxFixes && (good == 0 || !a.Brief) && ctx.Err() == nil; plays++ {
		changes := s.next(limit)
		if changes == nil {
			break
		}
		// Waiting for a zone is no news beside a good fix, and takes long to play.
		if good == 0 || !slices.ContainsFunc(changes, func(c diagnose.Change) bool { return c.Code == diagnose.AwaitZone }) {
			keep(changes)
		}
	}
	if goal.MayPass && a.passes(ctx, goal) && !slices.ContainsFunc(fixes, func(fix Fix) bool { return fix.Manual && fix.Code == diagnose.WaitForPod }) {
		keep([]diagnose.Change{{Code: Wait, Summary: "wait, as this passes by itself", Manual: true}})
	}
	slices.SortStableFunc(fixes, func(x, y Fix) int { return x.rank.compare(y.rank) })
	// What takes a workload down or falls short is shown only when nothing gentler ends the trouble.
	if slices.ContainsFunc(fixes, func(fix Fix) bool { return fix.rank.gentle() }) {
		fixes = slices.DeleteFunc(fixes, func(fix Fix) bool { return !fix.rank.gentle() })
	}
	if slices.ContainsFunc(fixes, func(fix Fix) bool { return fix.rank.works() }) {
		fixes = slices.DeleteFunc(fixes, func(fix Fix) bool { return fix.rank.trespasses() })
	}
	return fixes[:min(len(fixes), maxFixes)]
}

func (a *Advisor) passes(ctx context.Context, goal Goal) bool {
	end := a.without(ctx, goal.Owner.Workload)
	return end.Lack() == 0 && end.Ready > 0
}

// A fix that falls short when it is played is enlarged at most maxRetries times, and for at most maxRivals pods of others.
const (
	maxRetries = 2
	maxRivals  = 20
)

const countAll = "The step grow nodes of berth plan counts the nodes for all."

// complete repeats the changes for all pods that wait, and plays them. If other pods take the new room first, or the
// rollout finds none, it adds to the changes and plays them again.
func (a *Advisor) complete(ctx context.Context, goal Goal, changes []diagnose.Change) (best Fix, helps bool) {
	d, cost, pods := goal.diagnosis, costOf(changes), goal.Stuck
	for retry, played := 0, 0; retry <= maxRetries; retry++ {
		all := changes
		if d != nil {
			all = diagnose.Repeat(d, changes, pods)
		}
		if len(all) == played {
			break
		}
		played = len(all)
		fix, s := a.write(goal, all)
		p := a.play(ctx, goal, s)
		if p == nil {
			break
		}
		p.tell(&fix, goal)
		rivals, addsNodes := 0, slices.ContainsFunc(changes, func(c diagnose.Change) bool { return c.Like != "" })
		switch {
		case !addsNodes || d == nil:
		case p.standing.Unplaced > 0 && retry == 0:
			rivals = diagnose.Rivals(d, changes, cluster.Pending(d.View))
		case p.standing.Unplaced == 0 && diagnose.Rivals(d, changes, p.leftOfRank(d.Pod)) > 0:
			fix.Effects = append(fix.Effects, "Other Pending pods fit such a node too, and may get there first. "+countAll)
		}
		if rivals > maxRivals {
			fix.Effects = append(fix.Effects, fmt.Sprintf("Other workloads have %d Pending pods that fit such nodes too, and some go first. %s", rivals, countAll))
			fix.rank.cost, fix.rank.fallsShort = cost, false
			return fix, true
		}
		if p.helps && (!helps || p.lack < best.rank.lack) {
			best, helps = fix, true
			best.rank.cost = cost
		}
		switch {
		case d == nil || p.standing.Unplaced == 0:
			return best, helps
		case addsNodes:
			for i := range max(p.standing.Unplaced, rivals) {
				spare := cluster.AsIfNew(goal.Stuck[0])
				spare.Name += fmt.Sprintf("-%d-%d", retry, i)
				pods = append(slices.Clip(pods), spare)
			}
		case p.stuckRollout:
			changes = append(slices.Clip(changes), diagnose.RolloutRoom(d, changes)...)
		}
	}
	return best, helps
}

// Suggest words the cheapest change that lets a pod in and stops no other. It has been placed, and not played.
func Suggest(d *diagnose.Diagnosis) string {
	s := newSearch(d)
	for s != nil {
		changes := s.next(math.Inf(1))
		if changes == nil {
			break
		}
		if len(diagnose.Drafted(d.View, changes).Stopped) == 0 {
			return summaryOf(changes)
		}
	}
	return ""
}

func ungate(d *diagnose.Diagnosis) diagnose.Change {
	c := diagnose.Change{Code: "RemoveGates", Summary: "remove the gates by hand", Effects: []string{"That goes behind the back of whatever holds the pod."}}
	patch := kube.JSON([]operation{{Op: "remove", Path: "/spec/schedulingGates"}})
	for _, pod := range d.Replicas {
		c.Commands = append(c.Commands, kube.Kubectl(pod.Namespace, "patch", "pod", pod.Name, "--type=json", "-p", patch))
	}
	return c
}
