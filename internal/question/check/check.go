// Package check finds mistakes in how pods are placed: in manifests alone, against a cluster's nodes, and in the cluster itself.
//
// Noise kills a linter. A finding of severity error will surely be refused or not run, and an idiom that is right is no finding.
package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// IgnoreAnnotation on an object lists, with commas, the rules that are not to fire on it.
const IgnoreAnnotation = "berth/ignore"

// Severity says how sure the harm is.
type Severity string

// The severities, the gravest first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Severities lists them, the gravest first.
var Severities = []Severity{Error, Warning, Note}

// AtLeast reports whether s is as grave as other, or graver.
func (s Severity) AtLeast(other Severity) bool {
	return slices.Index(Severities, s) <= slices.Index(Severities, other)
}

// Finding is one mistake.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// File is the chart's template for the output of helm template. Line then counts in that output, which RenderedIn names.
	File       string `json:"file"`
	Line       int    `json:"line"`
	RenderedIn string `json:"renderedIn,omitempty"`
	Object     string `json:"object"`
	// Field is the path in the object, if the finding has one.
	Field string    `json:"field,omitempty"`
	Data  fact.Data `json:"data,omitempty"`
	// Message says what will happen, and Fix the change that mends it.
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Result is all that one check found. Its JSON form is the one that scripts rely on.
type Result struct {
	Read struct {
		Workloads int `json:"workloads"`
		Nodes     int `json:"nodes"`
	} `json:"read"`
	// Checked leaves out of the workloads that were read those that another one owns.
	Checked  int       `json:"checked"`
	Findings []Finding `json:"findings"`
	// Silenced counts the findings that an annotation or the baseline has left out.
	Silenced int `json:"silenced"`
	// Pools and Reach are set when the cluster itself is checked.
	Pools []string `json:"pools,omitempty"`
	Reach []Reach  `json:"reach,omitempty"`
	// Upgrade is set when a later release than the cluster's is asked for.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Change is set when there is a base.
	Change   *Change       `json:"change,omitempty"`
	Warnings []string      `json:"warnings"`
	Caveats  []fact.Caveat `json:"caveats"`
}

// Input is what to check. One of the two inventories may be nil.
type Input struct {
	// Manifests are as written; the check gives them their defaults in place. Without them, the cluster itself is checked.
	Manifests, Cluster *inventory.Inventory
	// Base is the manifests before a change, if only that is to be checked. Namespace is that of objects which name none.
	Base      *inventory.Inventory
	Namespace string
	// Settings need no admission: the check infers that, but for the plugins that are chosen.
	Settings cluster.Settings
	Plugins  map[admission.Plugin]bool
	Disabled []string
	// Baseline has findings that are known already.
	Baseline []Finding
}

type checker struct {
	Input
	result *Result
	// examined is the manifests, or else the cluster.
	examined       *inventory.Inventory
	objects        *store.Store
	notes          fact.Notes
	remarks        []inventory.Remark
	subjects       []*subject
	invalid        map[kube.Object]bool
	release        kube.Release
	releaseCaveats []fact.Caveat
	// The rest is set only if there are nodes.
	view   *cluster.View
	engine *engine.Engine
	fleet  *fleet
	// nearlyTolerated has the taints that a toleration was meant for, which are thus not forgotten.
	nearlyTolerated map[string]bool
}

// Check runs every rule that the input allows.
func Check(ctx context.Context, in Input) (*Result, error) {
	if in.Manifests != nil {
		in.Manifests = in.Manifests.Without(isTestHook)
	}
	check := run
	if in.Base != nil {
		in.Base, check = in.Base.Without(isTestHook), checkChange
	}
	c, err := check(ctx, in)
	if err != nil {
		return nil, err
	}
	c.finish()
	return c.result, nil
}

func run(ctx context.Context, in Input) (*checker, error) {
	c := &checker{Input: in, result: &Result{Findings: []Finding{}, Warnings: []string{}}, examined: cmp.Or(in.Manifests, in.Cluster)}
	c.release, c.releaseCaveats = cluster.ReleaseOf(cmp.Or(in.Cluster, &inventory.Inventory{}), in.Settings.Release)
	if in.Manifests != nil {
		c.invalid = map[kube.Object]bool{}
		checkWritten(c)
	}
	if c.view = viewOf(in); c.view != nil && in.Manifests == nil {
		c.objects = c.view.Store
	} else {
		c.objects = store.New(c.examined.All())
	}
	c.subjects = findSubjects(c)
	c.result.Checked = len(c.subjects)
	if c.view != nil {
		prepareNodes(c)
	}
	for i, s := range c.subjects {
		if err := progress.Report(ctx, "workloads checked", i, len(c.subjects)); err != nil {
			return nil, err
		}
		checkTolerations(c, s)
		checkAffinity(c, s)
		checkResources(c, s)
		checkRollingUpdate(c, s)
		if c.fleet != nil && !s.refused {
			checkAgainstNodes(c, s)
			checkFit(c, s)
		}
	}
	checkBudgets(c)
	if in.Manifests != nil {
		checkHostPorts(c)
	}
	if c.fleet != nil && in.Manifests == nil {
		checkCluster(c)
	}
	if c.fleet != nil {
		checkDevices(c)
	}
	if c.fleet != nil && in.Cluster != nil && in.Settings.Release.Minor != 0 {
		checkUpgrade(c)
	}
	return c, nil
}

