package fact

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

// Warnings are whole sentences, each told once.
type Warnings []string

// Add appends a warning, unless it is there already.
func (w *Warnings) Add(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}

// Notes collects what an answer says beside its verdict. The zero value is ready to use.
type Notes struct {
	Warnings Warnings
	caveats  []Caveat
	told     map[Caveat]bool
}

// maxNamed is how many warnings there may be before further pods that were not judged are left to the caveats.
const maxNamed = 20

// Caveat adds a caveat, and a warning in the same words.
func (n *Notes) Caveat(code Code, subject, format string, args ...any) {
	n.add(Caveat{code, subject, fmt.Sprintf(format, args...)})
	n.Warnings.Add(format, args...)
}

// Several adds a caveat for each subject, and one warning for all. The format takes their names.
func (n *Notes) Several(code Code, subjects []string, format string) {
	for _, subject := range subjects {
		n.add(Caveat{code, subject, fmt.Sprintf(format, subject)})
	}
	if len(subjects) > 0 {
		n.Warnings.Add(format, words.Some(subjects, words.Sample))
	}
}

// NotJudged adds a caveat for each thing that was left out for a workload's pod, and warns of it.
func (n *Notes) NotJudged(workload kube.Key, unjudged []Unjudged) {
	for _, u := range unjudged {
		switch caveat := u.About(workload); {
		case !n.add(caveat) || u.Code == PodsUnseen: // the reading has warned of that
		case len(n.Warnings) < maxNamed:
			n.Warnings.Add("%s", caveat.Message)
		default:
			n.Warnings.Add("More pods have something that was not judged; `berth why` names it for each.")
		}
	}
}

// Merge adds all of other's notes.
func (n *Notes) Merge(other *Notes) {
	for _, caveat := range other.caveats {
		n.add(caveat)
	}
	for _, warning := range other.Warnings {
		n.Warnings.Add("%s", warning)
	}
}

// Caveats returns them in the order in which they came.
func (n *Notes) Caveats() []Caveat { return append([]Caveat{}, n.caveats...) }

func (n *Notes) add(caveat Caveat) (isNew bool) {
	if n.told[caveat] {
		return false
	}
	if n.told == nil {
		n.told = map[Caveat]bool{}
	}
	n.told[caveat], n.caveats = true, append(n.caveats, caveat)
	return true
}
