package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/kube"
)

// complete offers the names of a kind's objects, after a prefix. It reads the cluster that the command would.
func (f *inputFlags) complete(cmd *cobra.Command, kind kube.Kind, prefix, typed string) (names []string) {
	in, _, err := f.loadSettings()
	if err != nil || slices.Contains(f.from, "-") {
		return nil
	}
	if f.demo || len(f.from) > 0 {
		err = f.loadCluster(cmd, in)
	} else {
		in.cluster, in.namespace, err = f.readNames(cmd, kind)
	}
	if err != nil {
		return nil
	}
	for obj := range in.cluster.Of(kind) {
		if name := prefix + obj.GetName(); strings.HasPrefix(name, typed) && (!kind.Namespaced() || f.looksEverywhere() || obj.GetNamespace() == in.namespace) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// looksEverywhere is also true of the demo, whose namespaces a newcomer does not know.
func (f *inputFlags) looksEverywhere() bool {
	return f.allNamespaces || f.demo && f.overrides.Context.Namespace == ""
}

func (f *inputFlags) completeNodes(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.complete(cmd, kube.Node, "", typed), cobra.ShellCompDirectiveNoFileComp
}

// completeObjects follows kubectl's forms: a pod's name, TYPE/NAME, or names after a TYPE.
func (f *inputFlags) completeObjects(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	directive := cobra.ShellCompDirectiveNoFileComp
	if name, _, slashed := strings.Cut(typed, "/"); slashed && kube.KindNamed(name) != "" {
		return f.complete(cmd, kube.KindNamed(name), name+"/", typed), directive
	}
	if len(args) > 0 && kube.KindNamed(args[0]) != "" {
		return f.complete(cmd, kube.KindNamed(args[0]), "", typed), directive
	}
	offers := f.complete(cmd, kube.Pod, "", typed)
	if len(offers) == 0 {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	for _, kind := range [...]string{"deployment/", "statefulset/", "daemonset/", "replicaset/", "job/", "cronjob/", "node/"} {
		if strings.HasPrefix(kind, typed) {
			offers = append(offers, kind)
		}
	}
	return offers, directive
}
