package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/inventory"
	"github.com/berth/berth/internal/report"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/schedconfig"
	"github.com/berth/berth/internal/words"
)

const (
	maxWorkers         = 5000
	minSpeed, maxSpeed = 0.01, 3600
)

type sandboxFlags struct {
	inputFlags
	workers int
	speed   float64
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
	flags.StringArrayVar(&f.from, "from", nil, "start as a copy of a dump: a `file`, a directory or - (repeatable)")
	flags.BoolVar(&f.demo, "demo", false, "start as a copy of the built-in example cluster")
	f.addSchedulerFlag(cmd)
	return cmd
}

func (f *sandboxFlags) run(cmd *cobra.Command, command []string) error {
	inv, options, err := f.prepare(cmd)
	if err != nil {
		return err
	}
	// Signals are caught before anything is on disk, so that it is always cleared away.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	story := make(chan string, 1024)
	if len(command) == 0 {
		signal.Ignore(syscall.SIGPIPE) // a reader that leaves must not end the process before it has cleared up
		options.Narrate = func(at time.Time, line string) {
			select {
			case story <- at.Format(time.TimeOnly) + "  " + report.Safe(line):
			default: // a terminal that is paused must not hold up the cluster
			}
		}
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
	if len(command) > 0 {
		return runInSandbox(cmd, command, env, signals)
	}
	return narrate(cmd.Context(), cmd.OutOrStdout(), f.welcome(inv, env), story, signals)
}

func (f *sandboxFlags) prepare(cmd *cobra.Command) (*inventory.Inventory, sandbox.Options, error) {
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
		report.Warnings(cmd.ErrOrStderr(), in.warnings())
		options.Admission, options.Profiles = in.admission, in.profiles
		return in.cluster, options, nil
	case f.schedulerConfig != "":
		config, err := schedconfig.Load(f.schedulerConfig)
		if err != nil {
			return nil, options, err
		}
		options.Profiles = config.Profiles
	}
	options.Admission = admission.New(nil, admission.PodNodeSelector, admission.PodTolerationRestriction)
	return sandbox.Fresh(f.workers), options, nil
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

// narrate prints lines until a signal comes or nobody reads them.
func narrate(ctx context.Context, out io.Writer, first string, story <-chan string, signals <-chan os.Signal) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for line := first; ; {
			if _, err := fmt.Fprintln(out, line); err != nil {
				return
			}
			select {
			case line = <-story:
			case <-ctx.Done():
				return
			}
		}
	}()
	select {
	case <-signals:
	case <-ctx.Done():
	}
	return nil
}

// runInSandbox ends with the command's status, as a shell would report it.
func runInSandbox(cmd *cobra.Command, command, env []string, signals <-chan os.Signal) error {
	child := exec.CommandContext(cmd.Context(), command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	// Helm's own variables would lead it past the kubeconfig, to a real cluster.
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "HELM_KUBE") {
			child.Env = append(child.Env, variable)
		}
	}
	child.Env = append(child.Env, env...)
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends Ctrl-C to the command itself, and many take a second one as an order to abort.
			if in, isFile := child.Stdin.(*os.File); received != os.Interrupt || !isFile || !term.IsTerminal(int(in.Fd())) {
				_ = child.Process.Signal(received) // it may just have ended
			}
		case err := <-ended:
			exit, failed := errors.AsType[*exec.ExitError](err)
			if !failed {
				return err
			}
			if status, is := exit.Sys().(syscall.WaitStatus); is && status.Signaled() {
				return exitStatus(128 + int(status.Signal()))
			}
			return exitStatus(exit.ExitCode())
		}
	}
}
