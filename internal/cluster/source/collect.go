package source

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
)

// collector gathers results in the order of the input.
type collector struct {
	decoder *decoder
	objects []decoded
	places  map[kube.Key]int
	// untyped are the items of the present list that wait for its kind.
	untyped []untypedItem
	// listed holds the kinds of which there was a typed list, even an empty one.
	listed   map[kube.Kind]bool
	warnings []string
	repeats  int
}

func newCollector(d *decoder) *collector {
	return &collector{decoder: d, places: map[kube.Key]int{}, listed: map[kube.Kind]bool{}}
}

func (c *collector) collect(from *chunk, r *result) error {
	if r.err != nil {
		return r.err
	}
	for _, kind := range r.listed {
		c.listed[kube.KindNamed(kind)] = true
	}
	c.warnings = append(c.warnings, r.warnings...)
	for _, obj := range r.objects {
		c.add(obj)
	}
	c.untyped = append(c.untyped, r.untyped...)
	if from.role != listShell {
		return nil
	}
	waiting := c.untyped
	c.untyped = nil
	for i := range waiting {
		item := waiting[i]
		waiting[i] = untypedItem{}
		if err := c.collect(&item.chunk, new(c.decoder.decodeUntyped(&item, r.itemType))); err != nil {
			return err
		}
	}
	return nil
}

const repeatsNamed = 3

// add keeps the last of objects with one name, as applying them in order would.
func (c *collector) add(next decoded) {
	key := kube.KeyOf(next.Object)
	place, repeated := c.places[key]
	if !repeated || next.GetName() == "" {
		c.places[key] = len(c.objects)
		c.objects = append(c.objects, next)
		return
	}
	if c.repeats++; c.repeats <= repeatsNamed {
		c.warnings = append(c.warnings, fmt.Sprintf("%s is given twice, at %s and at %s: the later one counts.",
			key.Describe(), c.objects[place].origin, next.origin))
	}
	c.objects[place] = next
}

func (c *collector) inventory() *inventory.Inventory {
	inv := &inventory.Inventory{Warnings: slices.Compact(c.warnings)}
	if more := c.repeats - repeatsNamed; more > 0 {
		inv.Warnings.Add("%s given twice too.", words.Count(more, "more object")+words.Agree(more, " is", " are"))
	}
	for _, obj := range c.objects {
		inv.Add(obj.Object, obj.origin)
		inv.Strays = append(inv.Strays, obj.strays...)
		if obj.written != nil {
			inv.SetText(obj.Object, obj.written, obj.lines)
		}
	}
	return inv
}
