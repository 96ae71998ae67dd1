package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
)

// kubeconfigFlags are kubectl's flags for reaching a cluster, and -n.
type kubeconfigFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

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
}

// kubectlFlags repeats the flags that chose the cluster, so that a pasted command cannot land in another one.
// Credentials are never repeated.
func (f *kubeconfigFlags) kubectlFlags() (flags []string) {
	for _, flag := range [...][2]string{
		{"--kubeconfig", f.kubeconfig}, {"--context", f.overrides.CurrentContext},
		{"--cluster", f.overrides.Context.Cluster}, {"--user", f.overrides.Context.AuthInfo}, {"--server", f.overrides.ClusterInfo.Server},
	} {
		if flag[1] != "" {
			flags = append(flags, flag[:]...)
		}
	}
	return flags
}

// restConfig returns the connection and the namespace as kubectl would find them, but never a default address.
func (f *kubeconfigFlags) restConfig(cmd *cobra.Command) (config *rest.Config, namespace string, err error) {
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
	return config, namespace, nil
}

// readLive reads the kubeconfig's cluster, and returns the namespace too.
func (f *kubeconfigFlags) readLive(cmd *cobra.Command) (*inventory.Inventory, string, error) {
	config, namespace, err := f.restConfig(cmd)
	if err != nil {
		return nil, "", err
	}
	// Failures come back as errors, so the client's log of them is dropped.
	ctx, stop := signal.NotifyContext(klog.NewContext(cmd.Context(), klog.Logger{}), os.Interrupt)
	defer stop()
	ctx, done := showProgress(ctx, cmd.ErrOrStderr())
	defer done()
	cluster, err := source.Live(ctx, config, namespace)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err == nil {
		if warning := releaseWarning(ctx, config); warning != "" {
			cluster.Warnings.Add("%s", warning) // the reading is not done until here
		}
	}
	return cluster, namespace, err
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
