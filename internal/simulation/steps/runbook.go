package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/berth/berth/internal/base/kube"
)

// ParseRunbook reads a runbook: a step a line, with or without "kubectl" or "berth plan" before it.
func ParseRunbook(text, file string, scope Scope) ([]Step, error) {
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
		step, err := parseLine(line, scope)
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

func parseLine(line string, scope Scope) (Step, error) {
	args, err := shellquote.Split(line)
	if err != nil {
		return Step{}, errors.New(strings.ToLower(err.Error()))
	}
	if last := len(args) - 1; last > 0 && args[last] == "&&" { // which is how steps follow each other anyway
		args = args[:last]
	}
	if at := slices.IndexFunc(args, func(arg string) bool { return slices.Contains([]string{"&&", "||", "|", ";", "&", ">"}, arg) }); at >= 0 {
		return Step{}, fmt.Errorf("%q is for a shell: write one step a line", args[at])
	}
	for _, prefix := range [...]string{"$", "kubectl", "berth", "plan"} {
		if len(args) > 0 && args[0] == prefix {
			args = args[1:]
		}
	}
	return Parse(args, scope)
}

// Parse reads one step.
func Parse(args kube.Command, scope Scope) (Step, error) {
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
	verbs := append(slices.Clip(Verbs), createJob)
	known := slices.IndexFunc(verbs, func(v Verb) bool { return v.name() == name })
	if known < 0 {
		return Step{}, UnknownStep(name)
	}
	flags, build := verbs[known].Flags()
	flags.StringVarP(&scope.Namespace, "namespace", "n", scope.Namespace, "")
	if err := flags.Parse(slices.Concat(args[:at], args[at+1:])); err != nil {
		return Step{}, err
	}
	return build(flags.Args(), scope)
}
