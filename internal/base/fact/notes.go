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
	// several has the names in each warning that stands for many, by its format.
	several map[string][]string
}

// maxNamed is how many warnings there may be before further pods that were not judged are left to the caveats.
const maxNamed = 20

// Caveat adds a caveat, and a warning in the same words.
func (n *Notes) Caveat(code Code, subject, format string, args ...any) {
	n.add(Caveat{code, subject, fmt.Sprintf(format, args...)})
	n.Warnings.Add(format, args...)
}

// Several adds a caveat for each subject, and one warning for all that ever come with this format, which takes their names.
func (n *Notes) Several(code Code, subjects []string, format string) {
	for _, subject := range subjects {
		n.add(Caveat{code, subject, fmt.Sprintf(format, subject)})
	}
	n.warnOfSeveral(format, subjects...)
}

// Doubt adds the caveat of a doubt about a subject, and warns of it.
func (n *Notes) Doubt(subject string, d Doubt) {
	if d.Name == "" {
		n.Caveat(d.Code, subject, "%s", d.Message)
	} else if n.add(Caveat{d.Code, subject, fmt.Sprintf(d.Message, d.Name)}) {
		n.warnOfSeveral(d.Message, d.Name)
	}
}

func (n *Notes) warnOfSeveral(format string, names ...string) {
	if len(names) == 0 {
		return
	}
	if n.several == nil {
		n.several = map[string][]string{}
	}
	at := slices.Index(n.Warnings, n.warningOfSeveral(format))
	if n.several[format] = words.Unique(slices.Concat(n.several[format], names)); at >= 0 {
		n.Warnings[at] = n.warningOfSeveral(format)
	} else {
		n.Warnings = append(n.Warnings, n.warningOfSeveral(format))
	}
}

func (n *Notes) warningOfSeveral(format string) string {
	return fmt.Sprintf(format, words.Some(n.several[format], words.Sample))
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
	formats := map[string]string{}
	for format := range other.several {
		formats[other.warningOfSeveral(format)] = format
	}
	for _, warning := range other.Warnings {
		if format, ofSeveral := formats[warning]; ofSeveral {
			n.warnOfSeveral(format, other.several[format]...)
		} else {
			n.Warnings.Add("%s", warning)
		}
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
