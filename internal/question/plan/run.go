package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/question/why"
)

// maxEvents ends a run that no other guard has.
const maxEvents = 3_000_000

// run is one playing of steps, with its record.
type run struct {
	*planner
	stop  func()
	began time.Time
	start census
	// withoutSteps says that nothing is compared with a run without them.
	withoutSteps bool
	// terse says that only the harm is wanted, so no pod need be diagnosed.
	terse bool

	steps  []StepResult
	events []Event
	tracks map[store.Key]*track
	record
	nodes *nodeLog
	// held has the objects that are kept still because they are in a loop.
	held []store.Key
	// cause words the evictions and deletions that the present step makes itself.
	cause cause
	// sweep is the last step, if that is to be tried on one part of the cluster after another.
	sweep *sweep

	findings []Finding
	warnings []string
	// judged is set once the run has its result.
	judged *outcome

	explains         *why.Explainer
	explainsRevision int64
	diagnoses        int
}

type cause struct {
	text string
	// emptyDirGivenUp says that the user has agreed to lose such data.
	emptyDirGivenUp bool
}

func (p *planner) newRun(start census) *run {
	r := &run{planner: p, began: p.Now(), start: start, events: []Event{}, tracks: map[store.Key]*track{}, record: newRecord()}
	if p.options.TrackNodes {
		r.nodes = &nodeLog{changed: map[string]bool{}}
	}
	r.stop = p.Watch(r)
	return r
}

// continueFrom takes over what happened before the steps.
func (r *run) continueFrom(opening *run) {
	for _, event := range opening.events {
		event.Anyway = true
		r.events = append(r.events, event)
	}
	r.placed = opening.placed
	r.warnings = opening.warnings
}

// errBlocked is returned by a step that would wait for ever, once it has said why in a finding.
var errBlocked = errors.New("blocked")

// play runs the steps one after another as a shell would, and then lets the cluster come to rest.
func (r *run) play(steps []Step) error {
	r.nodes.begin(r)
	status := Done
	for i, step := range steps {
		if status != Done {
			r.steps = append(r.steps, StepResult{Command: step.Command, Status: NotReached})
			continue
		}
		if s, sweeps := step.action.(*sweep); sweeps && i == len(steps)-1 {
			r.sweep = s
			r.steps = append(r.steps, StepResult{step.Command, r.elapsed(), r.elapsed(), Done})
			break
		}
		at := r.elapsed()
		r.note(Event{Type: StepBegun, Reason: step.Command})
		if changesSomething(step) {
			r.releaseLoops()
		}
		err := step.action.play(r)
		r.cause = cause{}
		if errors.Is(err, errBlocked) {
			status = Blocked
		} else if err != nil {
			r.stop()
			return step.failed(err)
		}
		r.settle()
		r.steps = append(r.steps, StepResult{step.Command, at, r.elapsed(), status})
	}
	r.finish()
	return nil
}

// finish lets the cluster come to rest, and ends the record.
func (r *run) finish() {
	r.nodes.begin(r)
	r.waitFor(func() bool { return false }, forever)
	r.stop()
}

func (r *run) elapsed() float64 { return seconds(r.Now().Sub(r.began)) }

func (r *run) settle() {
	r.Settle()
	r.endInstant()
}

// advanceTo goes from one instant in which something happens to the next.
func (r *run) advanceTo(t time.Time) {
	for next, more := r.Next(); more && !next.After(t) && !r.exhausted(); next, more = r.Next() {
		r.AdvanceTo(next)
		r.endInstant()
	}
	if !r.exhausted() {
		r.AdvanceTo(t)
	}
}

// forever is the timeout of a wait that has none.
const forever = 0

// waitFor lets time pass until something holds, and reports whether it came to.
func (r *run) waitFor(done func() bool, timeout time.Duration) bool {
	deadline := r.Now().Add(timeout)
	for r.settle(); !done(); {
		next, more := r.Next()
		if timeout != forever && (!more || next.After(deadline)) {
			r.advanceTo(deadline)
			return false
		}
		if !more || r.exhausted() {
			return false
		}
		r.advanceTo(next)
	}
	return true
}

func (r *run) exhausted() bool {
	tooLong := r.Now().Sub(r.began) > 100*365*24*time.Hour
	if len(r.events) < maxEvents && !tooLong {
		return false
	}
	r.warn("The cluster had not come to rest after %d events in %s: this plan stops there, and is incomplete.", len(r.events), Span(r.elapsed()))
	return true
}

func (r *run) note(event Event) {
	event.AtSeconds = r.elapsed()
	r.events = append(r.events, event)
}

func (r *run) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

func (r *run) find(kind FindingType, subject store.Key, badNews bool, format string, args ...any) {
	r.findings = append(r.findings, Finding{Type: kind, Subject: nameOf(subject), Message: fmt.Sprintf(format, args...), BadNews: badNews})
}
