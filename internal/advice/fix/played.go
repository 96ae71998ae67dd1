package fix

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/steps"
)

// played is what comes of a fix's steps.
type played struct {
	*harm.Outcome
	standing diagnose.Standing
	// lack is what is left of the trouble. ends says that none of what the fix aims at is, though a pod may fail for another reason.
	lack         int
	helps, ends  bool
	stuckRollout bool
	// unfinished says why a Deployment's rollout is not over although no pod is lacking.
	unfinished string
	// evicts says that a drain has taken all the workload's pods, though another may still hold it up.
	evicts bool
}

// play returns nil if the steps change nothing, or if one of them would be refused.
func (a *Advisor) play(ctx context.Context, goal Goal, s *script) *played {
	key := goal.Owner.Workload
	id := key.Path() + goal.Drain + s.identity()
	if p, known := a.played[id]; known {
		return p
	}
	list, judge := s.steps, a.Judge(ctx)
	if goal.Drain != "" {
		list = append(slices.Clip(list), steps.FullDrain(goal.Drain))
	}
	p, err := &played{}, s.err
	if err != nil || len(s.lines) == 0 && len(s.edits) == 0 && !s.manual {
		return nil
	}
	before := a.without(ctx, key)
	judge.Cluster.Try(func() {
		judge.Cluster.Hold(fleet.ScaleDown) // any change has an autoscaler consolidate other nodes, which is not the fix's doing
		if p.Outcome, err = judge.Play(ctx, list, harm.Detail{SkipNextDeploy: true}); err == nil {
			p.standing = diagnose.StandingOf(judge.Cluster, key)
			p.unfinished = whyUnfinished(judge.Cluster.View, key)
			p.evicts = goal.Drain != "" && p.Steps[len(list)-1].Status != steps.NotReached &&
				!slices.ContainsFunc(workload.Pods(judge.Cluster, key), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == goal.Drain })
		}
	})
	if err != nil {
		a.played[id] = nil
		return nil
	}
	returns := !slices.ContainsFunc(p.Steps, func(step steps.Result) bool { return step.Status != steps.Done })
	homeless := func(s diagnose.Standing) int { return s.Unplaced + s.Missing }
	switch p.lack = p.standing.Lack(); {
	case goal.Drain != "":
		p.lack, p.helps, p.ends = 0, p.evicts, p.evicts
	case goal.diagnosis != nil && (goal.Owner.Source != "" || before.Lack() == 0): // the pods are not there yet
		p.ends = homeless(p.standing) == 0
		p.helps = returns && (p.ends || homeless(p.standing) < len(goal.Stuck) || goal.diagnosis.Only != nil)
	default:
		p.ends = p.lack == 0 || goal.diagnosis != nil && homeless(p.standing) == 0 && p.standing.Unready <= before.Unready && !p.holds(key, harm.DiskHeld)
		p.helps = returns && (p.ends || p.lack < before.Lack() || homeless(p.standing) < homeless(before) || p.standing.Ready > before.Ready)
	}
	p.stuckRollout, a.played[id] = p.holds(key, harm.StuckRollout), p
	return p
}

// whyUnfinished is empty for a workload that is no Deployment, or that has only pods of its present template.
func whyUnfinished(view *cluster.View, key kube.Key) string {
	deployment, is := view.Get(key).(*appsv1.Deployment)
	if !is || deployment.Status.UpdatedReplicas >= deployment.Status.Replicas {
		return ""
	}
	if deployment.Spec.Paused {
		return "it is paused"
	}
	w, _ := workload.Of(deployment)
	next, _ := w.Sample()
	if refusal := cmp.Or(view.Admission.Admit(next), view.Admission.CheckQuota(next)); refusal != nil {
		return "the API server refuses its next pod: " + words.Clause(admission.CauseOf(refusal).Error())
	}
	return "it cannot replace its old pods"
}

// leftOfRank returns the pods that stay Pending, and that only the order of the scheduler's queue has put behind this one.
func (p *played) leftOfRank(pod *corev1.Pod) (left []*corev1.Pod) {
	for _, other := range p.Pending {
		if corev1helpers.PodPriority(other.Pod) >= corev1helpers.PodPriority(pod) {
			left = append(left, other.Pod)
		}
	}
	return left
}

func (p *played) holds(key kube.Key, finding fact.Code) bool {
	return slices.ContainsFunc(p.Findings, func(f harm.Finding) bool { return f.Key == key && f.Type == finding })
}

// rank orders fixes: the less harm to others, the more of the trouble ends, the less harm to the workload itself, the cheaper.
type rank struct {
	othersDown, harmsOthers, fallsShort, ownDown bool
	// gambles says that it stops a ready pod, and that it is not known whether another comes.
	gambles bool
	lack    int
	cost    float64
}

func (r rank) trespasses() bool { return r.cost >= diagnose.CostTrespass }
func (r rank) works() bool      { return !r.othersDown && !r.fallsShort && !r.trespasses() }
func (r rank) gentle() bool     { return r.works() && !r.ownDown }
func (r rank) good() bool       { return r.gentle() && !r.harmsOthers && !r.gambles }

func (r rank) compare(other rank) int {
	faults := func(r rank) (bits int) {
		for _, fault := range [...]bool{r.othersDown, r.harmsOthers, r.fallsShort, r.trespasses(), r.ownDown, r.gambles} {
			if bits *= 2; fault {
				bits++
			}
		}
		return bits
	}
	return cmp.Or(cmp.Compare(faults(r), faults(other)), cmp.Compare(r.cost, other.cost))
}

