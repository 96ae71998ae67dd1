package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation"
)

type fail struct {
	selection
	failure simulation.Failure
}

func defineFail(flags *pflag.FlagSet) builder {
	f := &fail{}
	f.addFlags(flags, true)
	condition := flags.String("condition", string(simulation.Silent), "how they fail: "+words.Or(simulation.Failures))
	each := flags.String("each", "", "try each `node`, zone or value of a label in turn, and rank the harm")
	return func(args []string, _ Scope) (action, error) {
		// "NotReady" and "MemoryPressure", as kubectl shows them, will do too.
		at := slices.IndexFunc(simulation.Failures, func(failure simulation.Failure) bool {
			return strings.EqualFold(strings.ReplaceAll(string(failure), "-", ""), strings.ReplaceAll(*condition, "-", ""))
		})
		if at < 0 {
			return nil, fmt.Errorf("unknown --condition %q: choose %s", *condition, words.Or(simulation.Failures))
		}
		f.failure = simulation.Failures[at]
		if *each == "" {
			return f, f.parseNodes(args)
		}
		f.all = f.all || f.selector == "" && len(args) == 1 && !strings.Contains(args[0], "/")
		return &sweep{f, *each}, f.parseNodes(args)
	}
}

func (f *fail) play(r *run) error {
	nodes, err := f.nodes(r)
	r.fail(nodes, f.failure)
	return err
}

func (r *run) fail(nodes []*corev1.Node, failure simulation.Failure) {
	for _, node := range nodes {
		r.Fail(node, failure)
	}
	r.noteFailure(failure)
}

func (r *run) noteFailure(failure simulation.Failure) {
	switch failure {
	case simulation.Silent:
		r.assumed.silence = true
	case simulation.NotReady, simulation.NetworkUnavailable:
		r.warn("Pods on a node that reports %s are counted as ready for as long as Kubernetes does, though they may not be serving.", failure)
	default:
		r.warn("A kubelet under pressure also evicts pods itself, by what they really use. That is not modelled.")
	}
}

type recovery struct{ selection }

func defineRecover(flags *pflag.FlagSet) builder {
	rec := &recovery{}
	rec.addFlags(flags, true)
	return func(args []string, _ Scope) (action, error) { return rec, rec.parseNodes(args) }
}

func (rec *recovery) play(r *run) error {
	nodes, err := rec.nodes(r)
	for _, node := range nodes {
		r.Recover(node)
	}
	return err
}
