package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/question/pools"
	"github.com/berth/berth/internal/report"
)

type poolsFlags struct {
	inputFlags
	output   format
	failures bool
}

func newPoolsCommand() *cobra.Command {
	var f poolsFlags
	cmd := &cobra.Command{
		Use:   "pools [NAME]",
		Short: "See a cluster's node pools: how full they are, who may run there, and what they can lose",
		Long: `Show each node pool on one screen: its nodes by zone, its taints and limits, its free room, who may run there, and
whether it can lose a node or a zone. Given a name, list that pool's nodes and workloads.`,
		Example: `  berth pools --demo
  berth pools general
  berth pools --failures=false -o json`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: f.run,
	}
	f.addClusterFlags(cmd)
	addImpliedFlag(cmd, "all-namespaces", "A")
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	f.output.addTo(cmd, "text", "wide", "json")
	cmd.Flags().BoolVar(&f.failures, "failures", true, "play the loss of each node and zone, which takes most of the time")
	return cmd
}

func (f *poolsFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.output.validate(); err != nil {
		return err
	}
	in, err := f.load(cmd)
	if err != nil {
		return err
	}
	options := pools.Options{SkipFailures: !f.failures}
	if len(args) > 0 {
		options.Name = args[0]
	}
	ctx, done := showProgress(cmd.Context(), cmd.ErrOrStderr(), "Looking")
	result, err := pools.Survey(ctx, in.view(), options)
	if done(); err != nil {
		report.Warnings(cmd.ErrOrStderr(), in.warnings(nil))
		return err
	}
	out := cmd.OutOrStdout()
	if cmd.Flags().Changed("namespace") {
		result.Warnings = append(result.Warnings, "-n does not narrow the pools: they hold every namespace that you may read.")
	}
	if result.Warnings = in.warnings(result.Warnings); f.output.name == "json" {
		return report.JSON(out, result)
	}
	report.Warnings(cmd.ErrOrStderr(), result.Warnings)
	return report.PoolsText(out, result, f.output.style(out, in.nodeNames()))
}
