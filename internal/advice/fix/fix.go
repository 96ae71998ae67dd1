// Package fix searches for the cheapest sets of changes that let a pod in, and writes them as commands and edits.
//
// A fix is shown only after the engine has placed the pod on the changed cluster, and no part of it can be left out.
package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

// Fix is a set of changes after which the pod was seen to fit, and of which none can be left out.
type Fix struct {
	// Code is that of the change which leads.
	Code    fact.Code `json:"code"`
	Changes []Change  `json:"changes"`
	Summary string    `json:"summary"`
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
	// OpensObvious says that the summary names the one node that it opens, or adds that.
	OpensObvious bool `json:"-"`
}

// Change is one part of a fix.
type Change struct {
	Code fact.Code `json:"code"`
	// Subject is the taint, label, resource or claim that it is about, and Node the node.
	Subject string    `json:"subject,omitempty"`
	Node    string    `json:"node,omitempty"`
	Data    fact.Data `json:"data,omitempty"`
	// Manual is set if no command does it.
	Manual bool `json:"manual,omitempty"`
}

// Edit is YAML that replaces the fields of the same names at a path in an object. A field that is null is to be removed.
type Edit struct {
	Object string `json:"object"`
	Path   string `json:"path"`
	YAML   string `json:"yaml"`
}

// Options shape the fixes. The zero value is ready to use.
type Options struct {
	// KubectlFlags go into every command, so that it reaches the cluster that was read.
	KubectlFlags []string
	// AllNodes lifts the limit of [MaxListed].
	AllNodes bool
}

// MaxListed bounds the nodes that an answer lists.
const MaxListed = 100

// For returns the fixes for a pod, the best first. sought is false for one that needs no search, since it fits, will
// preempt or waits for a new node, or since it is not known whether it fits.
func For(d *diagnose.Diagnosis, opts Options) (fixes []Fix, sought bool) {
	var given []diagnose.Change
	switch code := d.Cause().Code; {
	case code == diagnose.SchedulingGated && d.Fits() && d.Owner.Source == "":
		return []Fix{Of(d, opts, ungate(d))}, false
	case code == diagnose.SchedulerMissing:
		given = append(given, useDefaultScheduler(d))
	case len(d.Feasible) > 0 || d.Preempts() || code == diagnose.NotJudged && d.View.Engine().Serves(d.Pod):
		return []Fix{}, false
	default:
		if recreate, mended := diagnose.StaleReplacement(d); mended {
			return []Fix{Of(d, opts, recreate)}, false
		}
		if diagnose.OutlookOf(d).Hopeful() {
			return []Fix{}, false
		}
	}
	return Search(d, opts, given...), true
}

// Search returns the cheapest fixes. Given changes are part of each.
func Search(d *diagnose.Diagnosis, opts Options, given ...diagnose.Change) []Fix {
	fixes := []Fix{}
	for _, changes := range search(d, given...) {
		fixes = append(fixes, Of(d, opts, changes...))
	}
	return fixes
}

func ungate(d *diagnose.Diagnosis) diagnose.Change {
	c := diagnose.Change{Code: "RemoveGates", Summary: "remove the gates by hand", Effects: []string{"That goes behind the back of whatever holds the pod."}}
	patch := kube.JSON([]operation{{Op: "remove", Path: "/spec/schedulingGates"}})
	for _, pod := range d.Replicas {
		c.Commands = append(c.Commands, kube.Kubectl(pod.Namespace, "patch", "pod", pod.Name, "--type=json", "-p", patch))
	}
	return c
}

func useDefaultScheduler(d *diagnose.Diagnosis) diagnose.Change {
	return diagnose.Change{
		Code: "UseDefaultScheduler", Summary: "use the default scheduler",
		Template: func(p *corev1.PodTemplateSpec) { p.Spec.SchedulerName = corev1.DefaultSchedulerName },
		Effects:  []string{fmt.Sprintf("If it needs what %s does, start that scheduler instead.", d.Pod.Spec.SchedulerName)},
	}
}

// Of writes some changes as a fix.
func Of(d *diagnose.Diagnosis, opts Options, changes ...diagnose.Change) Fix {
	fix := Fix{Summary: summaryOf(changes), Commands: []string{}}
	for _, c := range changes {
		fix.add(d, opts, c)
	}
	fix.Code = changes[slices.IndexFunc(changes, takesDoing)].Code
	if diagnose.EditsTemplate(changes) {
		template := diagnose.ChangedTemplate(d.Owner.Template.DeepCopy(), changes)
		commands, effects := opts.patchCommands(d.View, d.Owner, template, d.Replicas)
		fix.Commands, fix.Effects = append(fix.Commands, commands...), append(fix.Effects, effects...)
		fix.Edits = append(editsFor(d.Owner, template), fix.Edits...)
		fix.Manual = fix.Manual || len(commands) == 0
	}
	if len(fix.Edits) > 0 {
		fix.ManagedBy = d.Owner.ManagedBy
	}
	diagnose.Try(d, changes, 0, func(pod *corev1.Pod) {
		fix.Opens = diagnose.OpenNodes(d, pod)
		fix.Effects = append(fix.Effects, replicaEffect(d, changes)...)
	})
	fix.OpensObvious = len(fix.Opens) == 1 && slices.ContainsFunc(changes, func(c diagnose.Change) bool { return cmp.Or(c.Adds, c.Node) == fix.Opens[0] })
	if !opts.AllNodes && len(fix.Opens) > MaxListed {
		fix.Opens, fix.OpensOmitted = fix.Opens[:MaxListed], len(fix.Opens)-MaxListed
	}
	fix.Effects = slices.Compact(slices.Concat(fix.Effects, clusterEffects(d, changes)))
	return fix
}

func (fix *Fix) add(d *diagnose.Diagnosis, opts Options, c diagnose.Change) {
	fix.Changes = append(fix.Changes, Change{c.Code, c.Subject, c.Node, c.Data, c.Manual})
	fix.Manual, fix.Effects = fix.Manual || c.Manual, append(fix.Effects, c.Effects...)
	if c.Inspect != nil {
		fix.Effects = append(fix.Effects, "Start with: "+c.Inspect.Line(opts.KubectlFlags))
	}
	for _, command := range c.Commands {
		fix.Commands = append(fix.Commands, command.Line(opts.KubectlFlags))
	}
	for _, edit := range c.Edits {
		fix.Edits = append(fix.Edits, Edit{edit.Object.TypeAndName(), edit.Path, toYAML(edit.Fields)})
	}
	if p := c.Patch; p != nil {
		commands, _ := opts.patchCommands(d.View, p.Owner, p.Template, nil)
		fix.Commands, fix.Edits = append(fix.Commands, commands...), append(fix.Edits, editsFor(p.Owner, p.Template)...)
	}
}

func summaryOf(changes []diagnose.Change) string {
	var parts, qualifiers, outcomes []string
	for _, c := range changes {
		if c.Qualifies {
			qualifiers = append(qualifiers, c.Summary)
		}
	}
	for _, c := range changes {
		switch {
		case c.Adds != "" && len(qualifiers) > 0:
			parts = append(parts, c.Summary+", but with "+words.And(qualifiers))
		case !takesDoing(c):
			outcomes = append(outcomes, c.Summary)
		case !c.Qualifies && c.Summary != "":
			parts = append(parts, c.Summary)
		}
	}
	return strings.Join(append(parts, outcomes...), ", and ")
}
