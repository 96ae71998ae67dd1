package inventory

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/kube"
)

// RecordAnnotation holds a [Record] as JSON on the first object of a snapshot: a List has no annotations of its own.
const RecordAnnotation = "berth/snapshot"

// snapshotVersion is the one that is written.
const snapshotVersion = 2

// Record is what a snapshot knows of its own making. Any kind that it does not name as unseen is complete.
type Record struct {
	// Version is that of the format, which says what fields are kept. The first had none.
	Version int       `json:"version,omitempty"`
	Now     time.Time `json:"now"`
	Unseen  Gaps      `json:"unseen,omitempty"`
}

// TakeRecord removes the records of snapshots from their objects, and returns the last.
func (inv *Inventory) TakeRecord() (record Record, found bool) {
	for obj := range inv.All() {
		if text, ok := obj.GetAnnotations()[RecordAnnotation]; ok {
			annotations := maps.Clone(obj.GetAnnotations())
			delete(annotations, RecordAnnotation)
			obj.SetAnnotations(annotations)
			record = Record{}
			found = json.Unmarshal([]byte(text), &record) == nil
		}
	}
	if record.Version < 2 {
		record.Version, record.Unseen = 1, append(record.Unseen, Gap{Kind: kube.ControllerRevision})
	}
	for i, gap := range record.Unseen {
		record.Unseen[i].Kind = cmp.Or(kube.KindNamed(string(gap.Kind)), gap.Kind)
	}
	return record, found
}

// Record returns what a snapshot of the inventory keeps of its making. That names a typed kind without its group.
func (inv *Inventory) Record() Record {
	record := Record{cmp.Or(inv.SnapshotVersion, snapshotVersion), inv.Now, slices.Clone(inv.Unseen)}
	if record.Version == 1 {
		record.Version, record.Unseen = 0, slices.DeleteFunc(record.Unseen, func(gap Gap) bool { return gap.Kind == kube.ControllerRevision })
	}
	for i, gap := range record.Unseen {
		if gap.Kind.Typed() {
			record.Unseen[i].Kind = kube.Kind(gap.Kind.Name())
		}
	}
	return record
}
