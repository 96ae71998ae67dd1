package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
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

// ParsePrinted is [ParseKeys], and also takes a name as Berth prints it: "shop/deployment/api", or "shop/api".
func ParsePrinted(r store.Reader, args []string, namespace string, custom ...kube.Kind) (keys []kube.Key, err error) {
	if len(args) == 0 || !strings.Contains(args[0], "/") {
		return ParseKeys(args, namespace, custom...)
	}
	for _, arg := range args {
		within := namespace
		if first, rest, _ := strings.Cut(arg, "/"); strings.Contains(rest, "/") {
			within, arg = first, rest
		} else if found := named(r, first, rest, custom); kube.KindNamed(first, custom...) == "" && len(found) > 0 {
			keys = append(keys, found...)
			continue
		} else if kube.KindNamed(first, custom...) == "" && r.Get(kube.Key{Kind: kube.Namespace, Name: first}) != nil {
			return nil, fmt.Errorf("the namespace %s has no pod or workload %q", first, rest)
		}
		parsed, err := ParseKeys([]string{arg}, within, custom...)
		if err != nil {
			return nil, err
		}
		keys = append(keys, parsed...)
	}
	return keys, nil
}

// named returns the pods and the workloads of a name, of whatever kind.
func named(r store.Reader, namespace, name string, custom []kube.Kind) (keys []kube.Key) {
	for _, kind := range slices.Concat(Kinds, custom, []kube.Kind{kube.Pod}) {
		if key := (kube.Key{Kind: kind, Namespace: namespace, Name: name}); r.Get(key) != nil || kind.Custom() && len(PodsBelow(r, key)) > 0 {
			keys = append(keys, key)
		}
	}
	return keys
}
