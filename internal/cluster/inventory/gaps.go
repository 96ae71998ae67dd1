package inventory

import "github.com/berth/berth/internal/base/kube"

// Gap is a kind that was not seen, or not in full.
type Gap struct {
	Kind kube.Kind `json:"kind"`
	// Forbidden is true if the API server refused the list, and false if a dump has none of the kind.
	Forbidden bool `json:"forbidden,omitempty"`
	// Failure is set if the refusal was a fault of the cluster, and no matter of rights: "500 Internal Server Error".
	Failure string `json:"failure,omitempty"`
	// Except names the one namespace in which the kind was seen, if any.
	Except string `json:"except,omitempty"`
}

// Gaps lists the kinds of which a cluster may have more than was read.
type Gaps []Gap

// In returns what is missing of a kind in a namespace, or in any if that is empty.
func (gaps Gaps) In(kind kube.Kind, namespace string) (Gap, bool) {
	for _, gap := range gaps {
		if gap.Kind == kind && (namespace == "" || gap.Except != namespace) {
			return gap, true
		}
	}
	return Gap{}, false
}

// Saw reports whether all objects of a kind were seen.
func (gaps Gaps) Saw(kind kube.Kind) bool {
	_, missing := gaps.In(kind, "")
	return !missing
}

// Saw reports whether all objects of a kind were seen.
func (inv *Inventory) Saw(kind kube.Kind) bool { return inv.Unseen.Saw(kind) }
