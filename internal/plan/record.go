package plan

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/words"
	"github.com/berth/berth/internal/workload"
)

// record is what a run notes for its verdict, beside the events and the tracks.
type record struct {
	placed int
	// unplaced has the pods that were created in this instant.
	unplaced []store.Key
	// preemptor is the pod for which others are being preempted.
	preemptor string
	// changedNodes has each node that changed as it was at first, or for a new one the node that it is like.
	changedNodes                    map[string]*corev1.Node
	removedNodes, removedNamespaces map[string]bool
	// dips has each budget at its lowest, if that was below what it asks for.
	dips map[store.Key]*policyv1.PodDisruptionBudget
	// assumed says which assumptions have come to matter.
	assumed struct{ start, stop, silence, job bool }
}

func newRecord() record {
	return record{
		changedNodes: map[string]*corev1.Node{}, removedNodes: map[string]bool{}, removedNamespaces: map[string]bool{},
		dips: map[store.Key]*policyv1.PodDisruptionBudget{},
	}
}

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

func (r *run) nodeAlive(name string) bool {
	return !r.removedNodes[name] && alive(store.Get[*corev1.Node](r, "", name))
}

func (r *run) serves(pod *corev1.Pod) bool {
	return kube.Ready(pod) && r.nodeAlive(pod.Spec.NodeName)
}

// Changed implements [simulation.Observer].
func (r *run) Changed(change store.Change) {
	switch change.Key.Kind {
	case store.Pod:
		r.podChanged(controllers.Versions[*corev1.Pod](change))
	case store.Node:
		r.nodeChanged(controllers.Versions[*corev1.Node](change))
	case store.Namespace:
		r.removedNamespaces[change.Key.Name] = change.New == nil
	case store.Budget:
		before, after := controllers.Versions[*policyv1.PodDisruptionBudget](change)
		if before == nil || after == nil {
			return
		}
		healthy, lowest := after.Status.CurrentHealthy, r.dips[change.Key]
		if healthy < before.Status.CurrentHealthy && healthy < after.Status.DesiredHealthy && (lowest == nil || healthy < lowest.Status.CurrentHealthy) {
			r.dips[change.Key] = after
		}
	case store.Deployment, store.StatefulSet, store.DaemonSet, store.Job, store.ReplicaSet, store.ReplicationController:
		obj := cmp.Or(change.New, change.Old)
		if _, owned := controllers.ControllerOf(obj); owned && change.Key.Kind == store.ReplicaSet {
			return
		}
		if change.Old == nil || change.New == nil || change.Old.GetGeneration() != change.New.GetGeneration() {
			t := r.track(change.Key)
			t.gone, t.rolled = change.New == nil, t.rolled || change.Old != nil && change.New != nil && controllers.TemplateChanged(change)
		}
	}
}

func (r *run) podChanged(before, after *corev1.Pod) {
	pod := cmp.Or(after, before)
	r.nodes.touch(pod.Spec.NodeName)
	t := r.trackOf(pod)
	if was, is := r.serves(before), r.serves(after); was && is && len(before.OwnerReferences) != len(after.OwnerReferences) {
		r.countReady(r.trackOf(before), -1)
		r.countReady(t, +1)
	} else if was && !is {
		r.countReady(t, -1)
	} else if is && !was {
		r.countReady(t, +1)
	}

	note := func(kind EventType, reason string) {
		r.note(Event{Type: kind, Pod: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Reason: reason, Workload: t.name})
	}
	if before == nil {
		note(Created, "")
		r.born(t, pod)
	}
	switch {
	case after != nil && after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		note(Scheduled, "")
		r.placed++
		r.assumed.start = true
		r.checkJudged(pod)
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodSucceeded:
		note(Completed, "")
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodFailed:
		note(Rejected, after.Status.Message)
		r.lost(t, pod, "its node rejects it ("+after.Status.Reason+")")
	case kube.Active(before) && !kube.Active(after):
		note(r.departure(t, pod))
		r.assumed.stop = r.assumed.stop || after != nil
	case before != nil && kube.Ready(after) && !kube.Ready(before):
		note(Ready, "")
		r.stillIfLooping(t, pod)
	}
	if after == nil {
		note(Gone, "")
	}
}

