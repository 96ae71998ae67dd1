// Package cli holds Berth's flags and wiring, one file a command.
//
// Commands use cobra's streams and context, never the process's own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/report"
)

const (
	exitAnswered = 0
	exitBadNews  = 1
	exitNoAnswer = 2
)

// exitStatus is an error that ends the process with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// errBadNews is what a gate returns once it has printed its answer.
const errBadNews = exitStatus(exitBadNews)

// Main runs the process's command line and returns its exit status.
func Main() int {
	root, args := newRootCommand(), os.Args[1:]
	switch program := filepath.Base(os.Args[0]); {
	case strings.HasPrefix(program, "kubectl-"):
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
		asPlugin(root)
	case strings.HasPrefix(program, "kubectl_complete-"): // kubectl asks this program to complete its plugin's arguments
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return execute(context.Background(), root, args, os.Stdin, os.Stdout, os.Stderr)
}

func execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitAnswered
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	lead := "error: "
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(stderr, lead+report.Safe(strings.ReplaceAll(line, "\t", "  ")))
		lead = ""
	}
	return exitNoAnswer
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Berth tells where a Kubernetes pod will land, why, and what will evict it",
		Example: `  berth why --demo                  # an example cluster, with pods that are Pending
  berth why deploy/api
  berth plan drain worker-1 --ignore-daemonsets
  berth check -f manifests/
  berth pools
  berth ui
  berth sandbox -- kubectl get nodes`,
		Version:       versionText(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newWhyCommand(),
		newCheckCommand(),
		newPlanCommand(),
		newPoolsCommand(),
		newUICommand(),
		newSnapshotCommand(),
		newSandboxCommand(),
		newRunCommand(),
		newVersionCommand(),
	)
	addBuiltInExamples(root)
	listSharedFlagsLast(root)
	return root
}
