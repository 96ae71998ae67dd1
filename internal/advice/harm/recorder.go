package harm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/steps"
)

// recorder listens to one playing of steps, and keeps what the verdict is made from.
type recorder struct {
	*steps.Player
	ctx     context.Context
	start   map[kube.Key]simulation.Replicas
	reasons *Reasons

	events []Event
	tracks map[kube.Key]*track
	nodes  *nodeLog
	// changes has the nodes that come or go.
	changes map[string]*NodeChange
	// consolidated says that an autoscaler has chosen to remove some node.
	consolidated bool
	// findings has those that show only while they happen.
	findings []Finding
	// dips has each budget at its lowest, if that was below what it asks for.
	dips     map[kube.Key]dip
	suspects suspects
	// doubts counts, by workload, the pods for which something that was not judged could change what happens.
	doubts map[kube.Key]doubt
	// guardUnready has the budgets that block a drain for a pod which is not Ready.
	guardUnready []kube.Key
	placed       int
	assumed      Assumed

	// formerOwners has the workload of each ReplicaSet or Job that is gone, as its pods outlast it, and of each orphan.
	formerOwners      map[kube.Key]kube.Key
	removedNamespaces map[string]bool
	// held has the objects that are kept still because they are in a loop.
	held []kube.Key
	// created has the pods of this instant, and preemptor is the pod for which others are being preempted, of the workload preempting.
	created               []kube.Key
	preemptor, preempting kube.Key
}

// doubt counts pods that may fare worse than they seem to, and better.
type doubt struct {
	worse, better int
	// hinge is what that depends on, if it can be named.
	hinge string
}

func (r *recorder) doubt(key kube.Key, d fact.Doubt) {
	r.Notes.Doubt(key.Path(), d)
	sum := r.doubts[key]
	if d.Worse {
		sum.worse++
	}
	if d.Better {
		sum.better++
	}
	sum.hinge = cmp.Or(sum.hinge, d.Hinge)
	r.doubts[key] = sum
}

func newRecorder(ctx context.Context, c *simulation.Cluster, start map[kube.Key]simulation.Replicas) *recorder {
	r := &recorder{
		ctx: ctx, changes: map[string]*NodeChange{},
		start: start, events: []Event{}, tracks: map[kube.Key]*track{}, dips: map[kube.Key]dip{},
		doubts: map[kube.Key]doubt{}, formerOwners: map[kube.Key]kube.Key{}, removedNamespaces: map[string]bool{},
		suspects: suspects{namespaces: map[string]bool{}, workloads: map[kube.Key]bool{}},
	}
	r.Player = steps.NewPlayer(ctx, c, r)
	return r
}

func (r *recorder) note(event Event) {
	event.AtSeconds = r.Elapsed()
	r.events = append(r.events, event)
}

func (r *recorder) notePod(kind EventType, t *track, pod *corev1.Pod, reason string) {
	r.note(Event{Type: kind, Pod: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Reason: reason, Workload: t.name, Bare: t.key.Kind == kube.Pod})
}

// end is when the last thing happened.
func (r *recorder) end() float64 {
	if len(r.events) == 0 {
		return 0
	}
	return r.events[len(r.events)-1].AtSeconds
}

func (r *recorder) workloadOf(pod *corev1.Pod) kube.Key {
	if len(r.formerOwners) > 0 {
		controller, owned := kube.ControllerOf(pod)
		if !owned {
			controller = kube.KeyOf(pod)
		}
		if former, known := r.formerOwners[controller]; known {
			return former
		}
	}
	return workload.KeyOf(r, pod)
}

func (r *recorder) namespaceGoes(name string) bool {
	return r.removedNamespaces[name] || store.TerminatingNamespace(r, name) != nil
}

func (r *recorder) track(key kube.Key) *track {
	t := r.tracks[key]
	if t == nil {
		before := r.start[key]
		t = &track{key: key, name: key.Path(), before: before, ready: before.Ready, worst: before.Ready}
		t.series = [][2]float64{{0, float64(t.ready)}}
		r.tracks[key] = t
	}
	return t
}

func (r *recorder) trackOf(pod *corev1.Pod) *track {
	t := r.track(r.workloadOf(pod))
	if !t.met {
		t.met, t.servesItsNode, t.priority = true, workload.ServesItsNode(r, pod), ptr.Deref(pod.Spec.Priority, 0)
	}
	return t
}

func (r *recorder) sortedTracks() []*track {
	return slices.SortedFunc(maps.Values(r.tracks), func(a, b *track) int { return strings.Compare(a.name, b.name) })
}

// StepBegins implements [steps.Listener].
func (r *recorder) StepBegins(step steps.Step) {
	r.note(Event{Type: StepBegun, Reason: step.Command()})
	if !step.Waits() {
		releaseLoops(r)
	}
}

// EvictionRefused implements [steps.Listener].
func (r *recorder) EvictionRefused(pod *corev1.Pod, cause string) {
	r.notePod(EvictionRefused, r.trackOf(pod), pod, cause)
}

// Blocked implements [steps.Listener].
func (r *recorder) Blocked(block steps.Block) { r.findings = append(r.findings, blockedStep(r, block)) }

