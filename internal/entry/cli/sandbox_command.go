package cli

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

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
			if received != os.Interrupt || !isTerminal(child.Stdin) {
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
