package inventory

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// text is a manifest as it was written.
type text struct {
	json  []byte
	lines map[string]int
}

// SetText records a manifest's own JSON, and where its fields stand, by paths such as "spec.tolerations[0].key".
func (inv *Inventory) SetText(obj kube.Object, json []byte, lines map[string]int) {
	if inv.texts == nil {
		inv.texts = map[kube.Object]text{}
	}
	inv.texts[obj] = text{json, lines}
}

// Written returns a manifest's own JSON, which unlike its object tells a field that is false from one that is left out.
func (inv *Inventory) Written(obj kube.Object) []byte { return inv.texts[obj].json }

// UnjudgedKinds warns of each custom kind among the manifests that makes pods, for the commands that judge none of those.
func (inv *Inventory) UnjudgedKinds() []string {
	const unjudged = "%s (%s) makes pods, but is not a kind that Berth knows: they are not judged."
	var remarks []Remark
	for _, obj := range inv.Others {
		if workload.MakesPods(obj) {
			remark := RemarkOn(inv.Origin(obj), "", fmt.Sprintf(unjudged, kube.KeyOf(obj).Describe(), obj.GetAPIVersion()))
			remark.Gist = fmt.Sprintf(unjudged, obj.GetKind(), obj.GetAPIVersion())
			remarks = append(remarks, remark)
		}
	}
	return Fold(remarks)
}

// FieldOrigin tells where a field of a manifest stands, or else the nearest that encloses it. For an object of a dump
// it is the object's origin.
func (inv *Inventory) FieldOrigin(obj kube.Object, path string) Origin {
	origin := inv.Origin(obj)
	origin.Line = NearestLine(inv.texts[obj].lines, path, origin.Line)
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
