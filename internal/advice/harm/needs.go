package harm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/steps"
)

// Needs is how many ready pods a workload must have to do its work.
type Needs struct {
	Least int
	// Quorum says that they have to agree, and Stated that an annotation says so.
	Quorum, Stated bool
}

// leastQuorum is the size from which a majority outlasts the loss of a member.
const leastQuorum = 3

// NeedsOf goes by the annotations. Without any, a StatefulSet or an operator's cluster with disks needs its majority.
func NeedsOf(r store.Reader, key kube.Key, wanted int, warnings *fact.Warnings) Needs {
	number := func(annotation string, other ...string) (n int, word string) {
		word = workload.Annotation(r, key, annotation)
		n, err := strconv.Atoi(word)
		if word != "" && !slices.Contains(other, word) && (err != nil || n < 1) {
			warnings.Add("%s: %s is %q, and is ignored. It takes %s.", key.Describe(), annotation, word, words.Or(append([]string{"a number above 0"}, other...)))
			return 0, ""
		}
		return n, word
	}
	needs := Needs{Least: 1}
	switch n, word := number(workload.QuorumAnnotation, "majority", "none"); {
	case word == "majority" || n > 0:
		needs = Needs{cmp.Or(n, wanted/2+1), true, true}
	case word == "" && wanted >= leastQuorum && keepsState(r, key):
		needs = Needs{Least: wanted/2 + 1, Quorum: true}
	}
	if n, _ := number(workload.MinReplicasAnnotation); n > needs.Least || n > 0 && !needs.Stated {
		needs = Needs{Least: n, Stated: true}
	}
	return needs
}

func keepsState(r store.Reader, key kube.Key) bool {
	if !key.Kind.Custom() || workload.AsDeployment(r.Get(key)) != nil {
		return key.Kind == kube.StatefulSet
	}
	pods := workload.Pods(r, key)
	return len(pods) > 0 && kube.NamesClaim(&pods[0].Spec)
}

// noteShortfall is for a workload that keeps some pods, but for a while too few.
func (w *Workload) noteShortfall(r *recorder, t *track) {
	if !w.service || w.ReadyAtWorst == 0 || w.ReadyAtWorst >= w.ReadyBefore {
		return
	}
	// Members that are scaled away take their votes with them.
	needs := NeedsOf(r, w.Key, min(w.Wanted, t.before.Wanted), &r.Notes.Warnings)
	if w.ReadyAtWorst >= needs.Least || w.ReadyBefore < needs.Least || w.Wanted == 0 {
		return
	}
	w.Needs, w.needs = needs.Least, needs
	w.BelowSeconds = w.secondsBelow(float64(needs.Least), r.end())
}

func (w *Workload) shortfall() string {
	what, how := "has too few pods", "for "+words.Span(w.BelowSeconds)
	if w.needs.Quorum {
		what = "loses its majority"
	}
	if w.ReadyAfter < w.Needs {
		how = fmt.Sprintf("and stays at %d of %d", w.ReadyAfter, w.Wanted)
	}
	return what + " " + how
}

func shortfallFindings(workloads []Workload) (found []Finding) {
	for _, w := range workloads {
		if w.Needs == 0 || !w.BadNews {
			continue
		}
		f := Finding{
			Type: TooFewReplicas, Key: w.Key, BadNews: true, extent: w.Needs - w.ReadyAtWorst,
			Data:    fact.Data{"needed": w.Needs, "ready": w.ReadyAtWorst, "seconds": w.BelowSeconds, "stays": w.ReadyAfter < w.Needs},
			Message: fmt.Sprintf("It needs %d of its %s, and falls to %d.", w.Needs, words.Count(w.Wanted, "pod"), w.ReadyAtWorst),
		}
		if w.needs.Quorum {
			f.Type = QuorumLost
		}
		if !w.needs.Stated {
			f.Message += " If it needs no majority, say so with the annotation " + workload.QuorumAnnotation + ": none."
		}
		found = append(found, f)
	}
	return found
}

// Fails reports whether the steps keep it from doing its work at some moment: it has no pod, or fewer than it needs.
func (w *Workload) Fails() bool { return w.BadNews && w.service && (w.GoesDown() || w.Needs > 0) }

// Serves is false for a Job and for a daemon, whose count of ready pods says nothing of a service.
func (w *Workload) Serves() bool { return w.service }

// Lasts reports whether it is still failing in the end.
func (w *Workload) Lasts() bool { return w.StaysDown || w.ReadyAfter < w.Needs }

// LosesQuorum reports whether it fails for want of a majority.
func (w *Workload) LosesQuorum() bool { return w.needs.Quorum }

// Severity orders the harm to workloads, the greater the worse: one that fails before one that stays short, a higher
// priority before a lower, what lasts before what passes, and a lost majority before a lost server.
type Severity [4]int

// Compare is as [cmp.Compare].
func (s Severity) Compare(other Severity) int { return slices.Compare(s[:], other[:]) }

// Severity is for a workload with bad news.
func (w *Workload) Severity() Severity {
	bit := map[bool]int{true: 1}
	return Severity{bit[w.Fails()], int(w.Priority), bit[w.Lasts()], bit[w.LosesQuorum()]}
}

// Accepts reports whether a workload's team has accepted the loss of a "node", a "zone" or a label's value.
func Accepts(r store.Reader, key kube.Key, loss string) bool {
	return slices.ContainsFunc(strings.Split(workload.Annotation(r, key, workload.AcceptRiskAnnotation), ","), func(risk string) bool {
		return slices.Contains([]string{steps.LossLabel(loss), "any", "true"}, steps.LossLabel(strings.TrimSpace(risk)))
	})
}

// accept takes the bad news off all that befalls the workloads which accept a loss.
func accept(r *recorder, o *Outcome, loss string) {
	for i := range o.Workloads {
		if w := &o.Workloads[i]; w.BadNews && Accepts(r, w.Key, loss) {
			w.BadNews, o.Accepted = false, append(o.Accepted, w.Key)
		}
	}
	for i := range o.Findings {
		f := &o.Findings[i]
		f.BadNews = f.BadNews && slices.ContainsFunc(f.concerns(), func(key kube.Key) bool { return !Accepts(r, key, loss) })
	}
	o.Pending = slices.DeleteFunc(o.Pending, func(p Pending) bool { return !p.Anyway && Accepts(r, p.Workload, loss) })
	for key := range o.doubts {
		if Accepts(r, key, loss) {
			delete(o.doubts, key)
		}
	}
}
