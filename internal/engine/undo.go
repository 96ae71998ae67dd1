package engine

// Mark is a point that an engine can return to.
type Mark struct{ depth, length int }

// undoLog holds the inverse of each change since the outermost open checkpoint.
type undoLog struct {
	depth    int
	inverses []func()
}

// Checkpoint opens a what-if, which [Engine.Rollback] or [Engine.Commit] must
// end. Checkpoints nest; ending one ends those inside it.
func (e *Engine) Checkpoint() Mark {
	mark := Mark{e.undo.depth, len(e.undo.inverses)}
	e.undo.depth++
	return mark
}

// Rollback takes back every change since mark, at the cost of making them.
func (e *Engine) Rollback(mark Mark) {
	for i := len(e.undo.inverses) - 1; i >= mark.length; i-- {
		e.undo.inverses[i]()
	}
	clear(e.undo.inverses[mark.length:])
	e.undo = undoLog{mark.depth, e.undo.inverses[:mark.length]}
}

// Commit keeps the changes since mark. An outer checkpoint can still take them back.
func (e *Engine) Commit(mark Mark) {
	if e.undo.depth = mark.depth; mark.depth == 0 {
		e.undo.inverses = nil
	}
}

// change is the one way in which cluster state is written.
func change[T any](e *Engine, swap func(objectKey, *T) *T, key objectKey, next *T) {
	previous := swap(key, next)
	if e.undo.depth > 0 && previous != next {
		e.undo.inverses = append(e.undo.inverses, func() { swap(key, previous) })
	}
}
