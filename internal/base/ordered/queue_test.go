package ordered

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueAgreesWithAPlainList(t *testing.T) {
	type item struct{ value, position int }
	byValue := func(a, b *item) int { return a.value - b.value }
	queue := NewQueue(byValue, func(it *item, position int) { it.position = position })
	random := rand.New(rand.NewPCG(1, 2))
	var list []*item
	for range 5000 {
		if len(list) == 0 || random.IntN(5) < 3 {
			list = append(list, &item{value: random.IntN(1000)})
			queue.Add(list[len(list)-1])
		} else {
			at := random.IntN(len(list))
			if removed := queue.Remove(list[at].position); removed != list[at] {
				t.Fatalf("removed %v, want %v", removed, list[at])
			}
			list = slices.Delete(list, at, at+1)
		}
		if queue.Len() != len(list) || len(list) > 0 && queue.First().value != slices.MinFunc(list, byValue).value {
			t.Fatalf("%d items with %v first, from %v", queue.Len(), queue.First(), list)
		}
	}
}
