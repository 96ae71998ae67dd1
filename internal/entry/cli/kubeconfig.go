package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth-providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
)

// kubeconfigFlags are kubectl's flags for reaching a cluster, and -n.
type kubeconfigFlags struct {
	// context names the cluster once that is chosen.
	context                              string
	kubeconfig                           string
	overrides                            clientcmd.ConfigOverrides
	userExtra                            []string
	matchServerVersion, warningsAsErrors bool
	serverWarnings                       serverWarnings
	profile                              profileFlags
}

// replyTimeout is the default of --request-timeout.
const replyTimeout = 30 * time.Second

var errNoCluster = errors.New("no cluster to read: there is no kubeconfig with a current context.\n" +
	"Give one with --kubeconfig or $KUBECONFIG, or a dump with --from FILE, or try --demo")

// connectionFlags work as in kubectl, but would bury Berth's own in the help.
var connectionFlags = []string{
	"as-group", "as-uid", "certificate-authority", "client-certificate", "client-key", "cluster", "disable-compression",
	"insecure-skip-tls-verify", "password", "proxy-url", "server", "tls-server-name", "token", "user", "username",
}

func (f *kubeconfigFlags) addKubeconfigFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; kubectl's other connection flags work too")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.CurrentContext.Description = "the kubeconfig's context to use"
	names.ContextOverrideFlags.Namespace.Description = "the namespace to look in, and that of manifests that name none"
	names.AuthOverrideFlags.Impersonate.Description = "the user to act as"
	names.Timeout.Description, names.Timeout.Default = "how long to wait for each reply of the cluster (default 30s)", ""
	clientcmd.BindOverrideFlags(&f.overrides, flags, names)
	for _, name := range connectionFlags {
		flags.Lookup(name).Hidden = true
	}
	f.globalFlags().VisitAll(func(global *pflag.Flag) {
		global.Hidden = true
		flags.AddFlag(global)
	})
}

// globalFlags are those of kubectl options that client-go does not bind.
func (f *kubeconfigFlags) globalFlags() *pflag.FlagSet {
	flags, logging := pflag.NewFlagSet("", pflag.ContinueOnError), flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	flags.AddGoFlag(logging.Lookup("vmodule"))
	flags.StringVarP(&f.overrides.ClusterInfo.Server, "s", "s", "", "short for --server")
	flags.StringArrayVar(&f.userExtra, "as-user-extra", nil, "a `key=value` of the user to act as (repeatable)")
	flags.BoolVar(&f.matchServerVersion, "match-server-version", false, "refuse a cluster that does not run Kubernetes "+kube.MatchedRelease)
	flags.BoolVar(&f.warningsAsErrors, "warnings-as-errors", false, "exit with 1 if the API server sends a warning")
	flags.StringVar(&f.profile.name, "profile", "none", "the Go profile to capture, such as cpu or heap")
	flags.StringVar(&f.profile.output, "profile-output", "profile.pprof", "the `file` to write the profile to")
	flags.String("cache-dir", "", "has no effect: Berth keeps no cache")
	flags.String("kuberc", "", "has no effect: it holds defaults for kubectl's own commands")
	flags.Duration("log-flush-frequency", 5*time.Second, "has no effect: logs are written at once")
	return flags
}

// serverWarnings collects the Warning headers of replies.
type serverWarnings struct {
	mu    sync.Mutex
	texts sets.Set[string]
}

func (w *serverWarnings) HandleWarningHeaderWithContext(_ context.Context, code int, _, text string) {
	const fromAPIServer = 299 // caches have other codes
	w.mu.Lock()
	defer w.mu.Unlock()
	if code == fromAPIServer && text != "" {
		w.texts = w.texts.Union(sets.New(words.Clause(text)))
	}
}

// kubectlFlags repeats the flags that chose the cluster, so that a pasted command cannot land in another one.
// Credentials are never repeated.
func (f *kubeconfigFlags) kubectlFlags() (flags []string) {
	for _, flag := range [...][2]string{
		{"--kubeconfig", f.kubeconfig}, {"--context", f.overrides.CurrentContext},
		{"--cluster", f.overrides.Context.Cluster}, {"--user", f.overrides.Context.AuthInfo}, {"--server", f.overrides.ClusterInfo.Server},
		{"--as", f.overrides.AuthInfo.Impersonate},
	} {
		if flag[1] != "" {
			flags = append(flags, flag[:]...)
		}
	}
	for _, group := range f.overrides.AuthInfo.ImpersonateGroups {
		flags = append(flags, "--as-group", group)
	}
	return flags
}

