// Package steps reads kubectl's commands, and Berth's own such as "fail nodes", and plays them on a simulated cluster as
// a shell would. What comes of them is for package harm to judge.
package steps

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Step is one thing that is done to the cluster.
type Step struct {
	// Args is the step in kubectl's words.
	Args   kube.Command
	Action Action
	// origin is its file and line, if it has one.
	origin, namespace string
}

// InNamespace is Args with the namespace that the step took from its surroundings.
func (s Step) InNamespace() kube.Command {
	if slices.Contains(s.Args, "-n") {
		return s.Args
	}
	return kube.Kubectl(s.namespace, s.Args...)
}

// Command writes the step, without "kubectl", so that a shell would read it back the same.
func (s Step) Command() string { return shellescape.QuoteCommand(s.Args) }

// Action is what a step does. Each kind has a file of its own, and a line in [Verbs].
type Action interface{ play(p *Player) error }

// Waits reports whether the step only lets time pass.
func (s Step) Waits() bool {
	_, waits := s.Action.(wait)
	return waits
}

// Watches reports whether the step changes nothing.
func (s Step) Watches() bool {
	_, isStatus := s.Action.(*rolloutStatus)
	return isStatus || s.Waits()
}

// usesAPI is false for what happens to machines, or by itself.
func (s Step) usesAPI() bool {
	switch s.Action.(type) {
	case wait, *fail, *recovery, byHand:
		return false
	}
	return true
}

func (s Step) failed(err error) error {
	if s.origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.origin, err)
}

// Scope is what a step takes from its surroundings.
type Scope struct {
	Namespace string
	// CustomKinds are those of the cluster's custom workloads.
	CustomKinds []kube.Kind
	NodeNames   kube.ShortNames
	// objects is the cluster before any step, if there is one.
	objects store.Reader
	// Manifests reads the files of -f, as they are written.
	Manifests func(paths []string, namespace string) (*inventory.Inventory, error)
}

// ScopeOf returns the scope of a cluster, which has yet to be given a way to read manifests.
func ScopeOf(inv *inventory.Inventory, view store.Reader, namespace string) Scope {
	scope := Scope{Namespace: namespace, NodeNames: kube.ShortNamesOf(inv.Nodes), objects: view}
	for _, obj := range inv.Others {
		if kind := kube.KindOf(obj); !slices.Contains(scope.CustomKinds, kind) && workload.AsDeployment(obj) != nil {
			scope.CustomKinds = append(scope.CustomKinds, kind)
		}
	}
	return scope
}

// Verb is a kind of step.
type Verb struct {
	// Usage begins with its name.
	Usage, Short, Example string
	// define adds its flags, and returns what makes the action once they are parsed.
	define func(flags *pflag.FlagSet) builder
}

type builder func(args []string, scope Scope) (Action, error)

