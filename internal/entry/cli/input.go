package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/engine/schedconfig"
	"github.com/berth/berth/internal/report"
)

// inputFlags are the flags that say what a command works on.
type inputFlags struct {
	from          []string
	demo, live    bool
	now           string
	files         []string
	allNamespaces bool
	kubeconfigFlags
	// enabled and disabled are optional admission plugins.
	enabled, disabled []string
	schedulerConfig   string
	autoscalerFlags
	releaseFlags
}

// input is what a command works on.
type input struct {
	cluster *inventory.Inventory
	// manifests are the admitted objects of -f. It is empty without -f.
	manifests    *inventory.Inventory
	settings     cluster.Settings
	flagWarnings fact.Warnings
	// namespace is that of -n, of the kubeconfig's context for a live cluster, or "default".
	namespace     string
	allNamespaces bool
}

func (in *input) view() *cluster.View { return cluster.New(in.cluster, in.settings) }

func (in *input) nodeNames() kube.ShortNames { return kube.ShortNamesOf(in.cluster.Nodes) }

// ownerKinds returns the custom kinds whose objects control something.
func (in *input) ownerKinds() []kube.Kind {
	kinds := sets.New[kube.Kind]()
	for obj := range in.cluster.All() {
		if owner, owned := kube.ControllerOf(obj); owned && owner.Kind.Custom() {
			kinds.Insert(owner.Kind)
		}
	}
	return sets.List(kinds)
}

// namespaceFlag repeats a namespace that another command might not have.
func (in *input) namespaceFlag() []string {
	if in.namespace == metav1.NamespaceDefault {
		return nil
	}
	return []string{"-n", in.namespace}
}

func (f *inputFlags) readsDump() bool { return f.demo || len(f.from) > 0 }

// sourceFlags lead another command to the same cluster.
func (f *inputFlags) sourceFlags() (flags []string) {
	if f.demo {
		flags = []string{"--demo"}
	}
	for _, path := range f.from {
		flags = append(flags, "--from", path)
	}
	for _, flag := range [...][2]string{{"--now", f.now}, {"--scheduler-config", f.schedulerConfig}} {
		if flag[1] != "" {
			flags = append(flags, flag[:]...)
		}
	}
	return slices.Concat(flags, f.releaseArgs(), f.autoscalerArgs(), f.kubectlFlags())
}

// clusterName is that of the kubeconfig's context, or of the dump.
func (f *inputFlags) clusterName() string {
	var names []string
	for _, path := range f.from {
		if names = append(names, filepath.Base(path)); path == "-" {
			names[len(names)-1] = "a dump"
		}
	}
	if f.demo {
		return "the demo"
	}
	return cmp.Or(words.And(names), f.context)
}

// warnings returns those of the reading, and then an answer's own.
func (in *input) warnings(own []string) []string {
	return append([]string{}, slices.Concat(in.flagWarnings, in.cluster.Warnings, in.manifests.AllWarnings(), in.manifests.UnjudgedKinds(), own)...)
}

// addClusterFlags adds --from, --demo, --now, -n and kubectl's connection flags to cmd and its subcommands.
func (f *inputFlags) addClusterFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringArrayVar(&f.from, "from", nil, "read the cluster from a dump: a `file`, a directory or - (repeatable)")
	flags.BoolVar(&f.demo, "demo", false, "use the built-in example cluster")
	flags.BoolVar(&f.live, "live", false, "read the kubeconfig's cluster, as is the default everywhere but in check -f")
	flags.StringVar(&f.now, "now", "", "the present `time`, as in 2026-01-02T15:04:05Z (default: a dump's newest timestamp)")
	flags.StringSliceVar(&f.enabled, "enable-admission-plugins", nil,
		fmt.Sprintf("optional admission `plugins` that the cluster has on, of %s (default: inferred from its pods)", words.And(admission.Plugins)))
	flags.StringSliceVar(&f.disabled, "disable-admission-plugins", nil, "optional admission `plugins` that the cluster has off")
	f.addKubeconfigFlags(flags)
	// Cobra's own hook after a command does not run if that fails.
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		f.parsed = cmd.Flags()
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			return f.around(cmd, func() error { return run(cmd, args) })
		}
	}
}

// around runs a command under the flags that outlast the reading.
func (f *inputFlags) around(cmd *cobra.Command, run func() error) error {
	finishProfile, err := f.profile.start()
	if err != nil {
		return err
	}
	err = run()
	if err = cmp.Or(finishProfile(), err); err == nil && f.warningsAsErrors && len(f.serverWarnings.texts) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "error: --warnings-as-errors: the API server sent %s\n", words.Count(len(f.serverWarnings.texts), "warning"))
		return errBadNews
	}
	return err
}

// addManifestFlags adds -f to cmd.
func (f *inputFlags) addManifestFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&f.files, "filename", "f", nil, "manifests that are not applied yet: a `file`, a directory or - (repeatable)")
	addImpliedFlag(cmd, "recursive", "R")
}

