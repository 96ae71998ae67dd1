package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/inventory"
	"github.com/berth/berth/internal/schedconfig"
	"github.com/berth/berth/internal/source"
)

// inputFlags are the flags that say what a command works on.
type inputFlags struct {
	from          []string
	demo          bool
	now           string
	files         []string
	allNamespaces bool
	kubeconfig    string
	overrides     clientcmd.ConfigOverrides
	// enabled and disabled are optional admission plugins.
	enabled, disabled []string
	schedulerConfig   string
}

// input is what a command works on.
type input struct {
	cluster *inventory.Inventory
	// manifests are the admitted objects of -f. It is empty without -f.
	manifests *inventory.Inventory
	// admission is for pods made from templates. What it assumes joins the warnings, so read those last.
	admission *admission.Chain
	// profiles are for engine.New: those of --scheduler-config, or none for kube-scheduler's defaults.
	profiles []engine.Profile
	// namespace is that of -n, of the kubeconfig's context for a live cluster, or "default".
	namespace     string
	allNamespaces bool
}

// warnings belong in the command's result.
func (in *input) warnings() []string {
	return slices.Concat(in.cluster.Warnings, in.manifests.Warnings)
}

// addClusterFlags adds --from, --demo, --now, -n and kubectl's connection flags to cmd and its subcommands.
func (f *inputFlags) addClusterFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringArrayVar(&f.from, "from", nil, "read the cluster from a dump: a `file`, a directory or - (repeatable)")
	flags.BoolVar(&f.demo, "demo", false, "use the built-in example cluster")
	flags.StringVar(&f.now, "now", "", "the present `time`, as in 2026-01-02T15:04:05Z (default: a dump's newest timestamp)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "path to the kubeconfig `file`")
	flags.StringSliceVar(&f.enabled, "enable-admission-plugins", nil,
		fmt.Sprintf("optional admission `plugins` that the cluster has on, of %v (default: inferred from its pods)", admission.Plugins))
	flags.StringSliceVar(&f.disabled, "disable-admission-plugins", nil, "optional admission `plugins` that the cluster has off")
	clientcmd.BindOverrideFlags(&f.overrides, flags, clientcmd.RecommendedConfigOverrideFlags(""))
}

// addManifestFlags adds -f to cmd.
func (f *inputFlags) addManifestFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&f.files, "filename", "f", nil, "manifests that are not applied yet: a `file`, a directory or - (repeatable)")
}

// addSchedulerFlag adds --scheduler-config to cmd and its subcommands.
func (f *inputFlags) addSchedulerFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&f.schedulerConfig, "scheduler-config", "", "judge as a scheduler with this KubeSchedulerConfiguration `file` would")
}

// addAllNamespacesFlag adds -A to cmd.
func (f *inputFlags) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

// load reads the cluster and the manifests.
func (f *inputFlags) load(cmd *cobra.Command) (*input, error) {
	in := &input{namespace: cmp.Or(f.overrides.Context.Namespace, "default"), allNamespaces: f.allNamespaces}
	if f.schedulerConfig != "" {
		config, err := schedconfig.Load(f.schedulerConfig)
		if err != nil {
			return nil, err
		}
		in.profiles = config.Profiles
	}
	var err error
	switch {
	case f.demo:
		in.cluster, err = source.Demo()
	case len(f.from) > 0:
		in.cluster, err = source.Dump(f.from, cmd.InOrStdin())
	default:
		err = errors.New("no cluster: give a kubeconfig, a dump with --from, or try --demo")
	}
	if err != nil {
		return nil, err
	}
	if f.now != "" {
		if in.cluster.Now, err = time.Parse(time.RFC3339, f.now); err != nil {
			return nil, fmt.Errorf("--now %q is not a time such as 2026-01-02T15:04:05Z", f.now)
		}
	}
	if in.manifests, err = source.Manifests(f.files, cmd.InOrStdin(), in.namespace); err != nil {
		return nil, err
	}
	plugins, err := f.admissionPlugins()
	if err != nil {
		return nil, err
	}
	in.admission = admission.Infer(in.cluster, in.manifests, plugins)
	return in, in.admission.AdmitAll(in.cluster, in.manifests)
}

func (f *inputFlags) admissionPlugins() (map[admission.Plugin]bool, error) {
	chosen := map[admission.Plugin]bool{}
	for i, name := range slices.Concat(f.enabled, f.disabled) {
		plugin, on := admission.Plugin(name), i < len(f.enabled)
		if !slices.Contains(admission.Plugins, plugin) {
			return nil, fmt.Errorf("unknown admission plugin %q: the optional ones are %v", name, admission.Plugins)
		}
		if chosen[plugin] && !on {
			return nil, fmt.Errorf("admission plugin %s is both enabled and disabled", name)
		}
		chosen[plugin] = on
	}
	return chosen, nil
}

// loadManifests reads further manifests, as written. They are for a simulation, which admits them in its own time.
func (f *inputFlags) loadManifests(cmd *cobra.Command, in *input, paths []string) (*inventory.Inventory, error) {
	return source.Manifests(paths, cmd.InOrStdin(), in.namespace)
}
