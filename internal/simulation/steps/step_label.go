package steps

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// label is "label", or "annotate".
type label struct {
	Selection
	labelChanges
	overwrite, annotates bool
}

type labelChanges struct {
	set    map[string]string
	remove []string
}

func defineLabel(flags *pflag.FlagSet) builder { return (&label{}).define(flags, "label") }

func defineAnnotate(flags *pflag.FlagSet) builder {
	return (&label{annotates: true}).define(flags, "annotation")
}

func (l *label) define(flags *pflag.FlagSet, noun string) builder {
	l.addFlags(flags, true)
	flags.BoolVar(&l.overwrite, "overwrite", false, "replace the "+noun+"'s value")
	return func(args []string, scope Scope) (Action, error) {
		objects, changes, err := splitChanges(args, noun, "=")
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 && len(changes) == 0 {
			return nil, fmt.Errorf("at least one %s update is required", noun)
		}
		if l.labelChanges, err = parsePairs(changes, noun); err != nil {
			return nil, err
		}
		return l, l.parse(objects, scope)
	}
}

// parsePairs reads the changes to labels or annotations.
func parsePairs(specs []string, noun string) (labelChanges, error) {
	changes := labelChanges{set: map[string]string{}}
	for _, spec := range specs {
		key, value, sets := strings.Cut(spec, "=")
		if !sets {
			var removes bool
			if key, removes = strings.CutSuffix(spec, "-"); !removes {
				return changes, fmt.Errorf("unknown %s spec: %s", noun, spec)
			}
			changes.remove = append(changes.remove, key)
			continue
		}
		if faults := validation.IsValidLabelValue(value); len(faults) > 0 && noun == "label" {
			return changes, fmt.Errorf("invalid label value: %q: %s", spec, strings.Join(faults, ";"))
		}
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			return changes, fmt.Errorf("invalid %s key: %q: %s", noun, key, strings.Join(faults, ";"))
		}
		changes.set[key] = value
	}
	for _, key := range changes.remove {
		if _, set := changes.set[key]; set {
			return changes, fmt.Errorf("can not both modify and remove a %s in the same command", noun)
		}
	}
	return changes, nil
}

func (c labelChanges) appliedTo(have map[string]string) map[string]string {
	merged := labels.Merge(have, c.set)
	for _, key := range c.remove {
		delete(merged, key)
	}
	return merged
}

func (l *label) play(p *Player) error {
	objects, err := l.objects(p)
	if err != nil {
		return err
	}
	get, set := kube.Object.GetLabels, kube.Object.SetLabels
	if l.annotates {
		get, set = kube.Object.GetAnnotations, kube.Object.SetAnnotations
	}
	for _, obj := range objects {
		for _, key := range slices.Sorted(maps.Keys(l.set)) {
			if value, has := get(obj)[key]; has && value != l.set[key] && !l.overwrite {
				return fmt.Errorf("'%s' already has a value (%s), and --overwrite is false", key, value)
			}
		}
	}
	for _, key := range l.remove {
		if !l.annotates && !slices.ContainsFunc(objects, func(obj kube.Object) bool { return labels.Set(obj.GetLabels()).Has(key) }) {
			p.Notes.Warnings.Add("The label %q was not found, so nothing is removed.", key)
		}
	}
	for _, obj := range objects {
		obj = obj.DeepCopyObject().(kube.Object)
		set(obj, l.appliedTo(get(obj)))
		p.Update(obj)
	}
	if !l.annotates {
		warnIfManaged(p, "label", store.Only[*corev1.Node](slices.Values(objects)))
	}
	return nil
}
