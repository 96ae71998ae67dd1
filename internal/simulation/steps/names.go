package steps

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/workload"
)

// withFullNodeNames spells out short node names, so that the step and any advice on it can be given to kubectl.
func withFullNodeNames(verb string, args []string, flags *pflag.FlagSet, names kube.ShortNames) []string {
	if like := flags.Lookup("like"); like != nil && like.Changed {
		_ = like.Value.Set(names.Full(like.Value.String())) // any string will do
	}
	args = slices.Clone(args)
	bare := slices.Contains([]string{"cordon", "uncordon", "drain"}, verb)
	for i, arg := range args {
		switch kind, name, typed := strings.Cut(arg, "/"); {
		case typed && kube.KindNamed(kind) == kube.Node:
			args[i] = kind + "/" + names.Full(name)
		case bare:
			args[i] = names.Full(arg)
		case i == 0:
			bare = kube.KindNamed(arg) == kube.Node
		}
	}
	return args
}

// spellOutWorkload does the same in place for a step's only object, if that is named as Berth prints it: "shop/api".
func spellOutWorkload(verb string, args []string, flags *pflag.FlagSet, scope *Scope) {
	if verb == "rollout" || verb == "set" {
		args = args[min(1, len(args)):]
	}
	isName := func(arg string) bool {
		return strings.Contains(arg, "/") && !strings.Contains(arg, "=") && !strings.HasSuffix(arg, "-")
	}
	if scope.objects == nil || len(args) == 0 || !isName(args[0]) || slices.ContainsFunc(args[1:], isName) {
		return
	}
	if first, _, _ := strings.Cut(args[0], "/"); kube.KindNamed(first, slices.Concat(scope.CustomKinds, autoscaling.Kinds)...) != "" {
		return
	}
	keys, err := workload.ParsePrinted(scope.objects, args[:1], scope.Namespace, scope.CustomKinds...)
	if err != nil || len(keys) != 1 {
		return // the step then refuses the name in its own words
	}
	args[0], scope.Namespace = keys[0].TypeAndName(), keys[0].Namespace
	_ = flags.Set("namespace", scope.Namespace) // only a runbook's step has that flag
}
