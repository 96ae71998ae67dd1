package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/berth/berth/internal/base/progress"
)

// progressEvery is how long work goes on before it shows, and then between two updates.
const progressEvery = 500 * time.Millisecond

// showProgress has the context's work tell a terminal how far it has come, on one line that done clears.
func showProgress(ctx context.Context, stderr io.Writer) (_ context.Context, done func()) {
	if !isTerminal(stderr) {
		return ctx, func() {}
	}
	line := &progressLine{out: stderr, next: time.Now().Add(progressEvery)}
	return progress.With(ctx, line.show), line.clear
}

type progressLine struct {
	out   io.Writer
	next  time.Time
	shown bool
}

func (l *progressLine) show(things string, done, total int) {
	if time.Now().Before(l.next) {
		return
	}
	l.clear()
	if l.next, l.shown = time.Now().Add(progressEvery), true; total > 0 {
		fmt.Fprintf(l.out, "%d of %d %s", done, total, things)
	} else {
		fmt.Fprintf(l.out, "%d %s", done, things)
	}
}

func (l *progressLine) clear() {
	if l.shown {
		fmt.Fprint(l.out, "\r\x1b[K")
	}
}
