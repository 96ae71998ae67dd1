package scheduler

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestManualListsTheMetrics(t *testing.T) {
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	const own = `((?:scheduler|berth|leader|taint)_\w+)`
	descriptions, described := make(chan *prometheus.Desc, 1000), ""
	newMetrics().registry.Describe(descriptions)
	for len(descriptions) > 0 {
		described += (<-descriptions).String()
	}
	page, err := os.ReadFile("../../../docs/run.md")
	if err != nil {
		t.Fatal(err)
	}
	if served, listed := names(`fqName: "`+own, described), names("`"+own+"`", string(page)); len(served) == 0 || !slices.Equal(served, listed) {
		t.Errorf("served %v\nlisted %v", served, listed)
	}
}
