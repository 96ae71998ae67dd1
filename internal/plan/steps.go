package plan

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/inventory"
	"github.com/berth/berth/internal/words"
)

// Step is one thing that is done to the cluster.
type Step struct {
	// Command is the step in kubectl's words, without "kubectl".
	Command string
	// origin is its file and line, if it has one.
	origin string
	action action
}

type action interface{ play(r *run) error }

func changesSomething(step Step) bool {
	_, idle := step.action.(wait)
	return !idle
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
	// Manifests reads the files of -f, as they are written.
	Manifests func(paths []string, namespace string) (*inventory.Inventory, error)
}

// Verb is a kind of step.
type Verb struct {
	// Usage begins with its name.
	Usage, Short, Example string
	// define adds its flags, and returns what makes the action once they are parsed.
	define func(flags *pflag.FlagSet) builder
}

type builder func(args []string, scope Scope) (action, error)

// Verbs lists every kind of step.
var Verbs = []Verb{
	{"taint nodes (NAME... | -l SELECTOR | --all) KEY[=VALUE]:EFFECT[-]...", "Add, change or remove taints", "taint nodes -l pool=spot spot=true:NoExecute", defineTaint},
	{"label TYPE (NAME... | -l SELECTOR | --all) KEY=VALUE... KEY-...", "Add, change or remove labels", "label node worker-1 pool=gpu --overwrite", defineLabel},
	{"cordon (NODE... | -l SELECTOR)", "Keep new pods off nodes", "cordon worker-1", defineCordon(true)},
	{"uncordon (NODE... | -l SELECTOR)", "Let new pods onto nodes again", "uncordon worker-1", defineCordon(false)},
	{"drain (NODE... | -l SELECTOR)", "Cordon nodes and evict their pods, within the budgets", "drain worker-1 --ignore-daemonsets", defineDrain},
	{"apply -f FILE", "Create or update objects", "apply -f api.yaml", defineApply},
	{"patch TYPE NAME -p PATCH", "Change an object", `patch deploy api -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"spot"}}}}}'`, definePatch},
	{"delete (TYPE (NAME... | -l SELECTOR | --all) | -f FILE)", "Delete objects", "delete node worker-1", defineDelete},
	{"scale TYPE/NAME... --replicas=N", "Change the number of replicas", "scale deploy/api --replicas=20", defineScale},
	{"rollout (restart | status) TYPE/NAME...", "Replace a workload's pods, or wait for its rollout", "rollout restart deploy/api", defineRollout},
	{"fail nodes (NAME... | -l SELECTOR | --all | --each node|zone|LABEL)", "Let nodes go silent, or report a condition", "fail nodes -l topology.kubernetes.io/zone=zone-a", defineFail},
	{"recover nodes (NAME... | -l SELECTOR | --all)", "Make nodes healthy again", "recover nodes worker-1", defineRecover},
	{"add nodes --like NODE", "Add nodes like one that is there", "add nodes --like worker-1 --count 2 --zone zone-b", defineAdd},
	{"replace nodes (NAME... | -l SELECTOR | --all)", "Drain and replace nodes, as a pool upgrade does", "replace nodes -l pool=general --max-surge 1 --max-unavailable 0", defineReplace},
	{"wait [DURATION]", "Let time pass; with no duration, until nothing more happens", "wait 5m", defineWait},
}

// Name is the step's first word.
func (v Verb) Name() string {
	name, _, _ := strings.Cut(v.Usage, " ")
	return name
}

// Flags returns the verb's flags, and what makes a step of the arguments once the flags are parsed.
func (v Verb) Flags() (*pflag.FlagSet, func(args []string, scope Scope) (Step, error)) {
	flags := pflag.NewFlagSet(v.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	build := v.define(flags)
	return flags, func(args []string, scope Scope) (Step, error) {
		action, err := build(args, scope)
		if err != nil {
			return Step{}, err
		}
		return Step{Command: spell(slices.Concat([]string{v.Name()}, args), flags), action: action}, nil
	}
}

// spell writes a step so that a shell would read it back the same.
func spell(args []string, flags *pflag.FlagSet) string {
	// Taints and labels read best after the flags that choose their objects.
	var changes []string
	if args[0] == "taint" || args[0] == "label" {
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
	return shellescape.QuoteCommand(append(args, changes...))
}

// ParseSteps reads a runbook: a step a line, with or without "kubectl" or "berth plan" before it.
func ParseSteps(text, file string, scope Scope) ([]Step, error) {
	var steps []Step
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		origin, line := fmt.Sprintf("%s:%d", file, i+1), strings.TrimSpace(lines[i])
		for strings.HasSuffix(line, `\`) && !strings.HasPrefix(line, "#") && i+1 < len(lines) {
			i++
			line = strings.TrimSuffix(line, `\`) + " " + strings.TrimSpace(lines[i])
		}
		if line = withoutComment(line); line == "" {
			continue
		}
		step, err := parseStep(line, scope)
		if step.origin = origin; err != nil {
			return nil, step.failed(err)
		}
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s has no steps", file)
	}
	return steps, nil
}

// withoutComment cuts a line at the first # that begins a word outside quotes.
func withoutComment(line string) string {
	for i, c := range line {
		if c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			if _, err := shellquote.Split(line[:i]); err == nil {
				return strings.TrimSpace(line[:i])
			}
		}
	}
	return line
}

func parseStep(line string, scope Scope) (Step, error) {
	args, err := shellquote.Split(line)
	if err != nil {
		return Step{}, errors.New(strings.ToLower(err.Error()))
	}
	if at := slices.IndexFunc(args, func(arg string) bool { return slices.Contains([]string{"&&", "||", "|", ";", "&", ">"}, arg) }); at >= 0 {
		return Step{}, fmt.Errorf("%q is for a shell: write one step a line", args[at])
	}
	for _, prefix := range [...]string{"$", "kubectl", "berth", "plan"} {
		if len(args) > 0 && args[0] == prefix {
			args = args[1:]
		}
	}
	// kubectl takes the namespace before the verb, too.
	at := 0
	for at < len(args) && strings.HasPrefix(args[at], "-") {
		if args[at] == "-n" || args[at] == "--namespace" {
			at++
		}
		at++
	}
	if at >= len(args) {
		return Step{}, UnknownStep("")
	}
	name := args[at]
	if name == "sleep" {
		name = "wait"
	}
	known := slices.IndexFunc(Verbs, func(v Verb) bool { return v.Name() == name })
	if known < 0 {
		return Step{}, UnknownStep(name)
	}
	flags, build := Verbs[known].Flags()
	flags.StringVarP(&scope.Namespace, "namespace", "n", scope.Namespace, "")
	if err := flags.Parse(slices.Delete(args, at, at+1)); err != nil {
		return Step{}, err
	}
	return build(flags.Args(), scope)
}

// Apply returns the step "apply -f" for these files.
func Apply(files []string, scope Scope) (Step, error) {
	args := []string{"apply"}
	for _, file := range files {
		args = append(args, "-f", file)
	}
	return parseStep(shellescape.QuoteCommand(args), scope)
}

// UnknownStep is the error for a word that begins no step.
func UnknownStep(name string) error {
	var names []string
	for _, verb := range Verbs {
		names = append(names, verb.Name())
	}
	return fmt.Errorf("unknown step %q: the steps are %s", name, words.And(names))
}