func (r *run) checkJudged(pod *corev1.Pod) {
	const mostWarnings = 20
	notes := r.Engine().NotJudged(pod)
	if r.volumesUnseen && kube.MountsClaim(pod) {
		notes = append(notes, "its volumes, which were not seen and may tie it to a zone or a node")
	}
	for _, note := range notes {
		if len(r.warnings) >= mostWarnings {
			r.warn("More pods have something that was not judged; `berth why` names it for each.")
			return
		}
		r.warn("Not judged for %s: %s.", nameOf(controllers.WorkloadOf(r, pod)), note)
	}
}

// departure words why a pod is told to stop, and notes what goes with it.
func (r *run) departure(t *track, pod *corev1.Pod) (kind EventType, reason string) {
	mark := ""
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.LastTransitionTime.Time.Equal(r.Now()) {
		mark = c.Reason
	}
	switch {
	case mark == controllers.ByTaint:
		deadline, _ := engine.Eviction(pod.Spec.Tolerations, r.Engine().Node(pod.Spec.NodeName).Spec.Taints)
		kind, reason = Evicted, "taint "+deadline.Taint.ToString()
		if engine.Tolerates(pod.Spec.Tolerations, deadline.Taint) {
			reason += ", tolerated for " + span(deadline.After)
		}
		r.lost(t, pod, reason)
	case mark == corev1.PodReasonPreemptionByScheduler:
		kind, reason = Preempted, "to make room for "+r.preemptor
	case mark == controllers.ByEvictionAPI:
		kind, reason = Evicted, r.cause.text
	case mark == controllers.ByPodGC:
		kind, reason = Deleted, "its node is gone"
	case r.cause.text != "" && r.cause.text != joining:
		kind, reason = Deleted, r.cause.text
	case t.gone || r.Get(t.key) == nil:
		return Deleted, "its owner is deleted"
	case t.rolled:
		return Deleted, "rollout"
	case t.key.Kind == store.DaemonSet:
		return Deleted, "the node is no longer one of its DaemonSet's"
	default:
		return Deleted, "no longer wanted"
	}
	if pod.Spec.NodeName != "" {
		r.disrupt(t, pod, reason)
	}
	return kind, reason
}

