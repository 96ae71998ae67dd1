package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// listSharedFlagsLast keeps the flags about the cluster, which most commands have, from burying a command's own in its help.
func listSharedFlagsLast(root *cobra.Command) {
	usage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		model, f := &cobra.Command{}, &inputFlags{}
		f.addClusterFlags(model)
		f.addSchedulerFlag(model)
		addAutoscalerFlags(model)
		shared := pflag.NewFlagSet("", pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if model.Flag(flag.Name) != nil && !flag.Hidden && flag.Name != "namespace" {
				shared.AddFlag(new(*flag))
				flag.Hidden = true
			}
		})
		err := usage(cmd)
		if shared.HasFlags() {
			fmt.Fprint(cmd.OutOrStderr(), "\nFlags about the cluster:\n", shared.FlagUsages())
		}
		return err
	})
}

// asPlugin makes the examples read as they are typed.
func asPlugin(cmd *cobra.Command) {
	cmd.Example = strings.NewReplacer("  berth ", "  kubectl berth ", "| berth ", "| kubectl berth ").Replace(cmd.Example)
	for _, child := range cmd.Commands() {
		asPlugin(child)
	}
}

// addBuiltInExamples is for the commands that cobra adds itself.
func addBuiltInExamples(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"}) // both were just added
	completion, _, _ := root.Find([]string{"completion"})
	help.Example, completion.Example = "  berth help plan drain", "  source <(berth completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  berth completion " + shell.Name()
	}
}
