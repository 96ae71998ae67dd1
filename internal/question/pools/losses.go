package pools

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/steps"
)

// Loss is what comes of losing any one of a pool's nodes, or any one whole zone in which it has nodes.
type Loss struct {
	// Verdict is the worst of those that `berth plan fail nodes --each` gives. For a zone, only the harm to the pool's own workloads counts.
	Verdict harm.Verdict `json:"verdict"`
	Tried   int          `json:"tried"`
	// Harmful and Unknown name the nodes or zones with that verdict, the worst first, and Workloads those that are harmed.
	Harmful   []string `json:"harmful"`
	Unknown   []string `json:"unknown"`
	Workloads []string `json:"workloads"`
}

func (l *Loss) add(name string, verdict harm.Verdict, harmed []string) *Loss {
	if l == nil {
		l = &Loss{Verdict: harm.Harmless, Harmful: []string{}, Unknown: []string{}, Workloads: []string{}}
	}
	switch l.Tried, l.Verdict = l.Tried+1, l.Verdict.Worse(verdict); verdict {
	case harm.Harmful:
		l.Harmful, l.Workloads = append(l.Harmful, name), words.Unique(append(l.Workloads, harmed...))
	case harm.Unknown:
		l.Unknown = append(l.Unknown, name)
	}
	return l
}

func addLosses(ctx context.Context, view *cluster.View, pools []*Pool, notes *fact.Notes) error {
	atRest := func(view *cluster.View) (*simulation.Cluster, error) {
		c := simulation.New(view, harm.Timing{ReadyAfter: harm.DefaultReadyAfter, NodeGracePeriod: view.Release.NodeGracePeriod()}.Simulation())
		c.Hold(fleet.ScaleDown) // as for plan's sweep
		judge, err := harm.AgainstDoingNothing(ctx, c)
		if err == nil {
			_, err = judge.Play(ctx, nil, harm.Detail{SkipNextDeploy: true})
		}
		return c, err
	}
	c, err := atRest(view)
	if err != nil {
		return err
	}
	poolOf := byNode(pools)
	hasOurs := func(part steps.Part) bool {
		return slices.ContainsFunc(part.Nodes, func(node kube.Key) bool { return poolOf[node.Name] != nil })
	}
	for _, each := range []string{"node", "zone"} {
		if !slices.ContainsFunc(c.Engine().Nodes(), func(node *corev1.Node) bool { return each == "node" || node.Labels[corev1.LabelTopologyZone] != "" }) {
			continue
		}
		step, err := steps.Parse(kube.Command{"fail", "nodes", "--each", each}, steps.Scope{})
		if err != nil {
			return err
		}
		sweep, err := resilience.RunSome(ctx, c, step.Action.(*steps.Sweep), func() (*simulation.Cluster, error) { return atRest(view.Fork()) }, hasOurs)
		if err != nil {
			return err
		}
		notes.Merge(&sweep.Notes)
		for i := range sweep.Ranked {
			if failure := &sweep.Ranked[i]; each == "node" {
				poolOf[failure.Name].noteNodeLoss(failure)
			} else {
				noteZoneLoss(pools, failure)
			}
		}
	}
	return nil
}

func (p *Pool) noteNodeLoss(failure *resilience.Failure) {
	if p.lossOf == nil {
		p.lossOf = map[string]*resilience.Failure{}
	}
	p.lossOf[failure.Name] = failure
	p.NodeLoss = p.NodeLoss.add(failure.Name, failure.Verdict, failure.Harmed)
	if at := slices.IndexFunc(p.Members, func(m Member) bool { return m.Name == failure.Name }); at >= 0 && failure.BadNews {
		p.Members[at].Loss = failure.Summary
	}
}

func noteZoneLoss(pools []*Pool, failure *resilience.Failure) {
	for _, p := range pools {
		if p.Zones[failure.Name] == 0 {
			continue
		}
		runs := map[string]bool{}
		for _, tenant := range p.Workloads {
			runs[tenant.Workload] = tenant.Pods > 0
		}
		harmed := slices.DeleteFunc(slices.Clone(failure.Harmed), func(workload string) bool { return !runs[workload] })
		verdict := harm.Harmless
		switch {
		case failure.Harm.Findings[harm.ControlPlaneLost] > 0 || failure.Verdict == harm.Harmful && slices.ContainsFunc(harmed, func(w string) bool { return !slices.Contains(failure.Doubted, w) }):
			verdict = harm.Harmful
		case failure.CutShort || len(harmed) > 0 || slices.ContainsFunc(failure.Doubted, func(workload string) bool { return runs[workload] }):
			verdict = harm.Unknown
		}
		// To lose more must not seem better, as it can where an autoscaler happens to hide the harm.
		for _, node := range p.nodes {
			if lost := p.lossOf[node.Name]; lost != nil && node.Labels[corev1.LabelTopologyZone] == failure.Name {
				verdict, harmed = verdict.Worse(lost.Verdict), append(harmed, lost.Harmed...)
			}
		}
		p.ZoneLoss = p.ZoneLoss.add(failure.Name, verdict, harmed)
	}
}
