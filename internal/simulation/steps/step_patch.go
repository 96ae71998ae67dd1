package steps

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/kube"
)

type patch struct {
	Selection
	// ofTemplate says that it speaks of a pod template.
	ofTemplate bool
	apply      func(original []byte, model kube.Object) ([]byte, error)
}

func definePatch(flags *pflag.FlagSet) builder {
	text := flags.StringP("patch", "p", "", "the `patch`, in JSON or YAML")
	kind := flags.String("type", "strategic", "the `kind` of patch: strategic, merge or json")
	return func(args []string, scope Scope) (Action, error) {
		if *text == "" {
			return nil, errors.New("must specify --patch containing the contents of the patch")
		}
		changes, err := yaml.YAMLToJSON([]byte(*text))
		if err != nil {
			return nil, fmt.Errorf("unable to parse %q: %w", *text, err)
		}
		p := &patch{ofTemplate: bytes.Contains(changes, []byte("template"))}
		switch *kind {
		case "strategic":
			p.apply = func(original []byte, model kube.Object) ([]byte, error) {
				if _, isCustom := model.(*unstructured.Unstructured); isCustom {
					return nil, errors.New("a custom resource takes no strategic merge patch: try --type merge")
				}
				return strategicpatch.StrategicMergePatch(original, changes, model)
			}
		case "merge":
			p.apply = func(original []byte, _ kube.Object) ([]byte, error) { return jsonpatch.MergePatch(original, changes) }
		case "json":
			operations, err := jsonpatch.DecodePatch(changes)
			if err != nil {
				return nil, fmt.Errorf("%q is not a list of JSON patch operations: %w", *text, err)
			}
			p.apply = func(original []byte, _ kube.Object) ([]byte, error) { return operations.Apply(original) }
		default:
			return nil, fmt.Errorf("--type must be one of [json merge strategic], not %q", *kind)
		}
		return p, p.parse(args, scope)
	}
}

func (pa *patch) play(p *Player) error {
	objects, err := pa.objects(p)
	for _, old := range objects {
		obj, err := pa.patched(old)
		if err != nil && p.SnapshotVersion > 0 {
			err = fmt.Errorf("%w (a snapshot hides fields such as env and args)", err)
		}
		if err != nil {
			return fmt.Errorf("patching %s: %w", kube.KeyOf(old).TypeAndName(), err)
		}
		if err := update(p, old, obj); err != nil {
			return err
		}
		if pa.ofTemplate {
			p.suspectHiddenChange(old, obj)
		}
	}
	return err
}

func (pa *patch) patched(old kube.Object) (kube.Object, error) {
	original, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	var obj kube.Object = &unstructured.Unstructured{}
	if kube.KindOf(old).Typed() {
		obj = kube.KindOf(old).New()
	}
	result, err := pa.apply(original, obj)
	if err != nil {
		return nil, err
	}
	unknown, err := kjson.UnmarshalStrict(result, obj)
	if kube.KeyOf(obj) != kube.KeyOf(old) && err == nil {
		err = errors.New("its name and namespace cannot change")
	}
	return obj, cmp.Or(err, errors.Join(unknown...))
}
