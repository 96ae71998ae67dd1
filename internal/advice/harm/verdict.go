package harm

import (
	"slices"

	"github.com/berth/berth/internal/base/kube"
)

// Verdict sums up an outcome.
type Verdict string

// The verdicts. One is Unknown if something that Berth does not model or did not see could change it.
const (
	Harmless Verdict = "Harmless"
	Harmful  Verdict = "Harmful"
	Unknown  Verdict = "Unknown"
)

// Worse returns the verdict on two things together.
func (v Verdict) Worse(other Verdict) Verdict {
	if v == Harmless || other == Harmful {
		return other
	}
	return v
}

// doubtWhatWasRefused keeps a change to nodes from seeming harmless only because their pods, or the budgets, could not be listed.
func doubtWhatWasRefused(r *recorder, control *Outcome) {
	if !r.Silenced && len(r.NodesBefore) <= len(control.NodesBefore) {
		return
	}
	for kind, what := range map[kube.Kind]string{kube.Pod: "pods", kube.PodDisruptionBudget: "PodDisruptionBudgets"} {
		if gap, _ := r.Unseen.In(kind, ""); gap.Forbidden {
			key := kube.Key{Kind: kind}
			r.doubts[key] = doubt{worse: control.doubts[key].worse + 1, hinge: "the " + what + " that could not be listed"}
		}
	}
}

// doubtWhatIsAwaited makes a doubt that is there anyway count, since a step that waits for the workload hangs on it.
func doubtWhatIsAwaited(r, opening *recorder, control *Outcome) {
	for _, key := range r.Awaited {
		d := r.doubts[key]
		if d.worse == 0 && opening != nil {
			d = opening.doubts[key]
		}
		if d.worse > 0 {
			r.doubts[key] = doubt{worse: control.doubts[key].worse + 1, better: r.doubts[key].better, hinge: d.hinge}
		}
	}
}

func verdictOf(o, control *Outcome) Verdict {
	if o.CutShort {
		return Unknown
	}
	// Harm is certain unless the workload that it is done to may fare better than it seems to. No operator undoes an outage.
	doubtful := func(key kube.Key) bool { return o.doubts[key].better > 0 }
	certain := func(keys ...kube.Key) bool { return !slices.ContainsFunc(keys, doubtful) }
	if slices.ContainsFunc(o.Workloads, func(w Workload) bool { return w.BadNews && (certain(w.Key) || o.fails(w.Key)) }) ||
		slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.BadNews && certain(f.Key) && certain(f.hangsOn...) }) ||
		slices.ContainsFunc(o.Pending, func(w Pending) bool { return !w.Anyway && certain(w.Workload) }) {
		return Harmful
	}
	for key, d := range o.doubts {
		if d.worse > control.doubts[key].worse {
			return Unknown
		}
	}
	if !o.Harm.None() {
		return Unknown
	}
	return Harmless
}
