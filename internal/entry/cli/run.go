package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine/schedconfig"
	"github.com/berth/berth/internal/entry/scheduler"
)

type runFlags struct {
	scheduler.Options
	kubeconfigFlags
	releaseFlags
	config, listen      string
	logFormat, logLevel string
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Schedule a real cluster's pods",
		Long: `Schedule a real cluster's pods, beside its own scheduler or in its place.

Without --config, Berth takes the pods that have "schedulerName: berth". A
configuration that names no scheduler serves default-scheduler, as it does in
kube-scheduler. Replicas take turns through a Lease.

This is the only command that writes to a cluster. Start with --shadow, which does not.`,
		Example: `  berth run --shadow
  berth run --listen :10251
  berth run --config scheduler.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "a KubeSchedulerConfiguration `file`")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "path to the kubeconfig `file` (default: that of --config, kubectl's, or the pod's service account)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "the `name` of the kubeconfig context to use")
	flags.BoolVar(&f.Shadow, "shadow", false, "write nothing: count the bindings of the cluster's scheduler that Berth would have refused or scored lower")
	flags.BoolVar(&f.TaintEviction, "taint-eviction", false, "also evict pods for NoExecute taints, where Kubernetes' own controller is off")
	flags.BoolVar(&f.DetailedEvents, "detailed-events", false, "name taints and other namespaces' pods in the diagnoses that pods' owners can read")
	flags.StringVar(&f.listen, "listen", "", "serve /healthz, /readyz and /metrics at this `address`, as in :10251 (default: no port is opened)")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	f.addReleaseFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("shadow", "taint-eviction")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) (err error) {
	if f.Log, err = f.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	klog.SetSlogLogger(f.Log)
	if f.Config, err = f.configuration(); err != nil {
		return err
	}
	var warnings fact.Warnings
	if f.Release, err = f.release(&warnings); err != nil {
		return err
	}
	for _, warning := range warnings {
		f.Log.Warn(warning)
	}
	f.kubeconfig = cmp.Or(f.kubeconfig, f.Config.Client.Kubeconfig)
	if f.API, _, err = f.restConfig(cmd); errors.Is(err, errNoCluster) {
		return errors.New("no cluster to schedule: give --kubeconfig, set $KUBECONFIG, or run in a pod with a service account")
	} else if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70) // a scheduler holds much and allocates little, and its memory is limited
	}
	replica, err := scheduler.New(f.Options)
	if err != nil {
		return err
	}
	if f.listen != "" {
		listener, err := net.Listen("tcp", f.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		server := &http.Server{Handler: replica.Handler(), ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				f.Log.Error("No longer serving health and metrics", "error", err)
			}
		}()
		f.Log.Info("Serving health and metrics", "address", listener.Addr().String())
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	f.Log.Info("Starting", "version", ownVersion(), "server", f.API.Host)
	return replica.Run(ctx)
}

func (f *runFlags) logger(stderr io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level is %q, and must be debug, info, warn or error", f.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(stderr, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, and must be text or json", f.logFormat)
}

func (f *runFlags) configuration() (*schedconfig.Config, error) {
	switch {
	case f.config != "":
		return schedconfig.Load(f.config)
	case f.Shadow:
		return schedconfig.Default(corev1.DefaultSchedulerName), nil
	}
	return schedconfig.Default(kube.BerthScheduler), nil
}