// report adds a finding at a field of an object, unless it is silenced. It returns the finding's data, to be filled in.
func (c *checker) report(r *Rule, obj kube.Object, field, message, fix string) fact.Data {
	return c.reportAs(r.Severity, r, obj, field, message, fix)
}

func (c *checker) reportAs(severity Severity, r *Rule, obj kube.Object, field, message, fix string) fact.Data {
	data := fact.Data{}
	if slices.Contains(c.Disabled, r.Name) {
		return data
	}
	if slices.Contains(ignored(obj), r.Name) {
		c.result.Silenced++
		return data
	}
	origin := c.examined.FieldOrigin(obj, field)
	f := Finding{Rule: r.Name, Severity: severity, File: origin.File, Line: origin.Line, Object: kube.KeyOf(obj).Describe(), Field: field, Data: data, Message: message, Fix: fix}
	if origin.Template != "" {
		f.File, f.RenderedIn = origin.Template, origin.File
	}
	c.result.Findings = append(c.result.Findings, f)
	return data
}

// ignored also reads a workload's template, as most charts let only the pod's annotations be set.
func ignored(obj kube.Object) []string {
	list := obj.GetAnnotations()[IgnoreAnnotation]
	if w, isWorkload := workload.Of(obj); isWorkload {
		list += "," + w.Template.Annotations[IgnoreAnnotation]
	}
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

func (c *checker) finish() {
	for obj := range c.examined.All() {
		if _, isWorkload := workload.Of(obj); isWorkload {
			c.result.Read.Workloads++
		}
		for _, name := range ignored(obj) {
			if RuleNamed(name) == nil {
				object, gist := kube.KeyOf(obj).Describe(), IgnoreAnnotation+" names no rule: "+name+"."
				c.remarks = append(c.remarks, inventory.Remark{Warning: object + ": " + gist, Gist: gist, Where: object})
			}
		}
	}
	c.result.Read.Workloads += len(c.examined.Pods)
	for _, inv := range [...]*inventory.Inventory{c.Cluster, c.Manifests} {
		if inv != nil {
			c.result.Warnings = append(c.result.Warnings, inv.Warnings...)
		}
	}
	if c.Manifests != nil {
		c.result.Warnings = append(c.result.Warnings, c.Manifests.UnjudgedKinds()...)
	}
	if c.view != nil && c.Manifests != nil {
		c.result.Warnings = append(c.result.Warnings, c.view.Admission.Warnings()...)
	} else if c.view == nil && c.Cluster != nil {
		c.notes.Warnings.Add("No node was read, so nothing is checked against nodes.")
	}
	c.result.Warnings, c.result.Caveats = append(c.result.Warnings, append(inventory.Fold(c.remarks), c.notes.Warnings...)...), c.notes.Caveats()
	for _, caveat := range c.releaseCaveats {
		c.result.Warnings, c.result.Caveats = append(c.result.Warnings, caveat.Message), append(c.result.Caveats, caveat)
	}

	// A baseline goes by rule and object, so that it outlives a chart's shifting lines. One more of a kind is new.
	known := map[[2]string]int{}
	for _, f := range c.Baseline {
		known[[2]string{f.Rule, f.Object}]++
	}
	c.result.Findings = slices.DeleteFunc(c.result.Findings, func(f Finding) bool {
		key := [2]string{f.Rule, f.Object}
		if known[key]--; known[key] >= 0 {
			c.result.Silenced++
		}
		return known[key] >= 0
	})
	slices.SortStableFunc(c.result.Findings, func(a, b Finding) int {
		if c.Manifests == nil { // nobody works through a dump line by line
			return cmp.Or(cmp.Compare(slices.Index(Severities, a.Severity), slices.Index(Severities, b.Severity)), cmp.Compare(a.Object, b.Object))
		}
		return cmp.Or(cmp.Compare(cmp.Or(a.RenderedIn, a.File), cmp.Or(b.RenderedIn, b.File)), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Object, b.Object))
	})
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
