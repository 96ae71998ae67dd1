package inventory

import (
	"encoding/json"
	"maps"
	"time"
)

// RecordAnnotation holds a [Record] as JSON on the first object of a snapshot: a List has no annotations of its own.
const RecordAnnotation = "berth/snapshot"

// Record is what a snapshot knows of its own making. Any kind that it does not name as unseen is complete.
type Record struct {
	Now    time.Time `json:"now"`
	Unseen []Gap     `json:"unseen,omitempty"`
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
	return record, found
}