// Changed implements [simulation.Observer].
func (r *recorder) Changed(change store.Change) {
	r.suspects.observe(change)
	switch change.Key.Kind {
	case kube.PersistentVolume:
		if volume, _ := change.Old.(*corev1.PersistentVolume); change.New == nil && volume.Spec.ClaimRef != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			r.findings = append(r.findings, deletedVolume(r, volume)...)
		}
	case kube.Pod:
		before, after := store.Versions[*corev1.Pod](change)
		podChanged(r, before, after)
	case kube.Node:
		before, after := store.Versions[*corev1.Node](change)
		nodeChanged(r, before, after)
	case kube.Namespace:
		r.removedNamespaces[change.Key.Name] = change.New == nil
	case kube.PodDisruptionBudget:
		before, after := store.Versions[*policyv1.PodDisruptionBudget](change)
		if before == nil || after == nil {
			return
		}
		healthy, lowest := after.Status.CurrentHealthy, r.dips[change.Key]
		if healthy < before.Status.CurrentHealthy && healthy < after.Status.DesiredHealthy && (lowest.budget == nil || healthy < lowest.budget.Status.CurrentHealthy) {
			r.dips[change.Key] = dip{after, r.Elapsed()}
		}
	case kube.Deployment, kube.StatefulSet, kube.DaemonSet, kube.Job, kube.ReplicaSet, kube.ReplicationController:
		workloadChanged(r, change)
	case kube.CronJob:
		if change.New == nil {
			r.track(change.Key).gone = true
		}
	default:
		if workload.AsDeployment(cmp.Or(change.New, change.Old)) != nil {
			workloadChanged(r, change)
		}
	}
}

func workloadChanged(r *recorder, change store.Change) {
	if change.Old != nil && change.New != nil {
		if len(change.Old.GetOwnerReferences()) != len(change.New.GetOwnerReferences()) {
			ownerChanged(r, change.Old, change.New)
		}
		if before, after := store.Versions[*batchv1.Job](change); after != nil && controllers.JobFailure(before) == "" && controllers.JobFailure(after) != "" {
			r.track(workload.KeyOf(r, after)).jobLoses(change.Key, 0)
		}
		if change.Old.GetGeneration() == change.New.GetGeneration() {
			return
		}
	}
	switch key := workload.KeyOf(r, cmp.Or(change.New, change.Old)); {
	case r.formerOwners[change.Key].Name != "" && change.New == nil: // an orphan
	case key == change.Key:
		t := r.track(key)
		t.gone = change.New == nil
		t.rolled = t.rolled || controllers.Rolls(change)
	case change.New == nil:
		r.formerOwners[change.Key] = key
	case change.Key.Kind == kube.Job:
		r.track(key) // its CronJob may want other pods now
	}
}

// Recorded implements [simulation.Observer].
func (r *recorder) Recorded(event controllers.Event) {
	switch {
	case event.Doubt != nil:
		r.doubt(workload.KeyOf(r, event.Object), *event.Doubt)
	case event.Reason == simulation.FailedAttachVolume:
		pod := event.Object.(*corev1.Pod)
		t := r.trackOf(pod)
		t.waitedForDisk = append(t.waitedForDisk, kube.KeyOf(pod))
		r.notePod(WaitsForDisk, t, pod, "it is still attached to "+r.WaitsForDisk(pod).Node)
		r.assumed.Disk = true
	case event.Reason == simulation.FailsToStart:
		pod := event.Object.(*corev1.Pod)
		r.trackOf(pod).failing = event
		r.notePod(FailsToStart, r.trackOf(pod), pod, event.Message)
		r.assumed.Fault = true
	case event.Reason == fleet.Launched:
		nodeLaunched(r, event.Object.(*corev1.Node), r.Fleet.LaunchOf(event.Object.GetName()))
	case event.Reason == fleet.Retiring:
		nodeRetires(r, event.Object.(*corev1.Node))
	case event.Reason == fleet.EvictionRefused:
		r.EvictionRefused(event.Object.(*corev1.Pod), event.Message)
	case event.Reason == simulation.Rescaled:
		r.Notes.Warnings.Add("%s", event.Message)
	case event.Reason == kube.Preempted:
		r.preemptor, r.preempting = kube.KeyOf(event.Related), workload.KeyOf(r, event.Related)
	case event.Cancelled:
		pod := event.Object.(*corev1.Pod)
		r.notePod(EvictionCancelled, r.trackOf(pod), pod, "")
	case event.Reason == controllers.FailedCreate:
		key := kube.KeyOf(event.Object)
		if pod, is := event.Related.(*corev1.Pod); is {
			key = r.workloadOf(pod)
		}
		t := r.track(key)
		cause := admission.CauseOf(event.Refusal) // each try is for a pod of another name
		if exceeded, is := errors.AsType[*admission.QuotaExceeded](cause); is {
			t.refusedBy = kube.KeyOf(exceeded.Quota)
		}
		refusal := cause.Error()
		if t.refusal == "" {
			r.note(Event{Type: NotCreated, Reason: refusal, Workload: t.name})
		}
		t.refusal = refusal
	case event.Reason == controllers.EvictionHeldBack:
		zone := kube.Key{Kind: "zone", Name: cmp.Or(event.Object.GetLabels()[corev1.LabelTopologyZone], "(none)")}
		r.findings = append(r.findings, Finding{Type: EvictionHeldBack, Key: zone, Message: words.Capital(event.Message) + ". Pods that stay on a dead node are not replaced."})
	}
}

// InstantEnds implements [steps.Listener]. Only now does it show which new pods stay Pending.
func (r *recorder) InstantEnds() (events int) {
	for _, key := range r.created {
		switch pod, _ := r.Get(key).(*corev1.Pod); {
		case !kube.Unplaced(pod):
		case kube.Gated(pod):
			r.notePod(Unschedulable, r.trackOf(pod), pod, "scheduling gates")
		case pod.Status.NominatedNodeName != "":
			r.notePod(Unschedulable, r.trackOf(pod), pod, "until its victims have left "+pod.Status.NominatedNodeName)
		default:
			r.notePod(Unschedulable, r.trackOf(pod), pod, "")
		}
	}
	r.created = r.created[:0]
	r.nodes.flush(r)
	return len(r.events)
}
