package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/entry/sandbox"
	"github.com/berth/berth/internal/entry/ui"
	"github.com/berth/berth/internal/report"
	"github.com/berth/berth/internal/simulation/controllers"
)

const (
	maxWorkers         = 5000
	minSpeed, maxSpeed = 0.01, 3600
)

type sandboxFlags struct {
	inputFlags
	workers   int
	speed     float64
	showsPage bool
	// plugins are the optional admission plugins that are known to be on or off.
	plugins map[admission.Plugin]bool
}

func newSandboxCommand() *cobra.Command {
	var f sandboxFlags
	cmd := &cobra.Command{
		Use:   "sandbox [flags] [-- COMMAND [ARG...]]",
		Short: "Start a simulated cluster for kubectl and Helm",
		Long: `Start a simulated cluster that kubectl and Helm can talk to. Pods are placed, preempted and evicted as in
Kubernetes, but no container runs, and all state lives in memory.

Alone, it tells what happens until Ctrl-C. Given a command, it runs that with KUBECONFIG set, and ends with its status.`,
		Example: `  berth sandbox                          # then use kubectl in another terminal
  berth sandbox -- kubectl get nodes
  berth sandbox --ui                     # and watch it on a page
  berth sandbox --speed 60               # five minutes pass in five seconds
  berth sandbox --from prod.json -- bash # a shell on a copy of a cluster`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if len(command) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("a command goes after --, as in: berth sandbox -- %s", shellescape.QuoteCommand(command))
			}
			return f.run(cmd, command)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.IntVar(&f.workers, "workers", 3, "how many workers there are, beside the control plane")
	flags.Float64Var(&f.speed, "speed", 1, "how many times as fast the cluster's clock runs")
	flags.BoolVar(&f.showsPage, "ui", false, "also serve the page of berth ui, which shows the sandbox as it changes")
	flags.StringArrayVar(&f.from, "from", nil, "start as a copy of a dump: a `file`, a directory or - (repeatable)")
	flags.BoolVar(&f.demo, "demo", false, "start as a copy of the built-in example cluster")
	flags.StringSliceVar(&f.enabled, "enable-admission-plugins", nil,
		fmt.Sprintf("optional admission `plugins` to switch on, of %s (default: the first two; for a copy, inferred from its pods)", words.And(admission.Plugins)))
	flags.StringSliceVar(&f.disabled, "disable-admission-plugins", nil, "optional admission `plugins` to switch off")
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	return cmd
}

func (f *sandboxFlags) run(cmd *cobra.Command, command []string) error {
	story := make(story, 1024)
	inv, options, err := f.prepare(cmd, story)
	if err != nil {
		return err
	}
	// Signals are caught before anything is on disk, so that it is always cleared away.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if len(command) == 0 {
		signal.Ignore(syscall.SIGPIPE) // a reader that leaves must not end the process before it has cleared up
		options.Narrate = func(at time.Time, line string) { story.add(at.Format(time.TimeOnly) + "  " + line) }
	}
	klog.SetLogger(klog.Logger{}) // the request handlers log what their clients are told anyway
	box, err := sandbox.Start(inv, options)
	if err != nil {
		return err
	}
	defer box.Stop()

	dir, err := os.MkdirTemp("", sandbox.Name+"-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(box.Kubeconfig, kubeconfig); err != nil {
		return err
	}
	env := []string{"KUBECONFIG=" + kubeconfig, "KUBECACHEDIR=" + filepath.Join(dir, "cache")}
	page := ""
	if f.showsPage {
		server, stop, err := f.servePage(cmd, box, options, kubeconfig)
		if err != nil {
			return err
		}
		defer stop()
		page = "\nWatch it at " + server.URL + "\n"
	}
	if len(command) > 0 {
		fmt.Fprint(cmd.ErrOrStderr(), strings.TrimPrefix(page, "\n"))
		defer story.printRest(cmd.ErrOrStderr())
		return runInSandbox(cmd, command, env, signals)
	}
	return story.tell(cmd.Context(), cmd.OutOrStdout(), f.welcome(inv, env)+page, signals)
}

