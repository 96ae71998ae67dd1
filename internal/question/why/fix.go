package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// maxRivals bounds the other pending workloads that are tried against each fix.
const maxRivals = 200

func (d *diagnosis) fixes(given ...change) []Fix {
	fixes := []Fix{}
	for _, changes := range d.search(given...) {
		fixes = append(fixes, d.fixOf(changes))
	}
	return fixes
}

func (d *diagnosis) fixOf(changes []change) Fix {
	fix := Fix{Summary: summaryOf(changes), Commands: []string{}}
	for _, c := range changes {
		fix.Manual = fix.Manual || c.manual
		fix.Commands, fix.Edits, fix.Effects = append(fix.Commands, c.commands...), append(fix.Edits, c.edits...), append(fix.Effects, c.effects...)
	}
	if editsTemplate(changes) {
		template := changedTemplate(d.owner.template.DeepCopy(), changes)
		commands, effects := d.patchCommands(d.owner, template, d.replicas)
		fix.Commands, fix.Effects = append(fix.Commands, commands...), append(fix.Effects, effects...)
		fix.Edits = append(d.owner.editsFor(template), fix.Edits...)
		fix.Manual = fix.Manual || len(commands) == 0
	}
	if len(fix.Edits) > 0 {
		fix.ManagedBy = d.owner.managedBy
	}
	d.try(changes, 0, func(pod *corev1.Pod) {
		fix.Opens = d.openNodes(pod)
		fix.Effects = append(fix.Effects, d.replicaEffect(changes)...)
	})
	if !d.AllNodes && len(fix.Opens) > maxListed {
		fix.Opens, fix.OpensOmitted = fix.Opens[:maxListed], len(fix.Opens)-maxListed
	}
	fix.Effects = slices.Compact(slices.Concat(fix.Effects, d.clusterEffects(changes)))
	return fix
}

func summaryOf(changes []change) string {
	var parts, qualifiers, outcomes []string
	for _, c := range changes {
		if c.qualifies {
			qualifiers = append(qualifiers, c.summary)
		}
	}
	for _, c := range changes {
		switch {
		case c.adds != "" && len(qualifiers) > 0:
			parts = append(parts, c.summary+", but with "+words.And(qualifiers))
		case c.launched && !c.manual:
			outcomes = append(outcomes, c.summary)
		case !c.qualifies && c.summary != "":
			parts = append(parts, c.summary)
		}
	}
	return strings.Join(append(parts, outcomes...), ", and ")
}

// replicaEffect places the alike replicas one after another on the changed cluster, and says so if not all fit.
func (d *diagnosis) replicaEffect(changes []change) []string {
	if len(d.replicas) < 2 || slices.ContainsFunc(changes, func(c change) bool { return len(c.leavers) > 0 || c.launched }) {
		return nil // a rollout or an autoscaler goes on to make room for the rest
	}
	placed := 0
	for _, replica := range d.replicas {
		pod := changedPod(replica, changes)
		decision := d.engine.Place(pod)
		if decision.Node == "" {
			break
		}
		d.engine.Assume(pod, decision)
		placed++
	}
	if placed == len(d.replicas) {
		return []string{fmt.Sprintf("That makes room for the %d waiting replicas.", placed)}
	}
	return []string{fmt.Sprintf("That makes room for only %d of the %d waiting replicas.", placed, len(d.replicas))}
}

// clusterEffects says whom else a change to the nodes lets in or drives out.
func (d *diagnosis) clusterEffects(changes []change) (effects []string) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.cluster == nil || c.launched })
	if len(changes) == 0 {
		return nil
	}
	var rivals []*corev1.Pod
	d.try(changes, 0, func(*corev1.Pod) {
		for _, alike := range d.waitingPods()[:min(len(d.waitingPods()), maxRivals)] {
			if pod := alike[0]; d.owners().Top(pod) != d.owner.Ref && !kube.Gated(pod) && d.engine.Place(pod).Node != "" {
				rivals = append(rivals, pod)
			}
		}
	})
	var names []string
	for _, pod := range rivals {
		if top := d.owners().Top(pod); d.engine.Place(pod).Node == "" && !slices.Contains(names, top.Namespace+"/"+top.Name) {
			names = append(names, top.Namespace+"/"+top.Name)
		}
	}
	if len(names) > 0 {
		effects = append(effects, fmt.Sprintf("It also lets in %s, which may take the room first.", words.Some(names, sampleSize)))
	}
	for _, c := range changes {
		if c.touches != "" {
			effects = append(effects, d.nodeEffects(c)...)
		}
	}
	return effects
}

func (d *diagnosis) nodeEffects(c change) (effects []string) {
	eligible := func() (runs []bool) {
		for _, set := range d.cluster.DaemonSets {
			runs = append(runs, len(d.keptFrom(set, c.touches)) == 0)
		}
		return runs
	}
	before := eligible()
	d.try([]change{c}, 0, func(*corev1.Pod) {
		for i, runs := range eligible() {
			set := d.cluster.DaemonSets[i]
			if runs && !before[i] {
				effects = append(effects, fmt.Sprintf("The DaemonSet %s/%s then starts on %s.", set.Namespace, set.Name, c.touches))
			} else if !runs && before[i] {
				effects = append(effects, fmt.Sprintf("The DaemonSet %s/%s then removes its pod from %s.", set.Namespace, set.Name, c.touches))
			}
		}
	})
	if _, pool, managed := wellknown.Pool(d.engine.Node(c.touches)); managed {
		effects = append(effects, fmt.Sprintf("Make the same change in the pool %s, or it is lost when the node is replaced.", pool))
	}
	return effects
}
