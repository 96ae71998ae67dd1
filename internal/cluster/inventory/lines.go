package inventory

import (
	"strings"

	"github.com/berth/berth/internal/base/kube"
)

// SetFieldLines records where the fields of obj stand, by paths such as "spec.tolerations[0].key".
func (inv *Inventory) SetFieldLines(obj kube.Object, lines map[string]int) {
	if inv.fieldLines == nil {
		inv.fieldLines = map[kube.Object]map[string]int{}
	}
	inv.fieldLines[obj] = lines
}

// FieldOrigin tells where a field of a manifest stands, or else the nearest that encloses it. For an object of a dump
// it is the object's origin.
func (inv *Inventory) FieldOrigin(obj kube.Object, path string) Origin {
	origin := inv.Origin(obj)
	origin.Line = NearestLine(inv.fieldLines[obj], path, origin.Line)
	return origin
}

// NearestLine looks up a path, then those that enclose it.
func NearestLine(lines map[string]int, path string, otherwise int) int {
	for ; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if line, ok := lines[path]; ok {
			return line
		}
	}
	return otherwise
}
