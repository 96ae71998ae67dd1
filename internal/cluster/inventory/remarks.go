package inventory

import (
	"fmt"

	"github.com/berth/berth/internal/base/words"
)

// Remark is a warning of which there may be many alike.
type Remark struct {
	// Warning tells of this one in full.
	Warning string
	// Gist is a sentence that fits all of its sort, and Where tells this one from the others.
	Gist, Where string
}

// RemarkOn gives the usual form: the place, the object if it is known, and the gist.
func RemarkOn(origin Origin, object, gist string) Remark {
	if object == "" {
		return Remark{origin.String() + ": " + gist, gist, origin.String()}
	}
	return Remark{origin.String() + ": " + object + ": " + gist, gist, origin.String()}
}

// Fold gives one warning for each gist, in the order of their first remarks.
func Fold(remarks []Remark) (warnings []string) {
	var firsts []Remark
	places := map[string][]string{}
	for _, remark := range remarks {
		if places[remark.Gist] == nil {
			firsts = append(firsts, remark)
		}
		places[remark.Gist] = append(places[remark.Gist], remark.Where)
	}
	for _, first := range firsts {
		warning := first.Warning
		if all := words.Unique(places[first.Gist]); len(all) > 1 {
			warning = fmt.Sprintf("In %d places (%s): %s", len(all), words.Some(all, words.Sample), first.Gist)
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
