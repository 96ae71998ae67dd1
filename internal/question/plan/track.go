package plan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// track follows one workload through a run.
type track struct {
	key    store.Key
	name   string
	before headcount
	ready  int
	worst  int
	series [][2]float64

	// gone says that the workload itself was deleted, and rolled that a step changed its template.
	gone, rolled bool
	// disrupted counts the pods that were taken from it: evicted, preempted or deleted by hand.
	disrupted int
	lastCause string
	// struck says that a node died under it.
	struck bool
	// overBudget says that its budget was broken, or blocks a drain.
	overBudget bool
	emptyDirs  dataLoss
	hostPaths  dataLoss
	// refusal is why its latest pod was not created.
	refusal string
	standIn store.Key
	lineage
}

type dataLoss struct {
	pods    int
	volume  string
	unasked bool
}

func (r *run) track(key store.Key) *track {
	t := r.tracks[key]
	if t == nil {
		before := r.start[key]
		t = &track{key: key, name: nameOf(key), before: before, ready: before.ready, worst: before.ready}
		t.series = [][2]float64{{0, float64(t.ready)}}
		r.tracks[key] = t
	}
	return t
}

func (r *run) trackOf(pod *corev1.Pod) *track { return r.track(controllers.WorkloadOf(r, pod)) }

func (r *run) countReady(t *track, delta int) {
	t.ready += delta
	t.worst = min(t.worst, t.ready)
	// Within an instant only the turning points are kept.
	point, n := [2]float64{r.elapsed(), float64(t.ready)}, len(t.series)
	if n > 1 && t.series[n-1][0] == point[0] && (t.series[n-1][1] < t.series[n-2][1]) == (delta < 0) {
		t.series[n-1] = point
	} else {
		t.series = append(t.series, point)
	}
}

func (r *run) sortedTracks() []*track {
	return slices.SortedFunc(maps.Values(r.tracks), func(a, b *track) int { return strings.Compare(a.name, b.name) })
}