// restConfig returns the connection and the namespace as kubectl would find them, but never a default address.
func (f *kubeconfigFlags) restConfig(cmd *cobra.Command) (config *rest.Config, namespace string, err error) {
	extra := map[string][]string{}
	for _, pair := range f.userExtra {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, "", fmt.Errorf("--as-user-extra takes key=value, not %q", pair)
		}
		extra[key] = append(extra[key], value)
		f.overrides.AuthInfo.ImpersonateUserExtra = extra
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = f.kubeconfig, nil, false
	loader := clientcmd.NewInteractiveDeferredLoadingClientConfig(rules, &f.overrides, cmd.InOrStdin())
	if config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoCluster
	}
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	raw, _ := loader.RawConfig() // it has just been read
	f.context = cmp.Or(f.overrides.Context.Cluster, f.overrides.CurrentContext, raw.CurrentContext, config.Host)
	return config, namespace, nil
}

// liveConfig is restConfig for a command that reads the cluster.
func (f *kubeconfigFlags) liveConfig(cmd *cobra.Command) (*rest.Config, string, error) {
	config, namespace, err := f.restConfig(cmd)
	if err != nil {
		return nil, "", err
	}
	if config.WarningHandlerWithContext = &f.serverWarnings; f.overrides.Timeout == "" {
		config.Timeout = replyTimeout
	}
	return config, namespace, nil
}

// withoutClientLog drops that unless it was asked for, as failures come back as errors.
func withoutClientLog(ctx context.Context, cmd *cobra.Command) context.Context {
	if klog.V(1).Enabled() || cmd.Flags().Changed("vmodule") {
		return ctx
	}
	return klog.NewContext(ctx, klog.Logger{})
}

// readLive reads the kubeconfig's cluster, and returns the namespace too.
func (f *kubeconfigFlags) readLive(cmd *cobra.Command) (*inventory.Inventory, string, error) {
	config, namespace, err := f.liveConfig(cmd)
	if err != nil {
		return nil, "", err
	}
	ctx, stop := signal.NotifyContext(withoutClientLog(cmd.Context(), cmd), os.Interrupt)
	defer stop()
	ctx, done := showProgress(ctx, cmd.ErrOrStderr(), "") // until an answer comes, a login may be asking for something
	defer done()
	cluster, err := f.list(ctx, config, namespace)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return cluster, namespace, err
}

func (f *kubeconfigFlags) list(ctx context.Context, config *rest.Config, namespace string) (*inventory.Inventory, error) {
	if f.matchServerVersion {
		theirs, err := source.ServerVersion(ctx, config)
		if err != nil {
			return nil, err
		}
		if release, err := utilversion.ParseGeneric(theirs); err != nil || release.String() != kube.MatchedRelease {
			return nil, fmt.Errorf("--match-server-version: the cluster runs Kubernetes %s, and Berth matches %s", theirs, kube.MatchedRelease)
		}
	}
	cluster, err := source.Live(ctx, config, namespace)
	if err != nil {
		return nil, err
	}
	if texts := sets.List(f.serverWarnings.texts); len(texts) > 0 {
		cluster.Warnings.Add("The API server sent %s: %s.", words.Count(len(texts), "warning"), words.Some(texts, words.Sample))
	}
	return cluster, nil
}

// readNames lists no more than the names of one kind, which is quick enough for a shell's completion.
func (f *kubeconfigFlags) readNames(cmd *cobra.Command, kind kube.Kind) (*inventory.Inventory, string, error) {
	config, namespace, err := f.restConfig(cmd)
	if err != nil {
		return nil, "", err
	}
	config.Timeout = 5 * time.Second
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, "", err
	}
	within := ""
	if kind.Namespaced() {
		within = namespace
	}
	list, err := client.Resource(kind.GroupVersionKind().GroupVersion().WithResource(kind.Resource())).Namespace(within).List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	names := &inventory.Inventory{}
	for _, item := range list.Items {
		obj := kind.New()
		obj.SetNamespace(item.Namespace)
		obj.SetName(item.Name)
		names.Add(obj, inventory.Origin{})
	}
	return names, namespace, nil
}
