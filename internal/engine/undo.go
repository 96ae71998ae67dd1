package engine

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/undo"
)

// Checkpoint opens a what-if, which [Engine.Rollback] must end. Checkpoints nest; ending one ends those inside it.
func (e *Engine) Checkpoint() undo.Mark { return e.journal.Checkpoint() }

// Rollback takes back every change since mark, at the cost of making them.
func (e *Engine) Rollback(mark undo.Mark) { e.journal.Rollback(mark) }

// change is the one way in which cluster state is written.
func change[T any](e *Engine, swap func(types.NamespacedName, *T) *T, key types.NamespacedName, next *T) {
	previous := swap(key, next)
	if e.journal.Recording() && previous != next {
		e.journal.OnRollback(func() { swap(key, previous) })
	}
}
