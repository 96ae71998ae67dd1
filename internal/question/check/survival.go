package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// loss is a single failure. where begins the place of pods that it takes.
type loss struct{ noun, label, where string }

var losses = []loss{{"node", corev1.LabelHostname, "on"}, {"zone", corev1.LabelTopologyZone, "in"}}

// spans reports whether pods that share a value of some label are lost together.
func (l loss) spans(key string) bool {
	return key == corev1.LabelHostname || l.noun == "zone" && strings.HasSuffix(key, "/zone")
}

// serves is false for what nobody waits on as on a server, or only on its own node.
func (s *subject) serves() bool {
	return !s.agent && s.workload.Kind != kube.Job && s.workload.Kind != kube.CronJob && s.workload.Kind != kube.Pod
}

// checkTogether goes by where the cluster's pods run now.
func checkTogether(c *checker, s *subject, survivable []loss) {
	pods := slices.DeleteFunc(workload.Pods(c.view, s.workload), func(pod *corev1.Pod) bool { return !kube.Placed(pod) || c.engine.Node(pod.Spec.NodeName) == nil })
	needs := harm.NeedsOf(c.view, s.workload, len(pods), &c.notes.Warnings)
	for _, l := range survivable {
		if !s.serves() || len(pods) == 0 || harm.Accepts(c.view, s.workload, l.noun) {
			continue
		}
		in, fullest := map[string]int{}, ""
		for _, pod := range pods {
			place := c.engine.Node(pod.Spec.NodeName).Labels[l.label]
			if in[place]++; place != "" && (fullest == "" || in[place] > in[fullest]) {
				fullest = place
			}
		}
		fix := fmt.Sprintf("Spread it over %ss. berth plan fail nodes --each %[1]s proves a change. If the risk is accepted, annotate it with %s: %[1]s.", l.noun, workload.AcceptRiskAnnotation)
		var data fact.Data
		switch left := len(pods) - in[fullest]; {
		case fullest == "" || left >= needs.Least || len(pods) < needs.Least:
			continue
		case len(pods) == 1 && s.replicas <= 1 && (s.isCritical() || s.isStateful()):
			message := "It is critical and has one replica, so the loss of " + fullest + " takes it down."
			if s.isStateful() {
				message = "It keeps state and has one replica, so the loss of " + fullest + " takes it down, and a dead node does not let go of it."
			}
			data = c.report(singleReplica, s.Object, "spec.replicas", message, "Run several if it can, or annotate it with "+workload.AcceptRiskAnnotation+": any.")
		case len(pods) == 1:
			return
		case left == 0:
			data = c.report(replicasTogether, s.Object, s.path, fmt.Sprintf("All its %d replicas are %s %s, whose loss takes it down.", len(pods), l.where, fullest), fix)
		default:
			data = c.report(majorityTogether, s.Object, s.path, fmt.Sprintf("%d of its %d replicas are %s %s, and it needs %d.%s", in[fullest], len(pods), l.where, fullest, needs.Least, unlessNoQuorum(needs)), fix)
		}
		data["workload"], data["loss"], data["domain"] = s.workload.Path(), l.noun, fullest
		return
	}
}

func unlessNoQuorum(needs harm.Needs) string {
	return pick(needs.Quorum && !needs.Stated, " If it needs no majority, annotate it with "+workload.QuorumAnnotation+": none.")
}

// domains returns the nodes or zones that a subject may use, or all if it is nil.
func (f *fleet) domains(l loss, s *subject) sets.Set[string] {
	found := sets.New[string]()
	classes := f.classes.all
	if s != nil {
		classes = f.classesFor(s).selectedBy(&s.pod.Spec)
	}
	for _, class := range classes {
		if s != nil && !reachable(&s.pod.Spec, class) {
			continue
		}
		if l.noun == "node" {
			found.Insert(class.names...)
		} else {
			found.Insert(class.Labels[l.label])
		}
	}
	return found
}

// places returns the nodes or zones to which the workload is confined, or nil if it is not known to be.
func (s side) places(l loss) sets.Set[string] {
	if s.spec.NodeName != "" {
		return sets.New(s.spec.NodeName)
	}
	if slices.ContainsFunc(podTermsOf(s.subject), func(t podTerm) bool {
		return t.required && !t.anti && l.spans(t.TopologyKey) && selectsLabels(t.LabelSelector, s.labels)
	}) {
		return sets.New("one " + l.noun)
	}
	// Karpenter's nodes of today are no bound on those that it would launch.
	if s.pod != nil && !slices.ContainsFunc(s.c.fleet.classesFor(s.subject).selectedBy(&s.pod.Spec), func(class *nodeClass) bool {
		return class.Labels[wellknown.KarpenterPool] != "" && reachable(&s.pod.Spec, class)
	}) {
		if open := s.c.fleet.domains(l, s.subject); open.Len() > 0 {
			return open
		}
	}
	byTerm, all := map[int]sets.Set[string]{}, sets.New[string]()
	forEachDemand(s.subject, func(d demand) {
		if listed := sets.New(d.Values...); (d.Field || l.spans(d.Key)) && d.Operator == corev1.NodeSelectorOpIn && (byTerm[d.term] == nil || listed.Len() < byTerm[d.term].Len()) {
			byTerm[d.term] = listed
		}
	})
	terms := kube.RequiredNodeTerms(s.spec)
	if byTerm[inSelector] != nil || len(terms) == 0 {
		return byTerm[inSelector]
	}
	for i := range terms {
		if byTerm[i] == nil {
			return nil
		}
		all = all.Union(byTerm[i])
	}
	return all
}