// Gambles reports whether a fix stops a ready pod, while it is not known whether another comes.
func (f Fix) Gambles() bool { return f.rank.gambles }

// maxNamed is how many harmed workloads an outcome names. JSON has them all.
const maxNamed = 8

// tell gives a fix its verdict, and words what comes of it.
func (p *played) tell(fix *Fix, goal Goal) {
	own := goal.Owner.Workload
	finishes := p.unfinished == "" || goal.Drain != ""
	fix.Verdict, fix.Recovers = p.Verdict, p.ends && p.lack == 0 && finishes
	fix.rank = rank{fallsShort: !p.ends || !finishes && !controllers.Held(goal.Owner.Object), lack: p.lack}
	var restarted, helped, daemons []string
	for _, w := range p.Workloads {
		if w.BadNews {
			fix.Workloads = append(fix.Workloads, w)
		}
		switch down := w.BadNews && w.GoesDown(); {
		case w.Key == own:
			fix.Seconds, fix.rank.ownDown = w.Ready[len(w.Ready)-1][0], down
			fix.rank.gambles = p.Verdict == harm.Unknown && w.ReadyAtWorst < w.ReadyBefore
		case w.Anyway:
		case w.BadNews:
			fix.rank.othersDown = fix.rank.othersDown || down
		case w.Key.Kind == kube.DaemonSet && w.ReadyAfter < w.ReadyBefore:
			daemons = append(daemons, w.Key.String())
		case w.ReadyAtWorst < w.ReadyBefore:
			restarted = append(restarted, w.Key.String())
		case w.Key.Kind != kube.DaemonSet && w.ReadyAfter > w.ReadyBefore:
			helped = append(helped, w.Key.String())
		}
	}
	if fix.Code == Wait && fix.Seconds > 0 {
		fix.Summary += " in " + words.Span(fix.Seconds)
	}
	fix.LastResort = fix.rank.othersDown
	fix.rank.harmsOthers = slices.ContainsFunc(p.Statements(), func(s harm.Statement) bool { return s.About != own && s.About.Kind != kube.PodDisruptionBudget }) ||
		len(restarted) > 0 && p.Harm.Findings[harm.BudgetBroken] > 0

	sentences := []string{p.result(fix, goal), p.Summary(maxNamed)}
	say := func(names []string, format string) {
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf(format, words.Some(names, maxNamed)))
		}
	}
	say(restarted, "It restarts pods of %s.")
	say(daemons, "It takes pods of %s off nodes.")
	say(helped, "It also helps %s.")
	switch indirect := goal.Owner.Indirect() && len(fix.Edits) > 0; {
	case p.Verdict == harm.Harmful:
	case indirect:
		fix.Verdict = harm.Unknown
		sentences = append(sentences, "What becomes of the pods that run is not known.")
	case p.Verdict == harm.Unknown:
		sentences = append(sentences, "Whether it does harm depends on "+cmp.Or(words.Some(p.Hinges, words.Sample), "what could not be judged")+".")
	case len(restarted)+len(daemons) == 0:
		sentences = append(sentences, "Nothing is harmed.")
	}
	fix.Outcome = strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
}

func (p *played) result(fix *Fix, goal Goal) string {
	s, after := p.standing, ""
	if fix.Seconds > 0 && fix.Code != Wait && (!fix.Manual || len(fix.Changes) == 1 && len(fix.Opens) == 0) {
		after = " after " + words.Span(fix.Seconds)
	}
	replaced := 0
	for _, e := range p.Events {
		if e.Code == harm.ByRollout && e.Node != "" && !e.Anyway && e.Workload == goal.Owner.Workload.Path() &&
			!slices.ContainsFunc(goal.Stuck, func(pod *corev1.Pod) bool { return kube.KeyOf(pod).String() == e.Pod && !kube.Ready(pod) }) {
			replaced++
		}
	}
	rollout := ""
	if replaced > 0 {
		rollout = " The rollout replaces " + words.Count(replaced, "running pod") + "."
	}
	switch {
	case goal.Drain != "":
		return "The drain then gets past it." + rollout
	case p.lack == 0 && p.unfinished != "":
		return fmt.Sprintf("It then has %s, but its rollout does not finish, as %s.", words.Count(s.Ready, "ready pod"), p.unfinished)
	case p.lack == 0 && s.Ready == 0:
		return "It then has no pod, and wants none."
	case p.lack == 0 && s.Ready == 1:
		return "Its pod is then ready" + after + "." + rollout
	case p.lack == 0 && s.Ready == 2:
		return "Both its pods are then ready" + after + "." + rollout
	case p.lack == 0:
		return fmt.Sprintf("All its %d pods are then ready%s.%s", s.Ready, after, rollout)
	case s.Unplaced > 0:
		return fmt.Sprintf("That is not enough: it then has %d of %s ready, and %s Pending.", s.Ready, words.Count(s.Wanted, "pod"), words.Count(s.Unplaced, "pod")+words.Agree(s.Unplaced, " stays", " stay"))
	case p.ends:
		return fmt.Sprintf("No pod is then Pending, but only %d of %d are ready, for another reason.", s.Ready, s.Wanted)
	}
	return fmt.Sprintf("That is not enough: it then has %d of %s ready.", s.Ready, words.Count(s.Wanted, "pod"))
}
