package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/kube"
)

// ParseKeys reads arguments as kubectl does: "TYPE/NAME..." or "TYPE NAME...". As with kubectl logs, a name without a
// type is a pod's. A type alone gives one key with no Name. Beside the built-in kinds it knows the custom ones.
func ParseKeys(args []string, namespace string, custom ...kube.Kind) ([]kube.Key, error) {
	kind := kube.Pod
	if len(args) > 0 && kube.KindNamed(args[0], custom...) != "" {
		kind, args = kube.KindNamed(args[0], custom...), args[1:]
		if len(args) == 0 {
			return []kube.Key{keyIn(kind, namespace, "")}, nil
		}
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
			return nil, errors.New("give either TYPE NAME or TYPE/NAME, not both")
		}
	}
	var keys []kube.Key
	for _, arg := range args {
		kind, name := kind, arg
		if typeName, rest, typed := strings.Cut(arg, "/"); typed {
			if kind, name = kube.KindNamed(typeName, custom...), rest; kind == "" {
				return nil, fmt.Errorf("unknown type %q in %q: write TYPE/NAME, as in deploy/api, and give a namespace with -n", typeName, arg)
			}
		}
		if name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not of the form TYPE/NAME", arg)
		}
		keys = append(keys, keyIn(kind, namespace, name))
	}
	return keys, nil
}

func keyIn(kind kube.Kind, namespace, name string) kube.Key {
	if !kind.Namespaced() {
		namespace = ""
	}
	return kube.Key{Kind: kind, Namespace: namespace, Name: name}
}
