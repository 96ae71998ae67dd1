package plan

import (
	"encoding/json"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// maxToPrepare is how many workloads or nodes a safer way may ask to be seen to by hand.
const maxToPrepare = 12

// Safer is another way to the same end that was played too, and does less harm.
type Safer struct {
	Summary string `json:"summary"`
	// InsteadOf is the step that the commands replace.
	InsteadOf string   `json:"insteadOf"`
	Commands  []string `json:"commands"`
	// Outcome words the harm that is left.
	Outcome string  `json:"outcome"`
	Harm    Harm    `json:"harm"`
	Seconds float64 `json:"seconds"`
}

// way is a Safer that has yet to be tried. Its commands are played from the very text that is shown.
type way struct {
	summary  string
	replaces int
	commands []string
}

// kubectl leaves out the flags that choose the cluster, which no step takes.
func kubectl(args ...string) string { return words.Kubectl(nil, args...) }

func hasOtherWays(step Step) bool {
	switch step.action.(type) {
	case *taint, *drain, *deletion:
		return true
	}
	return false
}

// saferWays proposes other ways to do the last step that has one.
func (r *run) saferWays(steps []Step) (ways []way) {
	for i, step := range slices.Backward(steps) {
		if r.steps[i].Status == NotReached {
			continue
		}
		original := "kubectl " + step.Command
		switch a := step.action.(type) {
		case *taint:
			ways = append(r.drainInsteadOfEvicting(a, original), r.tolerateFirst(a, original)...)
		case *drain:
			ways = append(r.moveFirst(a, original), r.growFirst(a, original)...)
		case *deletion:
			if a.refs[0].Kind == string(store.Node) {
				ways = []way{{summary: "Drain first", commands: []string{r.drainCommand(&a.selection), original}}}
			}
		}
		for j := range ways {
			ways[j].replaces = i
		}
		if len(ways) > 0 {
			break
		}
	}
	return ways
}

// nodeArgs names the selected nodes for cordon and drain, which have no --all.
func (s *selection) nodeArgs() (args []string) {
	if s.selector != "" {
		return []string{"-l", s.selector}
	}
	for _, ref := range s.refs {
		args = append(args, ref.Name)
	}
	if s.all {
		return []string{"-l", corev1.LabelHostname}
	}
	return args
}

func (r *run) drainCommand(s *selection) string {
	args := slices.Concat([]string{"drain"}, s.nodeArgs(), []string{"--ignore-daemonsets", "--delete-emptydir-data"})
	for _, t := range r.tracks {
		if t.key.Kind == store.Pod && t.disrupted > 0 {
			return kubectl(append(args, "--force")...)
		}
	}
	return kubectl(args...)
}

func (r *run) drainInsteadOfEvicting(t *taint, original string) []way {
	var gentle []string
	for _, added := range t.add {
		if added.Effect == corev1.TaintEffectNoExecute {
			added.Effect = corev1.TaintEffectNoSchedule
			gentle = append(gentle, added.ToString())
		}
	}
	nodes, err := t.nodes(r)
	if len(gentle) == 0 || err != nil {
		return nil
	}
	commands := []string{kubectl(slices.Concat([]string{"taint", "nodes"}, t.nodeArgs(), gentle, []string{"--overwrite"})...), r.drainCommand(&t.selection)}
	if !slices.ContainsFunc(t.add, func(added corev1.Taint) bool { return added.Effect == corev1.TaintEffectNoSchedule }) {
		commands = append(commands, original)
	}
	// A node that was cordoned before stays so.
	reopen := t.nodeArgs()
	if open := slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return node.Spec.Unschedulable }); len(open) < len(nodes) {
		reopen = nil
		for _, node := range open {
			reopen = append(reopen, node.Name)
		}
	}
	if len(reopen) > 0 {
		commands = append(commands, kubectl(append([]string{"uncordon"}, reopen...)...))
	}
	return []way{{summary: "Taint with NoSchedule and drain first, which keeps to the budgets", commands: commands}}
}

// harmed returns the workloads that the bad news is about, or nothing if they are too many to see to by hand.
func (r *run) harmed() (harmed []workload.Workload) {
	names := map[string]bool{}
	for _, w := range r.judged.workloads {
		names[w.Workload] = w.BadNews
	}
	for _, f := range r.judged.findings {
		names[f.Subject] = names[f.Subject] || f.BadNews
	}
	for _, kind := range [...]store.Kind{store.DaemonSet, store.Deployment, store.StatefulSet, store.CronJob} {
		for obj := range r.List(kind, "") {
			t := r.tracks[store.KeyOf(obj)]
			if w, _ := workload.Of(obj); names[nameOf(store.KeyOf(obj))] || t != nil && t.overBudget {
				harmed = append(harmed, w)
			}
		}
	}
	if len(harmed) > maxToPrepare {
		return nil
	}
	return harmed
}

