package steps

import (
	"errors"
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

type label struct {
	Selection
	labelChanges
	overwrite bool
}

type labelChanges struct {
	set    map[string]string
	remove []string
}

func defineLabel(flags *pflag.FlagSet) builder {
	l := &label{}
	l.addFlags(flags, true)
	flags.BoolVar(&l.overwrite, "overwrite", false, "replace a label's value")
	return func(args []string, scope Scope) (Action, error) {
		objects, changes, err := splitChanges(args, "label", "=")
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 && len(changes) == 0 {
			return nil, errors.New("at least one label update is required")
		}
		if l.labelChanges, err = parseLabels(changes); err != nil {
			return nil, err
		}
		return l, l.parse(objects, scope.Namespace)
	}
}

func parseLabels(specs []string) (labelChanges, error) {
	changes := labelChanges{set: map[string]string{}}
	for _, spec := range specs {
		key, value, sets := strings.Cut(spec, "=")
		if !sets {
			var removes bool
			if key, removes = strings.CutSuffix(spec, "-"); !removes {
				return changes, fmt.Errorf("unknown label spec: %s", spec)
			}
			changes.remove = append(changes.remove, key)
			continue
		}
		if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
			return changes, fmt.Errorf("invalid label value: %q: %s", spec, strings.Join(faults, ";"))
		}
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			return changes, fmt.Errorf("invalid label key: %q: %s", key, strings.Join(faults, ";"))
		}
		changes.set[key] = value
	}
	for _, key := range changes.remove {
		if _, set := changes.set[key]; set {
			return changes, errors.New("can not both modify and remove a label in the same command")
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
	for _, obj := range objects {
		for _, key := range slices.Sorted(maps.Keys(l.set)) {
			if value, has := obj.GetLabels()[key]; has && value != l.set[key] && !l.overwrite {
				return fmt.Errorf("'%s' already has a value (%s), and --overwrite is false", key, value)
			}
		}
	}
	for _, key := range l.remove {
		if !slices.ContainsFunc(objects, func(obj kube.Object) bool { return labels.Set(obj.GetLabels()).Has(key) }) {
			p.Notes.Warnings.Add("The label %q was not found, so nothing is removed.", key)
		}
	}
	for _, obj := range objects {
		obj = obj.DeepCopyObject().(kube.Object)
		obj.SetLabels(l.appliedTo(obj.GetLabels()))
		p.Update(obj)
	}
	warnIfManaged(p, "label", store.Only[*corev1.Node](slices.Values(objects)))
	return nil
}
