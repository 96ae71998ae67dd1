package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/entry/ui"
	"github.com/berth/berth/internal/report"
)

type uiFlags struct {
	inputFlags
	port int
}

func newUICommand() *cobra.Command {
	var f uiFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open a page on which to see a cluster, ask why, and try a change",
		Long: `Serve a page with the cluster's map, its troubles, what a change would do, and which failures would hurt.
A live cluster is kept current by watches, and is only ever read. The page is served on loopback, until Ctrl-C.`,
		Example: `  berth ui --demo
  berth ui --context prod
  berth ui --from snapshot.json.gz --port 8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.addClusterFlags(cmd)
	addImpliedFlag(cmd, "all-namespaces", "A")
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	cmd.Flags().IntVar(&f.port, "port", 0, "the port to listen on, at 127.0.0.1 (default: any that is free)")
	return cmd
}

func (f *uiFlags) run(cmd *cobra.Command) error {
	in, plugins, err := f.loadSettings()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	shown, err := f.open(ctx, cmd, in)
	if err != nil {
		return err
	}
	in.cluster, _ = shown.Inventory()
	in.warnOfSettings()
	report.Warnings(cmd.ErrOrStderr(), in.warnings(nil))
	server, err := ui.Start(ui.Options{
		Cluster: shown, Name: f.clusterName(), Settings: inferring(in.settings, plugins), Namespace: in.namespace, Warnings: in.flagWarnings,
		SourceFlags: f.sourceFlags(), PlanFlags: in.namespaceFlag(), KubectlFlags: f.kubectlFlags(), Port: f.port,
	})
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer server.Stop()
	fmt.Fprintf(cmd.OutOrStdout(), "The page for %s is at\n\n  %s\n\nWhoever has that address can see the cluster. Ctrl-C ends it.\n", report.Safe(f.clusterName()), server.URL)
	<-ctx.Done()
	return nil
}

func (f *uiFlags) open(ctx context.Context, cmd *cobra.Command, in *input) (ui.Cluster, error) {
	if f.demo || len(f.from) > 0 {
		err := f.loadCluster(cmd, in)
		return ui.Dump(in.cluster), err
	}
	if f.now != "" {
		return nil, errors.New("--now is for a dump: a live cluster's page follows the clock")
	}
	config, namespace, err := f.liveConfig(cmd)
	if err != nil {
		return nil, err
	}
	ctx, done := showProgress(withoutClientLog(ctx, cmd), cmd.ErrOrStderr(), "")
	defer done()
	in.namespace = namespace
	return source.Follow(ctx, config, namespace)
}

// inferring gives each view an admission of its own, from its own objects.
func inferring(settings cluster.Settings, plugins map[admission.Plugin]bool) func(*inventory.Inventory) cluster.Settings {
	return func(inv *inventory.Inventory) cluster.Settings {
		own := settings
		own.Admission = admission.Infer(inv, &inventory.Inventory{}, plugins)
		return own
	}
}