// outlasts reports whether so many replicas, spread as well as they can be, leave enough after a loss.
func outlasts(replicas, least int, places sets.Set[string]) bool {
	domains := cmp.Or(places.Len(), math.MaxInt32)
	return replicas-(replicas+domains-1)/domains >= least
}

// How firmly a workload's replicas are kept apart.
const (
	notApart = iota
	preferablyApart
	surelyApart
)

func (s side) apartness(l loss, replicas int) (most int) {
	keeps := func(key string, sure bool) {
		if key == l.label || l.noun == "node" && strings.HasSuffix(key, "/zone") {
			if most = max(most, preferablyApart); sure {
				most = surelyApart
			}
		}
	}
	for _, c := range s.spec.TopologySpreadConstraints {
		if selectsLabels(c.LabelSelector, s.labels) {
			keeps(c.TopologyKey, c.WhenUnsatisfiable == corev1.DoNotSchedule && int(c.MaxSkew) < replicas)
		}
	}
	for _, t := range podTermsOf(s.subject) {
		if t.anti && selectsLabels(t.LabelSelector, s.labels) {
			keeps(t.TopologyKey, t.required)
		}
	}
	return most
}

// leastReplicas is how few there may be, before the change and after it.
func (r *revision) leastReplicas() (before, after int) {
	before, after = r.was.replicas, r.is.replicas
	if hpa, scaled := r.was.hpa(); scaled {
		before = int(hpa.Bound(min(int32(before), 1)))
	}
	if hpa, scaled := r.is.hpa(); scaled {
		after = int(hpa.Bound(min(int32(after), 1)))
	} else if r.uncounted[r.is.key] || isAutoscaled(r.is.c, r.is.subject) {
		after = before
	}
	return before, after
}

// checkSurvival goes by the rules alone, and not by where pods happen to land, so that no harmless change trips it.
func checkSurvival(r *revision) {
	before, after := r.leastReplicas()
	needed := harm.NeedsOf(r.was.c.objects, r.was.key, before, &fact.Warnings{})
	needs := harm.NeedsOf(r.is.c.objects, r.is.key, after, &r.is.c.notes.Warnings)
	switch said := workload.Annotation(r.is.c.objects, r.is.key, workload.QuorumAnnotation) != ""; {
	case needs.Stated || said:
		needed = harm.NeedsOf(r.is.c.objects, r.is.key, before, &fact.Warnings{}) // to say what it needs makes nothing worse
	case needed.Quorum && after <= before:
		needs = harm.Needs{Least: after/2 + 1, Quorum: true}
	default: // a guess is no ground against more replicas
		needed, needs = harm.Needs{Least: 1}, harm.Needs{Least: 1}
	}
	if r.is.serves() && after > 0 && after < min(before, needs.Least) && needs.Stated {
		r.report(noLongerSurvives, "spec.replicas", fmt.Sprintf("It goes from %d to %s, and says itself that it needs %d.", before, words.Count(after, "replica"), needs.Least), "Keep them, or correct its annotation.")
		return
	}
	report := func() {}
	for _, l := range losses {
		if !r.is.serves() || after == 0 || harm.Accepts(r.is.c.objects, r.is.key, l.noun) || !outlasts(before, needed.Least, r.was.places(l)) {
			continue
		}
		severity, field, places := Warning, r.is.path, r.is.places(l)
		message, fix := "It no longer survives the loss of a "+l.noun+": ", fmt.Sprintf("Let it use more %ss.", l.noun)
		switch was, is := r.was.apartness(l, before), r.is.apartness(l, after); {
		case !outlasts(after, needs.Least, nil):
			field, fix = "spec.replicas", fmt.Sprintf("Keep at least %s.", words.Count(min(before, 2*needs.Least), "replica"))
			if message += fmt.Sprintf("it goes from %d to %s", before, words.Count(after, "replica")); needs.Least > 1 {
				message, fix = message+fmt.Sprintf(", and needs %d", needs.Least), fmt.Sprintf("Keep %s.", words.Count(before, "replica"))
			}
			message += "." + pick(needs.Least > 1, unlessNoQuorum(needs))
		case !outlasts(after, needs.Least, places):
			message += fmt.Sprintf("its pods can run only %s %s", l.where, words.And(sets.List(places)))
			message += pick(needs.Least > 1, fmt.Sprintf(", and it needs %d of %d", needs.Least, after)) + "." + pick(places.Len() > 1, unlessNoQuorum(needs))
		case is < was:
			if was-is < surelyApart {
				severity = Note
			}
			message, fix = fmt.Sprintf("Its replicas are no longer kept apart by %s as they were, so one failure may take them all.", l.noun), "Keep the spread or the anti-affinity."
		default:
			continue
		}
		report = func() {
			r.reportAs(severity, noLongerSurvives, field, message, fmt.Sprintf("%s If that is meant, annotate it with %s: %s.", fix, workload.AcceptRiskAnnotation, acceptance(l, field)))["loss"] = l.noun
		}
		if severity == Warning {
			break
		}
	}
	report()
}

// acceptance is the annotation's value that ends a finding. Too few replicas survive no loss.
func acceptance(l loss, field string) string {
	if l.noun == "node" && field == "spec.replicas" {
		return "any"
	}
	return l.noun
}
