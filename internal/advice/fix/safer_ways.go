package fix

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/steps"
)

func drainCommand(o *harm.Outcome, s *steps.Selection) kube.Command {
	command := slices.Concat([]string{"drain"}, s.NodeArgs(), []string{"--ignore-daemonsets", "--delete-emptydir-data"})
	if slices.ContainsFunc(o.Disrupted, func(d harm.Disruption) bool { return d.Workload.Kind == kube.Pod }) {
		command = append(command, "--force")
	}
	return command
}

func drainInsteadOfEvicting(r store.Reader, o *harm.Outcome, t *steps.Taint, original kube.Command) []Way {
	var gentle []string
	for _, added := range t.Add {
		if added.Effect == corev1.TaintEffectNoExecute {
			added.Effect = corev1.TaintEffectNoSchedule
			gentle = append(gentle, added.ToString())
		}
	}
	nodes, err := t.Nodes(r)
	if len(gentle) == 0 || err != nil {
		return nil
	}
	commands := []kube.Command{slices.Concat([]string{"taint", "nodes"}, t.NodeArgs(), gentle, []string{"--overwrite"}), drainCommand(o, &t.Selection)}
	if !slices.ContainsFunc(t.Add, func(added corev1.Taint) bool { return added.Effect == corev1.TaintEffectNoSchedule }) {
		commands = append(commands, original)
	}
	// A node that was cordoned before stays so.
	reopen := t.NodeArgs()
	if open := slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return node.Spec.Unschedulable }); len(open) < len(nodes) {
		reopen = nil
		for _, node := range open {
			reopen = append(reopen, node.Name)
		}
	}
	if len(reopen) > 0 {
		commands = append(commands, append(kube.Command{"uncordon"}, reopen...))
	}
	return []Way{{Code: "DrainFirst", summary: "Taint with NoSchedule and drain first, which respects the PodDisruptionBudgets", commands: commands}}
}

func tolerateFirst(harmed []workload.Workload, t *steps.Taint, original kube.Command) []Way {
	var patches, waits []kube.Command
	var names []string
	for _, w := range harmed {
		var tolerations []corev1.Toleration
		for _, added := range t.Add {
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
		names = append(names, w.String())
		patches = append(patches, kube.Kubectl(w.Namespace, "patch", w.TypeAndName(), "-p", kube.JSON(changes)))
		if w.Kind != kube.CronJob {
			waits = append(waits, kube.Kubectl(w.Namespace, "rollout", "status", w.TypeAndName()))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []Way{{
		Code:     "TolerateFirst",
		summary:  "If " + words.Some(names, 4) + words.Agree(len(names), " is", " are") + " meant to run there, add the toleration first",
		commands: slices.Concat(patches, waits, []kube.Command{original}),
	}}
}

func restartFirst(harmed []workload.Workload, d *steps.Drain, original kube.Command) []Way {
	var restarts, waits []kube.Command
	for _, w := range harmed {
		if w.Kind == kube.Deployment {
			restarts = append(restarts, kube.Kubectl(w.Namespace, "rollout", "restart", w.TypeAndName()))
			waits = append(waits, kube.Kubectl(w.Namespace, "rollout", "status", w.TypeAndName()))
		}
	}
	if len(restarts) == 0 {
		return nil
	}
	return []Way{{
		Code:     "RestartFirst",
		summary:  "Cordon and restart first: a rollout starts the new pod before it stops the old one",
		commands: slices.Concat([]kube.Command{append(kube.Command{"cordon"}, d.NodeArgs()...)}, restarts, waits, []kube.Command{original}),
	}}
}

func addNodesFirst(r store.Reader, o *harm.Outcome, d *steps.Drain, original kube.Command) []Way {
	nodes, err := d.Nodes(r)
	// A new node would match the selector, and be drained too.
	if err != nil || len(nodes) > maxToPrepare || d.Selector != "" || len(o.Pending) == 0 {
		return nil
	}
	var additions []kube.Command
	for _, node := range nodes {
		if kube.NodeReady(node) {
			additions = append(additions, kube.Command{"add", "nodes", "--like", node.Name})
		}
	}
	if len(additions) == 0 {
		return nil
	}
	return []Way{{
		Code: "AddNodesFirst", summary: "Add " + words.Agree(len(additions), "a node like it", "nodes like them") + " first, and drain once " + words.Agree(len(additions), "that is", "those are") + " Ready",
		byHand: additions, commands: []kube.Command{original},
	}}
}

func allowUnhealthy(o *harm.Outcome, original kube.Command) []Way {
	var patches []kube.Command
	for _, budget := range o.GuardUnready {
		patches = append(patches, diagnose.AllowUnhealthy(budget).Commands...)
	}
	if len(patches) == 0 {
		return nil
	}
	return []Way{{
		Code: "AllowUnhealthyEviction", commands: append(patches, original),
		summary: "Let pods that are not Ready be evicted, with unhealthyPodEvictionPolicy: AlwaysAllow. Their replacements are no healthier",
	}}
}

// patchWith has patches go with a step that starts a rollout: before it or, as a manifest may overwrite them, after an apply.
func patchWith(step steps.Step, w Way, patches []kube.Command) []Way {
	if len(patches) == 0 || len(patches) > maxToPrepare {
		return nil
	}
	if step.Args[0] == "apply" {
		w.summary, w.commands = w.summary+", in the manifest too", append([]kube.Command{step.InNamespace()}, patches...)
	} else {
		w.commands = append(slices.Clip(patches), step.InNamespace())
	}
	return []Way{w}
}

func recreate(o *harm.Outcome, step steps.Step) []Way {
	var patches []kube.Command
	for _, f := range o.Findings {
		if f.Type == harm.StuckRollout && f.Data["cause"] == harm.DiskHeld && f.Key.Kind == kube.Deployment && !f.Anyway {
			patches = append(patches, diagnose.UseRecreate(f.Key).Commands...)
		}
	}
	return patchWith(step, Way{Code: "UseRecreate", summary: "Use the strategy Recreate, so that the old pod lets go of the disk first"}, patches)
}

func spreadByRevision(r store.Reader, o *harm.Outcome, step steps.Step) []Way {
	var patches []kube.Command
	for _, f := range o.Findings {
		deployment, is := r.Get(f.Key).(*appsv1.Deployment)
		if f.Type != harm.SpreadSkewed || !is || f.Anyway {
			continue
		}
		var patch []operation
		for i, c := range deployment.Spec.Template.Spec.TopologySpreadConstraints {
			if c.WhenUnsatisfiable == corev1.DoNotSchedule && !slices.Contains(c.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey) {
				path := fmt.Sprintf("/spec/template/spec/topologySpreadConstraints/%d/matchLabelKeys", i)
				patch = append(patch, operation{"add", path, append(slices.Clip(c.MatchLabelKeys), appsv1.DefaultDeploymentUniqueLabelKey)})
			}
		}
		if len(patch) > 0 {
			patches = append(patches, kube.Kubectl(f.Key.Namespace, "patch", f.Key.TypeAndName(), "--type=json", "-p", kube.JSON(patch)))
		}
	}
	return patchWith(step, Way{Code: "SpreadByRevision", summary: "Have the spread count only the pods of one revision, with matchLabelKeys: [pod-template-hash]"}, patches)
}
