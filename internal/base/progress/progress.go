// Package progress lets long work say how far it has come, to whoever put a listener into its context.
package progress

import (
	"context"
	"fmt"
	"sync"
)

// Count says that so many of some things are done. Total is 0 if it is not known.
type Count struct {
	Things      string
	Done, Total int
}

func (c Count) String() string {
	if c.Total > 0 {
		return fmt.Sprintf("%d of %d %s", c.Done, c.Total, c.Things)
	}
	return fmt.Sprintf("%d %s", c.Done, c.Things)
}

// Listener hears how far some work has come. Calls never overlap.
type Listener func(Count)

type contextKey struct{}

// With returns a context whose work reports to a listener.
func With(ctx context.Context, listener Listener) context.Context {
	return context.WithValue(ctx, contextKey{}, listener)
}

// Report tells the context's listener, if it has one, and returns an error if the work is to stop.
func Report(ctx context.Context, things string, done, total int) error {
	if listener, listens := ctx.Value(contextKey{}).(Listener); listens {
		listener(Count{things, done, total})
	}
	return ctx.Err()
}

// Quiet is for a part of some work whose own progress would hide that of the whole.
func Quiet(ctx context.Context) context.Context { return With(ctx, func(Count) {}) }

// Counter reports for several goroutines that share some work.
type Counter struct {
	Things string
	Total  int

	mutex sync.Mutex
	done  int
}

// Add is [Report] for one more that is done.
func (c *Counter) Add(ctx context.Context) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.done++
	return Report(ctx, c.Things, c.done, c.Total)
}