// servePage follows the sandbox through its API, as it would any cluster.
func (f *sandboxFlags) servePage(cmd *cobra.Command, box *sandbox.Sandbox, options sandbox.Options, kubeconfig string) (_ *ui.Server, stop func(), err error) {
	config, err := clientcmd.NewDefaultClientConfig(box.Kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, nil, err
	}
	ctx, stopFollowing := context.WithCancel(cmd.Context())
	follower, err := source.Follow(ctx, config, metav1.NamespaceDefault)
	var server *ui.Server
	if flags := []string{"--kubeconfig", kubeconfig}; err == nil {
		server, err = ui.Start(ui.Options{
			Cluster: follower, Name: "the sandbox", Settings: inferring(options.Settings, f.plugins), Now: box.Now,
			Namespace: metav1.NamespaceDefault, SourceFlags: flags, KubectlFlags: flags,
		})
	}
	if err != nil {
		stopFollowing()
		return nil, nil, err
	}
	return server, func() { server.Stop(); stopFollowing() }, nil
}

func (f *sandboxFlags) prepare(cmd *cobra.Command, story story) (*inventory.Inventory, sandbox.Options, error) {
	options, copies := sandbox.Options{Speed: f.speed}, f.demo || len(f.from) > 0
	switch {
	case f.workers < 0 || f.workers > maxWorkers:
		return nil, options, fmt.Errorf("--workers must be between 0 and %d", maxWorkers)
	case !(f.speed >= minSpeed && f.speed <= maxSpeed):
		return nil, options, fmt.Errorf("--speed must be between %v and %v", minSpeed, maxSpeed)
	case copies && cmd.Flags().Changed("workers"):
		return nil, options, errors.New("a copy has its own nodes: give --workers without --demo or --from")
	case copies:
		in, err := f.load(cmd)
		if err != nil {
			return nil, options, err
		}
		report.Warnings(cmd.ErrOrStderr(), in.warnings(nil))
		options.Settings, options.Warn = in.settings, func(warning string) { story.add("warning: " + warning) }
		f.plugins, err = f.admissionPlugins()
		return in.cluster, options, err
	}
	in, chosen, err := f.loadSettings()
	if err != nil {
		return nil, options, err
	}
	report.Warnings(cmd.ErrOrStderr(), in.flagWarnings)
	if options.Settings = in.settings; options.Release.Minor == 0 {
		options.Release = options.Release.With(kube.TolerationsAllocated) // device taints are on, so they may as well work
	}
	options.Autoscalers = sandbox.Cloud(options.Autoscalers)
	f.plugins = map[admission.Plugin]bool{admission.PodNodeSelector: true, admission.PodTolerationRestriction: true, admission.ExtendedResourceToleration: false}
	maps.Copy(f.plugins, chosen)
	options.Admission = admission.New(nil, slices.DeleteFunc(slices.Clone(admission.Plugins), func(plugin admission.Plugin) bool { return !f.plugins[plugin] })...)
	return sandbox.Fresh(f.workers, in.settings.Release), options, nil
}

func (f *sandboxFlags) welcome(inv *inventory.Inventory, env []string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The sandbox is up, with %s", words.Count(len(inv.Nodes), "node"))
	if f.speed != 1 {
		fmt.Fprintf(&text, " and a clock at %v times the speed", f.speed)
	}
	text.WriteString(". No container runs.\nAll state lives in memory, and is gone after Ctrl-C. In another terminal:\n\n")
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&text, "  export %s=%s\n", name, shellescape.Quote(value))
	}
	text.WriteString("  kubectl create deployment web --image=nginx --replicas=3\n")
	if len(inv.Nodes) > 0 {
		node := report.Safe(shellescape.Quote(inv.Nodes[min(1, len(inv.Nodes)-1)].Name))
		fmt.Fprintf(&text, "  kubectl taint node %s repair=true:NoExecute\n", node)
		fmt.Fprintf(&text, "  kubectl annotate node %s %s=%s   # fails; to recover: %[2]s-\n", node, controllers.FailureAnnotation, controllers.SilentFailure)
	}
	return text.String()
}
