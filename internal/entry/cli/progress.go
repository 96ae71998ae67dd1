package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/progress"
)

// progressEvery is how long work goes on before it shows, and then between two updates.
const progressEvery = 500 * time.Millisecond

// showProgress has the context's work tell a terminal how far it has come, on one line that done clears. Work that
// has nothing to count yet shows what it is doing, if that is given, and for how long.
func showProgress(ctx context.Context, stderr io.Writer, doing string) (_ context.Context, done func()) {
	if !isTerminal(stderr) {
		return ctx, func() {}
	}
	return startProgressLine(ctx, stderr, doing)
}

// showReading keeps quiet while another program, which has the terminal too, writes to a pipe.
func showReading(cmd *cobra.Command, paths []string) (done func()) {
	if slices.Contains(paths, "-") {
		return func() {}
	}
	_, done = showProgress(cmd.Context(), cmd.ErrOrStderr(), "Reading")
	return done
}

func startProgressLine(ctx context.Context, out io.Writer, doing string) (_ context.Context, done func()) {
	const erase = "\r\x1b[K"
	var latest atomic.Pointer[progress.Count]
	var shower sync.WaitGroup
	latest.Store(&progress.Count{})
	ended, began := make(chan struct{}), time.Now()
	shower.Go(func() {
		for tick, before := time.Tick(progressEvery), ""; ; {
			select {
			case <-tick:
				if count := latest.Load(); doing != "" || count.Done > 0 {
					if fmt.Fprintf(out, "%s%s for %v", before, cmp.Or(doing, "Working"), time.Since(began).Round(time.Second)); count.Done > 0 {
						fmt.Fprint(out, ": ", count)
					}
					before = erase
				}
			case <-ended:
				fmt.Fprint(out, before)
				return
			}
		}
	})
	listening := progress.With(ctx, func(count progress.Count) { latest.Store(&count) })
	return listening, func() {
		close(ended)
		shower.Wait()
	}
}