// Verbs lists every kind of step.
var Verbs = []Verb{
	{"taint nodes (NAME... | -l SELECTOR | --all) KEY[=VALUE]:EFFECT[-]...", "Add, change or remove taints", "taint nodes -l pool=spot spot=true:NoExecute", defineTaint},
	{"label TYPE (NAME... | -l SELECTOR | --all) KEY=VALUE... KEY-...", "Add, change or remove labels", "label node worker-1 pool=gpu --overwrite", defineLabel},
	{"annotate TYPE (NAME... | -l SELECTOR | --all) KEY=VALUE... KEY-...", "Add, change or remove annotations", "annotate pod web-x7k2p controller.kubernetes.io/pod-deletion-cost=-1", defineAnnotate},
	{"cordon (NODE... | -l SELECTOR)", "Keep new pods off nodes", "cordon worker-1", defineCordon(true)},
	{"uncordon (NODE... | -l SELECTOR)", "Let new pods onto nodes again", "uncordon worker-1", defineCordon(false)},
	{"drain (NODE... | -l SELECTOR)", "Cordon nodes and evict their pods, within the budgets", "drain worker-1 --ignore-daemonsets", defineDrain},
	{"apply -f FILE", "Create or update objects", "apply -f api.yaml", defineApply},
	{"patch TYPE NAME -p PATCH", "Change an object", `patch deploy api -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"spot"}}}}}'`, definePatch},
	{"delete (TYPE (NAME... | -l SELECTOR | --all) | -f FILE)", "Delete objects", "delete node worker-1", defineDelete},
	{"scale (TYPE/NAME... --replicas=N | hpa [NAME...] --to max|min)", "Change the number of replicas, or take them to their autoscalers' bounds", "scale deploy/api --replicas=20", defineScale},
	{"set (image | resources) TYPE/NAME [CONTAINER=IMAGE...]", "Change the images or the resources of a workload's containers", "set resources deploy/api --requests=cpu=2", defineSet},
	{"rollout (restart | status | undo | pause | resume) TYPE/NAME...", "Replace a workload's pods, or steer or wait for its rollout", "rollout restart deploy/api", defineRollout},
	{"fail nodes (NAME... | -l SELECTOR | --all | --each node|zone|LABEL)", "Let nodes go silent, report a condition, or be interrupted", "fail nodes -l topology.kubernetes.io/zone=zone-b", defineFail},
	{"recover nodes (NAME... | -l SELECTOR | --all)", "Make nodes healthy again", "recover nodes worker-1", defineRecover},
	{"add nodes (--like NODE | --instance-type TYPE)...", "Add nodes like one that is there, or of an instance type", "add nodes --like worker-1 --count 2 --zone zone-b", defineAdd},
	{"replace nodes (NAME... | -l SELECTOR | --all)", "Plan an upgrade: its blockers, who is interrupted, and the fastest safe settings", "replace nodes --all --order general --max-surge 33% --drain-timeout 15m", defineReplace},
	{"grow nodes [-l SELECTOR] [--peak]", "Add the fewest nodes that let everything run", "grow nodes --peak", defineGrow},
	{"shrink nodes [-l SELECTOR] [--survive node|zone|LABEL]", "Remove the nodes that can go without harm", "shrink nodes --survive zone", defineShrink},
	{"wait [DURATION]", "Let time pass; with no duration, until nothing more happens", "wait 5m", defineWait},
}

// name is the step's first word.
func (v Verb) name() string {
	name, _, _ := strings.Cut(v.Usage, " ")
	return name
}

// Flags returns the verb's flags, and what makes a step of the arguments once the flags are parsed.
func (v Verb) Flags() (*pflag.FlagSet, func(args []string, scope Scope) (Step, error)) {
	flags := pflag.NewFlagSet(v.name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	build := v.define(flags)
	return flags, func(args []string, scope Scope) (Step, error) {
		args = withFullNodeNames(v.name(), args, flags, scope.NodeNames)
		spellOutWorkload(v.name(), args, flags, &scope)
		action, err := build(args, scope)
		if err != nil {
			return Step{}, err
		}
		return Step{Args: spell(slices.Concat([]string{v.name()}, args), flags), Action: action, namespace: scope.Namespace}, nil
	}
}

// spell puts the flags that were given back among the arguments.
func spell(args []string, flags *pflag.FlagSet) kube.Command {
	// Taints, labels and annotations read best after the flags that choose their objects.
	var changes []string
	if slices.Contains([]string{"taint", "label", "annotate"}, args[0]) {
		objects, rest, _ := splitChanges(args, "", "=:")
		args, changes = objects, rest
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			return
		}
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(pflag.SliceValue); is {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case flag.Value.Type() == "bool" && value == "true":
				args = append(args, "--"+flag.Name)
			case flag.Shorthand != "":
				args = append(args, "-"+flag.Shorthand, value)
			default:
				args = append(args, "--"+flag.Name+"="+value)
			}
		}
	})
	return append(args, changes...)
}

// Apply returns the step "apply -f" for these files.
func Apply(files []string, scope Scope) (Step, error) {
	args := []string{"apply"}
	for _, file := range files {
		args = append(args, "-f", file)
	}
	return Parse(args, scope)
}

// UnknownStep is the error for a word that begins no step.
func UnknownStep(name string) error {
	if name == "kubectl" {
		return errors.New(`leave out "kubectl": "berth plan" stands in its place`)
	}
	var names []string
	for _, verb := range Verbs {
		names = append(names, verb.name())
	}
	return fmt.Errorf("unknown step %q: the steps are %s", name, words.And(names))
}
