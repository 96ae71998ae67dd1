//go:build reference

package scenario

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"slices"
	"testing"
)

var (
	file  = flag.String("record", "", "add to this `file` the scenarios that it lacks")
	first = flag.Uint64("first", 1, "the first seed to record")
	count = flag.Uint64("seeds", 300, "how many seeds to record")
)

// TestRecord is the recorder's command line: see docs/testing.md.
func TestRecord(t *testing.T) {
	if *file == "" {
		t.Skip("no -record")
	}
	recordings, err := Read(*file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	var seeds []uint64
	for seed := *first; seed < *first+*count; seed++ {
		if !slices.ContainsFunc(recordings, func(r *Recording) bool { return r.Seed == seed }) {
			seeds = append(seeds, seed)
		}
	}
	Record(t, seeds, func(r *Recording) {
		recordings = append(recordings, r)
		if len(recordings)%10 == 0 {
			save(t, recordings) // an interrupted run keeps what it has
		}
	})
	save(t, recordings)
}

func save(t *testing.T, recordings []*Recording) {
	slices.SortFunc(recordings, func(a, b *Recording) int { return cmp.Compare(a.Seed, b.Seed) })
	out, err := os.Create(*file)
	if err == nil {
		err = errors.Join(Write(out, recordings), out.Close())
	}
	if err != nil {
		t.Error(err)
	}
}