func (r *run) disrupt(t *track, pod *corev1.Pod, reason string) {
	t.disrupted++
	t.lastCause = reason
	if owner, _ := controllers.ControllerOf(pod); r.standsInFor(owner) {
		t.standIn = owner
	}
	r.assumed.job = r.assumed.job || t.key.Kind == store.Job
	if t.key.Kind == store.DaemonSet {
		return // what a daemon keeps on a node is about that node
	}
	count := func(loss *dataLoss, agreed bool, is func(corev1.Volume) bool) {
		if at := slices.IndexFunc(pod.Spec.Volumes, is); at >= 0 {
			*loss = dataLoss{loss.pods + 1, pod.Spec.Volumes[at].Name, loss.unasked || !agreed}
		}
	}
	count(&t.emptyDirs, r.cause.emptyDirGivenUp, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	count(&t.hostPaths, true, func(v corev1.Volume) bool { return v.HostPath != nil })
}

func (r *run) standsInFor(owner store.Key) bool {
	_, standsIn := r.StandIns.Replicas(owner)
	return standsIn
}

func (r *run) nodeChanged(before, after *corev1.Node) {
	name := cmp.Or(after, before).Name
	r.nodes.touch(name)
	note := func(kind EventType, reason string) { r.note(Event{Type: kind, Node: name, Reason: reason}) }
	wasAlive := !r.removedNodes[name] && alive(before)
	if r.removedNodes[name] = after == nil; wasAlive != r.nodeAlive(name) {
		r.powerChanged(name, !wasAlive)
	}
	if before == nil {
		note(NodeAdded, "")
		return
	}
	if r.changedNodes[name] == nil {
		r.changedNodes[name] = before
	}
	if after == nil {
		note(NodeRemoved, "")
		return
	}
	if failure := after.Annotations[controllers.FailureAnnotation]; failure != "" && failure != before.Annotations[controllers.FailureAnnotation] {
		note(NodeFailed, failure)
	} else if failure == "" && (before.Annotations[controllers.FailureAnnotation] != "" || !kube.NodeReady(before) && kube.NodeReady(after)) {
		note(NodeRecovered, "")
	}
	if kube.NodeReady(before) && !kube.NodeReady(after) {
		note(NodeNotReady, "")
	}
	if r.cause.text == joining {
		return
	}
	if !before.Spec.Unschedulable && after.Spec.Unschedulable {
		note(Cordoned, "")
	} else if before.Spec.Unschedulable && !after.Spec.Unschedulable {
		note(Uncordoned, "")
	}
	for _, taint := range taintsOnlyIn(before, after) {
		note(Untainted, taint.ToString())
	}
	for _, taint := range taintsOnlyIn(after, before) {
		note(Tainted, taint.ToString())
	}
}

// powerChanged counts a node's pods out when it dies, which is before Kubernetes notices, and in again when it is back.
func (r *run) powerChanged(node string, on bool) {
	for _, pod := range store.PodsOn(r, node) {
		if !kube.Ready(pod) {
			continue
		}
		if t := r.trackOf(pod); on {
			r.countReady(t, +1)
		} else {
			r.countReady(t, -1)
			t.struck = true
		}
	}
}

// taintsOnlyIn leaves out the taint that merely mirrors a cordon.
func taintsOnlyIn(node, other *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(kube.TaintsOnlyOn(node, other), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
}

// Recorded implements [simulation.Observer].
func (r *run) Recorded(event controllers.Event) {
	switch {
	case event.Reason == kube.Preempted:
		r.preemptor = store.KeyOf(event.Related).String()
	case event.Reason == controllers.TaintEvictionReason && strings.HasPrefix(event.Message, "Cancelling"):
		pod := event.Object.(*corev1.Pod)
		r.note(Event{Type: EvictionCancelled, Pod: store.KeyOf(pod).String(), Node: pod.Spec.NodeName, Workload: r.trackOf(pod).name})
	case event.Reason == controllers.FailedCreate:
		key := store.KeyOf(event.Object)
		if pod, is := event.Related.(*corev1.Pod); is {
			key = controllers.WorkloadOf(r, pod)
		}
		t := r.track(key)
		// Each try is for a pod of another name.
		_, refusal, _ := strings.Cut(event.Message, " is forbidden: ")
		if refusal = cmp.Or(refusal, strings.TrimPrefix(event.Message, "Error creating: ")); t.refusal == "" {
			r.note(Event{Type: NotCreated, Reason: refusal, Workload: t.name})
		}
		t.refusal = refusal
	case event.Reason == controllers.EvictionHeldBack:
		zone := store.Key{Kind: "zone", Name: cmp.Or(event.Object.GetLabels()[corev1.LabelTopologyZone], "(none)")}
		r.find(EvictionHeldBack, zone, false, "%s. Pods that stay on a dead node are not replaced.", words.Capital(event.Message))
	}
}

// endInstant notes what only shows once all that is due has been done.
func (r *run) endInstant() {
	for _, key := range r.unplaced {
		if pod, _ := r.Get(key).(*corev1.Pod); kube.Unplaced(pod) {
			event := Event{Type: Unschedulable, Pod: key.String(), Workload: r.trackOf(pod).name}
			if kube.Gated(pod) {
				event.Reason = "scheduling gates"
			} else if pod.Status.NominatedNodeName != "" {
				event.Reason = "until its victims have left " + pod.Status.NominatedNodeName
			}
			r.note(event)
		}
	}
	r.unplaced = r.unplaced[:0]
	r.nodes.flush(r)
}

// asksFor returns how many pods a workload wants now, if there is an object that says so.
func (p *planner) asksFor(key store.Key) (wanted int, known bool) {
	switch obj := p.Get(key).(type) {
	case nil, *corev1.Pod:
		return 0, false
	case *batchv1.Job:
		return int(controllers.WantedPods(obj, obj.Status.Active)), true
	case *appsv1.DaemonSet:
		wanted = int(p.DaemonSets.Desired(key))
		// A daemon serves its own node, so nobody misses it on one that is dead.
		for node := range p.Find(deadNodes, store.Term{}) {
			if p.DaemonSets.Belongs(key, node.(*corev1.Node)) {
				wanted--
			}
		}
		return wanted, true
	default:
		w, known := workload.Of(obj)
		return int(w.Replicas), known
	}
}

var deadNodes = &store.Index{Kind: store.Node, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if !alive(obj.(*corev1.Node)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}
