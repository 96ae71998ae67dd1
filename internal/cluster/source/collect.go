package source

import (
	"cmp"
	"fmt"
	"strings"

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
	listed  map[kube.Kind]bool
	remarks []inventory.Remark
	// skipped and lost are the files of a dump's directory in which text was left out, and repeated the objects that it has twice.
	skipped, lost, repeated []string
	firstLoss               error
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
	c.remarks = append(c.remarks, r.remarks...)
	if r.skipped {
		c.skipped = append(c.skipped, from.origin.File)
	}
	if r.lost != nil {
		c.lost, c.firstLoss = append(c.lost, from.origin.File), cmp.Or(c.firstLoss, r.lost)
	}
	for _, obj := range r.objects {
		c.add(obj, from)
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

// add keeps the last of objects with one name, as applying them in order would.
func (c *collector) add(next decoded, from *chunk) {
	key := kube.KeyOf(next.Object)
	place, repeated := c.places[key]
	if !repeated || next.GetName() == "" {
		c.places[key] = len(c.objects)
		c.objects = append(c.objects, next)
		return
	}
	if c.decoder.mode == asDump && from.inDirectory {
		c.repeated = append(c.repeated, key.Describe())
	} else {
		c.remarks = append(c.remarks, inventory.Remark{
			Warning: fmt.Sprintf("%s is given twice, at %s and at %s: the later one counts.", key.Describe(), c.objects[place].origin, next.origin),
			Gist:    "an object is given twice, and the later one counts.", Where: key.Describe() + " at " + next.origin.String(),
		})
	}
	c.objects[place] = next
}

// warnings has a line for what was lost, and one for all that was skipped.
func (c *collector) warnings() (warnings []string) {
	some := func(names []string, noun string) string {
		names = words.Unique(names)
		return fmt.Sprintf("%s (%s)", words.Count(len(names), noun), words.Some(names, words.Sample))
	}
	if c.firstLoss != nil {
		warnings = append(warnings, fmt.Sprintf("The answer may be wrong: objects that Berth uses may be missing from %s. The first fault: %s.",
			some(c.lost, "broken file"), words.Clause(c.firstLoss.Error())))
	}
	var skipped []string
	if len(c.skipped) > 0 {
		skipped = append(skipped, "what Berth has no use for in "+some(c.skipped, "file"))
	}
	if len(c.repeated) > 0 {
		skipped = append(skipped, "all but the last copy of "+some(c.repeated, "object"))
	}
	if len(skipped) > 0 {
		warnings = append(warnings, "Skipped "+strings.Join(skipped, ", and ")+".")
	}
	return append(warnings, inventory.Fold(c.remarks)...)
}

func (c *collector) inventory() *inventory.Inventory {
	inv := &inventory.Inventory{Warnings: c.warnings()}
	for _, obj := range c.objects {
		inv.Add(obj.Object, obj.origin)
		inv.Strays = append(inv.Strays, obj.strays...)
		if obj.written != nil {
			inv.SetText(obj.Object, obj.written, obj.lines)
		}
	}
	return inv
}
