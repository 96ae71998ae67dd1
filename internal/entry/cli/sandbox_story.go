package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/berth/berth/internal/report"
)

// story carries lines from a sandbox to the terminal.
type story chan string

// add drops a line rather than let a paused terminal hold up the cluster.
func (s story) add(line string) {
	select {
	case s <- report.Safe(line):
	default:
	}
}

func (s story) printRest(out io.Writer) {
	for len(s) > 0 {
		fmt.Fprintln(out, <-s)
	}
}

// tell prints lines until a signal comes or nobody reads them.
func (s story) tell(ctx context.Context, out io.Writer, first string, signals <-chan os.Signal) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for line := first; ; {
			if _, err := fmt.Fprintln(out, line); err != nil {
				return
			}
			select {
			case line = <-s:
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
