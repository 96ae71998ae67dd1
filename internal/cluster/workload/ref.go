package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/cluster/inventory"
)

// Ref names an object.
type Ref struct{ Kind, Namespace, Name string }

// RefOf names obj. An object that has only a generateName goes by that.
func RefOf(obj inventory.Object) Ref {
	ref := Ref{obj.GetObjectKind().GroupVersionKind().Kind, obj.GetNamespace(), cmp.Or(obj.GetName(), obj.GetGenerateName())}
	if kind := inventory.KindOf(obj); kind != nil {
		ref.Kind = kind.Kind
	}
	return ref
}

// String is kubectl's TYPE/NAME, as in "deployment/api".
func (r Ref) String() string { return strings.ToLower(r.Kind) + "/" + r.Name }

// ParseRefs reads arguments as kubectl does: "TYPE/NAME..." or "TYPE NAME...". As with kubectl logs, a name without a
// type is a pod's. A type alone gives one Ref with no Name.
func ParseRefs(args []string, namespace string) ([]Ref, error) {
	kind := inventory.KindNamed("Pod")
	if len(args) > 0 && inventory.KindNamed(args[0]) != nil {
		kind, args = inventory.KindNamed(args[0]), args[1:]
		if len(args) == 0 {
			return []Ref{refIn(kind, namespace, "")}, nil
		}
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
			return nil, errors.New("give either TYPE NAME or TYPE/NAME, not both")
		}
	}
	var refs []Ref
	for _, arg := range args {
		kind, name := kind, arg
		if typeName, rest, typed := strings.Cut(arg, "/"); typed {
			if kind, name = inventory.KindNamed(typeName), rest; kind == nil {
				return nil, fmt.Errorf("unknown type %q in %q: write TYPE/NAME, as in deploy/api, and give a namespace with -n", typeName, arg)
			}
		}
		if name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not of the form TYPE/NAME", arg)
		}
		refs = append(refs, refIn(kind, namespace, name))
	}
	return refs, nil
}

func refIn(kind *inventory.Kind, namespace, name string) Ref {
	if !kind.Namespaced {
		namespace = ""
	}
	return Ref{kind.Kind, namespace, name}
}
