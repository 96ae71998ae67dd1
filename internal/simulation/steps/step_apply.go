package steps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/snapshot"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

type apply struct {
	manifests *inventory.Inventory
	namespace string
}

func addFileFlag(flags *pflag.FlagSet) *[]string {
	flags.BoolP("recursive", "R", true, "directories are always read with all below them")
	_ = flags.MarkHidden("recursive") // it was just defined
	return flags.StringSliceP("filename", "f", nil, "the manifests: a `file`, a directory or - (repeatable)")
}

func defineApply(flags *pflag.FlagSet) builder {
	files := addFileFlag(flags)
	return func(args []string, scope Scope) (Action, error) {
		if len(*files) == 0 || len(args) > 0 {
			return nil, errors.New("write: apply -f FILE")
		}
		manifests, err := scope.Manifests(*files, scope.Namespace)
		return &apply{manifests, scope.Namespace}, err
	}
}

func (a *apply) play(p *Player) error {
	p.Notes.Warnings = append(p.Notes.Warnings, a.manifests.AllWarnings()...)
	var inert []string
	for written := range a.manifests.All() {
		if kind := kube.KindOf(written); isInert(written) {
			if kind.Custom() && !a.doubtEffect(p, written.(*unstructured.Unstructured)) && !slices.Contains(inert, kind.Name()) {
				inert = append(inert, kind.Name())
			}
		} else if err := a.applyOne(p, written); err != nil {
			return fmt.Errorf("%s: %w", a.manifests.Origin(written), err)
		}
	}
	if len(inert) > 0 {
		p.Notes.Caveat(fact.CustomResource, "", "Objects of the kinds %s were applied to no effect: what their controllers would do is not modelled.", words.Some(inert, 5))
	}
	return nil
}

// isInert is true of an object that nothing in the simulation acts on.
func isInert(obj kube.Object) bool {
	custom, is := obj.(*unstructured.Unstructured)
	return is && workload.AsDeployment(custom) == nil && !slices.Contains(autoscaling.Kinds, kube.KindOf(obj))
}

// doubtEffect reports whether a custom resource has pods, or will have, so that the verdict hangs on its operator.
func (a *apply) doubtEffect(p *Player, custom *unstructured.Unstructured) bool {
	key := kube.KeyOf(custom)
	key.Namespace = cmp.Or(key.Namespace, a.namespace)
	if !workload.MakesPods(custom) && len(workload.PodsBelow(p, key)) == 0 {
		return false
	}
	doubt := OperatorDoubt(key, "The operator of %s may add, change or remove pods for the manifest.")
	doubt.Better = false
	p.doubt(custom, doubt)
	return true
}

func (a *apply) applyOne(p *Player, written kube.Object) error {
	obj, text := written.DeepCopyObject().(kube.Object), a.manifests.Written(written)
	if slices.Contains(autoscaling.Kinds, kube.KindOf(obj)) {
		autoscaling.Default(obj.(*unstructured.Unstructured), a.namespace)
	}
	key := kube.KeyOf(obj)
	old := p.Get(key)
	if old == nil {
		if err := cmp.Or(CheckSize(obj), autoscaling.Validate(obj)); err != nil {
			return err
		}
		if namespace := (kube.Key{Kind: kube.Namespace, Name: key.Namespace}); key.Namespace != "" && p.Get(namespace) == nil && p.Get(kube.Key{Kind: kube.Namespace, Name: "kube-system"}) != nil {
			p.Notes.Warnings.Add("The namespace %s does not exist, so kubectl would fail. It is played as if it had been created.", key.Namespace)
		}
		if key.Kind == kube.DeviceTaintRule && !p.Release.HeedsDeviceTaintRules() {
			return fmt.Errorf("DeviceTaintRules are off in Kubernetes %s. If the cluster has them on, add --feature-gates DRADeviceTaints=true,DRADeviceTaintRules=true", p.Release)
		}
		if slices.ContainsFunc(workload.Pods(p, key), kube.Active) {
			p.Notes.Caveat(fact.OwnerUnseen, key.Path(), "The dump has pods of %s but not the workload itself, so its manifest is played as a new one beside them, not as an update.", key.Path())
		}
		return p.Create(withLastApplied(withoutStatus(obj), text))
	}
	obj, err := applied(p, old, obj, text)
	if err != nil {
		return err
	}
	if p.SnapshotVersion > 0 { // the old object lacks the hidden fields, which must not pass for a change
		obj = snapshot.Redact(obj, p.SnapshotVersion)
	}
	if err := update(p, old, obj); err != nil {
		return err
	}
	p.suspectHiddenChange(old, obj)
	return nil
}

// suspectHiddenChange notes a workload whose template may have changed in what a snapshot hides.
func (p *Player) suspectHiddenChange(old, obj kube.Object) {
	key := kube.KeyOf(obj)
	if rolls := key.Kind == kube.Deployment || key.Kind == kube.StatefulSet || key.Kind == kube.DaemonSet; rolls && p.SnapshotVersion > 0 &&
		!controllers.Held(obj) && !controllers.TemplateChanged(store.Change{Old: old, New: obj}) {
		p.MayRoll = append(p.MayRoll, key)
	}
}
