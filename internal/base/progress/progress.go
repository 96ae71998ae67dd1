// Package progress lets long work say how far it has come, to whoever put a listener into its context.
package progress

import (
	"context"
	"sync"
)

// Listener hears that so many of some things are done. Total is 0 if it is not known. Calls never overlap.
type Listener func(things string, done, total int)

type contextKey struct{}

// With returns a context whose work reports to a listener.
func With(ctx context.Context, listener Listener) context.Context {
	return context.WithValue(ctx, contextKey{}, listener)
}

// Report tells the context's listener, if it has one, and returns an error if the work is to stop.
func Report(ctx context.Context, things string, done, total int) error {
	if listener, listens := ctx.Value(contextKey{}).(Listener); listens {
		listener(things, done, total)
	}
	return ctx.Err()
}

// Quiet is for a part of some work whose own progress would hide that of the whole.
func Quiet(ctx context.Context) context.Context { return With(ctx, func(string, int, int) {}) }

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