func (r *run) tolerateFirst(t *taint, original string) []way {
	var patches, waits, names []string
	for _, w := range r.harmed() {
		var tolerations []corev1.Toleration
		for _, added := range t.add {
			if have := engine.Toleration(w.Template.Spec.Tolerations, added); engine.Repels(added) && (have == nil || have.TolerationSeconds != nil) {
				tolerations = append(tolerations, corev1.Toleration{Key: added.Key, Value: added.Value, Effect: added.Effect})
			}
		}
		if len(tolerations) == 0 {
			continue
		}
		// The first toleration that matches is the one that counts, and a patch replaces the whole list.
		var changes any = map[string]any{"tolerations": slices.Concat(tolerations, w.Template.Spec.Tolerations)}
		for _, field := range slices.Backward(append(slices.Clip(w.TemplatePath), "spec")) {
			changes = map[string]any{field: changes}
		}
		text, _ := json.Marshal(changes) // API types always encode
		names = append(names, w.Namespace+"/"+w.Name)
		patches = append(patches, kubectl("-n", w.Namespace, "patch", w.String(), "-p", string(text)))
		if w.Kind != "CronJob" {
			waits = append(waits, kubectl("-n", w.Namespace, "rollout", "status", w.String()))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []way{{
		summary:  "If " + words.Some(names, 4) + words.Agree(len(names), " is", " are") + " meant to run there, add the toleration first",
		commands: slices.Concat(patches, waits, []string{original}),
	}}
}

func (r *run) moveFirst(d *drain, original string) []way {
	var restarts, waits []string
	for _, w := range r.harmed() {
		if w.Kind == "Deployment" {
			restarts = append(restarts, kubectl("-n", w.Namespace, "rollout", "restart", w.String()))
			waits = append(waits, kubectl("-n", w.Namespace, "rollout", "status", w.String()))
		}
	}
	if len(restarts) == 0 {
		return nil
	}
	return []way{{
		summary:  "Cordon and restart first: a rollout starts the new pod before it stops the old one",
		commands: slices.Concat([]string{kubectl(append([]string{"cordon"}, d.nodeArgs()...)...)}, restarts, waits, []string{original}),
	}}
}

func (r *run) growFirst(d *drain, original string) []way {
	nodes, err := d.nodes(r)
	// A new node would match the selector, and be drained too.
	if err != nil || len(nodes) > maxToPrepare || d.selector != "" || len(r.judged.pending) == 0 {
		return nil
	}
	var commands []string
	for _, node := range nodes {
		if kube.NodeReady(node) {
			commands = append(commands, "# add nodes --like "+shellescape.Quote(node.Name))
		}
	}
	if len(commands) == 0 {
		return nil
	}
	return []way{{summary: "Add " + words.Agree(len(commands), "a node like it", "nodes like them") + " first", commands: append(commands, original)}}
}

// try plays each way from the start, and keeps those that do less harm, the best first.
func (p *planner) try(ways []way, steps []Step, start census, control *outcome, harm Harm) (safer []Safer) {
	for _, w := range ways {
		// What kubectl cannot do is shown as a comment.
		instead, err := ParseSteps(strings.ReplaceAll(strings.Join(w.commands, "\n"), "# add nodes", "add nodes"), "", Scope{})
		if err != nil {
			continue
		}
		p.Try(func() {
			r := p.newRun(start)
			r.nodes, r.terse = nil, true
			if r.play(slices.Concat(steps[:w.replaces], instead, steps[w.replaces+1:])) != nil {
				return
			}
			if left := r.outcome(control).harm(); left.compare(harm) < 0 && left.Findings[BlockedStep] == 0 {
				for i, command := range w.commands {
					if rest, is := strings.CutPrefix(command, "kubectl "); is {
						w.commands[i] = words.Kubectl(p.options.KubectlFlags) + " " + rest
					}
				}
				safer = append(safer, Safer{w.summary, steps[w.replaces].Command, w.commands, left.String(), left, r.end()})
			}
		})
	}
	slices.SortStableFunc(safer, func(a, b Safer) int { return a.Harm.compare(b.Harm) })
	return safer
}
