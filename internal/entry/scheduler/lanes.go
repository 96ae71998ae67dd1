package scheduler

import "context"

// lane bounds the writes of one sort that are under way. Each is prepared only
// when its turn comes, so that it says what is true by then.
type lane struct {
	limit, busy int
	backlog     []func()
}

// inTurn calls start, which may call [term.write] once, as soon as the lane has room.
func (t *term) inTurn(l *lane, start func()) {
	l.backlog = append(l.backlog, start)
	t.advance(l)
}

func (t *term) advance(l *lane) {
	for l.busy < l.limit && len(l.backlog) > 0 && !t.stopping {
		start := l.backlog[0]
		l.backlog[0], l.backlog = nil, l.backlog[1:]
		start()
	}
}

// write runs a request beside the loop, and then done in it. If the API server is in trouble,
// the request keeps its place in the lane a while longer, which slows the whole lane down.
func (t *term) write(l *lane, request func(context.Context) error, done func(error)) {
	l.busy++
	free := func() {
		l.busy--
		t.advance(l)
	}
	t.workers.Go(func() {
		err := request(t.ctx)
		t.post(func() {
			done(err)
			if rest := respite(err); rest > 0 {
				t.after(rest, free)
			} else {
				free()
			}
		})
	})
}
