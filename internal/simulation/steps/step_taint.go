package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Taint is "taint".
type Taint struct {
	Selection
	Add, remove []corev1.Taint
	overwrite   bool
}

func defineTaint(flags *pflag.FlagSet) builder {
	t := &Taint{}
	t.addFlags(flags, true)
	flags.BoolVar(&t.overwrite, "overwrite", false, "replace a taint of the same key and effect")
	return func(args []string, _ Scope) (Action, error) {
		objects, changes, err := splitChanges(args, "taint", "=:")
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 && len(changes) == 0 {
			return nil, errors.New("at least one taint update is required")
		}
		if err := t.parseChanges(changes); err != nil {
			return nil, err
		}
		return t, t.parseNodes(objects)
	}
}

// splitChanges tells the names of objects from the changes that follow them.
func splitChanges(args []string, what, marks string) (objects, changes []string, err error) {
	for _, arg := range args {
		switch isChange := strings.ContainsAny(arg, marks) || strings.HasSuffix(arg, "-"); {
		case isChange:
			changes = append(changes, arg)
		case len(changes) > 0:
			return nil, nil, fmt.Errorf("all resources must be specified before %s changes: %s", what, arg)
		default:
			objects = append(objects, arg)
		}
	}
	return objects, changes, nil
}

func (t *Taint) parseChanges(specs []string) error {
	for _, spec := range specs {
		text, removes := strings.CutSuffix(spec, "-")
		parsed, err := parseTaint(text)
		switch {
		case err != nil:
			return err
		case removes:
			t.remove = append(t.remove, corev1.Taint{Key: parsed.Key, Effect: parsed.Effect})
		case parsed.Effect == "":
			return fmt.Errorf("invalid taint spec: %s", spec)
		case slices.ContainsFunc(t.Add, covers(parsed)):
			return fmt.Errorf("duplicated taints with the same key and effect: %s", parsed.ToString())
		default:
			t.Add = append(t.Add, parsed)
		}
	}
	for _, removed := range t.remove {
		if slices.ContainsFunc(t.Add, covers(removed)) {
			return fmt.Errorf("can not both modify and remove the following taint(s) in the same command: %s", removed.ToString())
		}
	}
	return nil
}

// parseTaint reads KEY, KEY:EFFECT or KEY=VALUE:EFFECT.
func parseTaint(text string) (corev1.Taint, error) {
	pair, effect, hasEffect := strings.Cut(text, ":")
	parsed := corev1.Taint{Key: pair, Effect: corev1.TaintEffect(effect)}
	if hasEffect {
		parsed.Key, parsed.Value, _ = strings.Cut(pair, "=")
		if strings.Contains(effect, ":") || strings.Contains(parsed.Value, "=") {
			return parsed, fmt.Errorf("invalid taint spec: %s", text)
		}
		if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, parsed.Effect) {
			return parsed, fmt.Errorf("invalid taint effect: %s, unsupported taint effect", effect)
		}
	} else if strings.Contains(text, "=") {
		return parsed, fmt.Errorf("invalid taint spec: %s, a taint with a value needs an effect, as in %s:NoSchedule", text, text)
	}
	if faults := slices.Concat(validation.IsValidLabelValue(parsed.Value), validation.IsQualifiedName(parsed.Key)); len(faults) > 0 {
		return parsed, fmt.Errorf("invalid taint spec: %s, %s", text, strings.Join(faults, "; "))
	}
	return parsed, nil
}

// covers matches by key and effect, where no effect stands for all. The value plays no part.
func covers(pattern corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool {
		return t.Key == pattern.Key && (pattern.Effect == "" || t.Effect == pattern.Effect)
	}
}

func (t *Taint) play(p *Player) error {
	nodes, err := t.Nodes(p)
	if err != nil {
		return err
	}
	// kubectl goes on to the other nodes when one refuses.
	var refusals []error
	var changed []*corev1.Node
	for _, node := range nodes {
		if taints, err := t.applyTo(node); err != nil {
			refusals = append(refusals, err)
		} else {
			node = new(*node)
			node.Spec.Taints = taints
			p.Update(node)
			changed = append(changed, node)
		}
	}
	if len(changed) == 0 {
		return refusals[0]
	}
	if len(refusals) > 0 {
		p.Notes.Warnings.Add("kubectl taint would change %s and fail on %d: %v.", words.Count(len(changed), "node"), len(refusals), refusals[0])
	}
	for _, changedTaint := range slices.Concat(t.Add, t.remove) {
		if controllers.ConditionTaint(changedTaint) {
			p.Notes.Warnings.Add("Kubernetes keeps the taint %s in step with the node's state, and undoes this change; `fail nodes`, `recover nodes` and `cordon` change that state.", changedTaint.Key)
		} else {
			warnIfManaged(p, "taint", changed)
		}
	}
	return nil
}

func (t *Taint) applyTo(node *corev1.Node) ([]corev1.Taint, error) {
	taints := slices.Clone(node.Spec.Taints)
	for _, removed := range t.remove {
		if !slices.ContainsFunc(taints, covers(removed)) {
			return nil, fmt.Errorf("taint %q not found", removed.ToString())
		}
		taints = slices.DeleteFunc(taints, covers(removed))
	}
	for _, added := range t.Add {
		if !t.overwrite && slices.ContainsFunc(taints, covers(added)) {
			return nil, fmt.Errorf("node %s already has %s taint(s) with same effect(s) and --overwrite is false", node.Name, added.Key)
		}
		taints = slices.DeleteFunc(taints, covers(added))
	}
	return slices.Concat(t.Add, taints), nil
}

func warnIfManaged(p *Player, what string, nodes []*corev1.Node) {
	var pools []string
	for _, node := range nodes {
		if pool := cluster.PoolOf(node); pool.Managed {
			pools = append(pools, words.Label(pool.Label, pool.Name))
		}
	}
	if len(pools) > 0 {
		p.Notes.Warnings.Add("A %s that is changed by hand on a managed pool (%s) is lost when its nodes are replaced, and new nodes do not get it: change the pool's own configuration.",
			what, words.Some(words.Unique(pools), 3))
	}
}