// addImpliedFlag accepts a flag that other commands or kubectl need, for what cmd does in any case.
func addImpliedFlag(cmd *cobra.Command, name, shorthand string) {
	cmd.Flags().BoolP(name, shorthand, true, "")
	cmd.Flags().Lookup(name).Hidden = true
}

// addSchedulerFlag adds --scheduler-config, and the flags on the release, to cmd and its subcommands.
func (f *inputFlags) addSchedulerFlag(cmd *cobra.Command) {
	f.addReleaseFlags(cmd)
	cmd.PersistentFlags().StringVar(&f.schedulerConfig, "scheduler-config", "", "judge as a scheduler with this KubeSchedulerConfiguration `file` would")
}

// loadSettings reads what the flags say about the input, before any object is read.
func (f *inputFlags) loadSettings() (*input, map[admission.Plugin]bool, error) {
	in := &input{namespace: cmp.Or(f.overrides.Context.Namespace, "default"), allNamespaces: f.allNamespaces, manifests: &inventory.Inventory{}}
	if f.schedulerConfig != "" {
		config, err := schedconfig.Load(f.schedulerConfig)
		if err != nil {
			return nil, nil, err
		}
		in.settings.Profiles = config.Profiles
	}
	if paths := slices.Concat(f.from, f.files); slices.Contains(paths[slices.Index(paths, "-")+1:], "-") {
		return nil, nil, errors.New("stdin can be read only once, but - is given twice")
	}
	plugins, err := f.admissionPlugins()
	if err == nil && f.demo { // about which nothing has to be assumed
		for _, plugin := range admission.Plugins {
			if !plugins[plugin] {
				plugins[plugin] = false
			}
		}
	}
	if err == nil {
		in.settings.Autoscalers, err = f.autoscalerSettings()
	}
	if err == nil {
		in.settings.Release, err = f.release(&in.flagWarnings)
	}
	return in, plugins, err
}

// load reads the cluster and the manifests.
func (f *inputFlags) load(cmd *cobra.Command) (*input, error) {
	in, plugins, err := f.loadSettings()
	if err != nil {
		return nil, err
	}
	if err := f.loadCluster(cmd, in); err != nil {
		return nil, err
	}
	if in.manifests, err = f.loadManifests(cmd, in, f.files); err != nil {
		return nil, err
	}
	in.settings.Admission = admission.Infer(in.cluster, in.manifests, plugins)
	in.settings.Admission.Release = in.warnOfSettings()
	if err := in.settings.Admission.AdmitAll(in.cluster, in.manifests); err != nil {
		report.Warnings(cmd.ErrOrStderr(), append(in.manifests.AllWarnings(), in.settings.Admission.Warnings()...)) // a misplaced field is often why another is missing
		return nil, err
	}
	return in, nil
}

// warnOfSettings holds the flags against the objects, and returns the release that follows from both.
func (in *input) warnOfSettings() kube.Release {
	if given := in.settings.Autoscalers; len(given.InstanceTypes) > 0 {
		in.flagWarnings = append(in.flagWarnings, autoscaling.Learn(in.cluster.Nodes, nil, given).Omissions(slices.Concat(in.cluster.Others, in.manifests.Others))...)
	}
	release, caveats := cluster.ReleaseOf(in.cluster, in.settings.Release)
	for _, caveat := range caveats {
		in.flagWarnings.Add("%s", caveat.Message)
	}
	return release
}

func (f *inputFlags) loadCluster(cmd *cobra.Command, in *input) error {
	now, err := time.Parse(time.RFC3339, f.now)
	switch {
	case f.now != "" && err != nil:
		return fmt.Errorf("--now %q is not a time such as 2026-01-02T15:04:05Z", f.now)
	case f.demo && len(f.from) > 0:
		return errors.New("give either --demo or --from, not both")
	case f.live && f.readsDump():
		return errors.New("give only one of --live, --from and --demo")
	case f.demo:
		in.cluster, err = source.Demo()
	case len(f.from) > 0:
		done := showReading(cmd, f.from)
		in.cluster, err = source.Dump(f.from, cmd.InOrStdin())
		done()
	default:
		in.cluster, in.namespace, err = f.readLive(cmd)
	}
	if err == nil && f.now != "" {
		in.cluster.Now = now
	}
	return err
}

func (f *inputFlags) admissionPlugins() (map[admission.Plugin]bool, error) {
	chosen := map[admission.Plugin]bool{}
	for i, name := range slices.Concat(f.enabled, f.disabled) {
		plugin, on := admission.Plugin(name), i < len(f.enabled)
		if !slices.Contains(admission.Plugins, plugin) {
			return nil, fmt.Errorf("unknown admission plugin %q: the optional ones are %s", name, words.And(admission.Plugins))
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
	defer showReading(cmd, paths)()
	return source.Manifests(paths, cmd.InOrStdin(), in.namespace)
}
