package scheduler

import "context"

// writePool bounds the writes of one sort that are under way. Each is prepared only
// when its turn comes, so that it says what is true by then.
type writePool struct {
	limit, busy int
	backlog     []func()
}

// inTurn calls start, which may call [leaderSession.write] once, as soon as the writePool has room.
func (t *leaderSession) inTurn(l *writePool, start func()) {
	l.backlog = append(l.backlog, start)
	t.advance(l)
}

func (t *leaderSession) advance(l *writePool) {
	for l.busy < l.limit && len(l.backlog) > 0 && !t.stopping {
		start := l.backlog[0]
		l.backlog[0], l.backlog = nil, l.backlog[1:]
		start()
	}
}

// write runs a request beside the loop, and then done in it. If the API server is in trouble,
// the request keeps its place in the writePool a while longer, which slows the whole writePool down.
func (t *leaderSession) write(l *writePool, request func(context.Context) error, done func(error)) {
	l.busy++
	free := func() {
		l.busy--
		t.advance(l)
	}
	t.workers.Go(func() {
		err := request(t.ctx)
		t.post(func() {
			done(err)
			if rest := serverBackoff(err); rest > 0 {
				t.after(rest, free)
			} else {
				free()
			}
		})
	})
}
