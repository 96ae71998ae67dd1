package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// evictionRetry is how long kubectl waits after the Eviction API has refused.
const evictionRetry = 5 * time.Second

type drain struct {
	selection
	force, ignoreDaemonSets, deleteEmptyDirData, disableEviction bool
	gracePeriod, skipWaitAfter                                   int64
	timeout                                                      time.Duration
	podSelector                                                  labels.Selector
}

func defineDrain(flags *pflag.FlagSet) builder {
	d := &drain{}
	d.addFlags(flags, false)
	flags.BoolVar(&d.force, "force", false, "go on even if there are pods with no controller")
	flags.BoolVar(&d.ignoreDaemonSets, "ignore-daemonsets", false, "leave DaemonSets' pods where they are")
	flags.BoolVar(&d.deleteEmptyDirData, "delete-emptydir-data", false, "go on even if there are pods with emptyDir volumes")
	flags.BoolVar(&d.disableEviction, "disable-eviction", false, "delete the pods, which passes by the budgets")
	flags.Int64Var(&d.gracePeriod, "grace-period", -1, "`seconds` that each pod gets to stop; if negative, its own")
	flags.Int64Var(&d.skipWaitAfter, "skip-wait-for-delete-timeout", 0, "do not wait for a pod that should have been gone this many `seconds` ago")
	flags.DurationVar(&d.timeout, "timeout", 0, "how long to wait for each node; 0 means for ever")
	podSelector := flags.String("pod-selector", "", "only the pods with these `labels`")
	return func(args []string, _ Scope) (_ action, err error) {
		if d.podSelector, err = labels.Parse(*podSelector); err != nil {
			return nil, errors.New("--pod-selector=<pod_selector> must be a valid label selector")
		}
		d.timeout = max(0, d.timeout)
		return d, d.parseNodeNames(args)
	}
}

// play cordons all the nodes and then empties one after another, as kubectl does.
func (d *drain) play(r *run) error {
	nodes, err := d.nodes(r)
	if err != nil {
		return err
	}
	r.cordon(nodes, true)
	for _, node := range nodes {
		if err := d.empty(r, node); err != nil {
			return err
		}
	}
	return nil
}

// podsToEvict returns the pods that must leave a node, or kubectl's refusal to begin.
func (d *drain) podsToEvict(r *run, node string) (pods []*corev1.Pod, err error) {
	objections := []string{
		"DaemonSet-managed Pods (use --ignore-daemonsets to ignore)",
		"Pods with local storage (use --delete-emptydir-data to override)",
		"Pods that declare no controller (use --force to override)",
	}
	objectedTo := make([][]string, len(objections))
	for _, pod := range store.PodsOn(r, node) {
		owner, owned := controllers.ControllerOf(pod)
		running, objection := !kube.Finished(pod), -1
		switch {
		case !d.podSelector.Matches(labels.Set(pod.Labels)) || d.overdue(r, pod) || kube.Static(pod):
		case running && owner.Kind == store.DaemonSet && d.ignoreDaemonSets:
		case running && owner.Kind == store.DaemonSet:
			objection = 0
		case running && !d.deleteEmptyDirData && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }):
			objection = 1
		case running && !d.force && !owned:
			objection = 2
		default:
			pods = append(pods, pod)
		}
		if objection >= 0 {
			objectedTo[objection] = append(objectedTo[objection], store.KeyOf(pod).String())
		}
	}
	var lines []string
	for i, names := range objectedTo {
		if len(names) > 0 {
			lines = append(lines, "cannot delete "+objections[i]+": "+strings.Join(names, ", "))
		}
	}
	if len(lines) > 0 {
		return nil, fmt.Errorf("unable to drain node %q:\n%s", node, strings.Join(lines, "\n"))
	}
	return pods, nil
}

func (d *drain) overdue(r *run, pod *corev1.Pod) bool {
	return d.skipWaitAfter > 0 && pod.DeletionTimestamp != nil && r.Now().Sub(pod.DeletionTimestamp.Time) > kube.Seconds(d.skipWaitAfter)
}

// empty evicts the pods of some nodes all at once, tries again while budgets refuse, and waits until they are gone.
func (d *drain) empty(r *run, nodes ...*corev1.Node) error {
	var left []*corev1.Pod
	for _, node := range nodes {
		pods, err := d.podsToEvict(r, node.Name)
		if err != nil {
			return err
		}
		left = append(left, pods...)
	}
	began, refusals := r.Now(), map[store.Key]error{}
	for retry := began; ; {
		evicted := false
		if !r.Now().Before(retry) {
			evicted = d.evict(r, left, refusals)
			retry = r.Now().Add(evictionRetry)
		}
		if left = d.stillThere(r, left); len(left) == 0 {
			return nil
		}
		next, more := r.Next()
		if slices.ContainsFunc(left, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
			// Asking again is of no use before something else has changed.
			if evicted || slices.ContainsFunc(left, func(pod *corev1.Pod) bool { return mayEvict(r, pod) }) {
				next, more = retry, true
			} else if more && next.After(retry) {
				retry = retry.Add((next.Sub(retry) + evictionRetry - 1) / evictionRetry * evictionRetry)
			}
		} else if !more && d.skipWaitAfter > 0 {
			latest := slices.MaxFunc(left, func(a, b *corev1.Pod) int { return a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time) })
			next, more = latest.DeletionTimestamp.Add(kube.Seconds(d.skipWaitAfter)+time.Second), true
		}
		if timedOut := d.timeout != forever && (!more || next.Sub(began) > d.timeout); timedOut || !more || r.exhausted() {
			if timedOut {
				r.advanceTo(began.Add(d.timeout))
			}
			return d.blocked(r, d.stillThere(r, left), refusals, timedOut)
		}
		r.advanceTo(next)
	}
}

func mayEvict(r *run, pod *corev1.Pod) bool {
	_, err := controllers.CheckEviction(r, pod)
	return pod.DeletionTimestamp == nil && err == nil
}

func (d *drain) evict(r *run, pods []*corev1.Pod, refusals map[store.Key]error) (evicted bool) {
	var grace *int64
	if d.gracePeriod >= 0 {
		grace = &d.gracePeriod
	}
	r.cause = cause{"drain", d.deleteEmptyDirData}
	for _, pod := range d.stillThere(r, pods) {
		key := store.KeyOf(pod)
		var err error
		switch {
		case pod.DeletionTimestamp != nil:
			continue
		case d.disableEviction:
			r.Delete(key, grace)
		default:
			err = controllers.Evict(r, pod, grace)
		}
		if err != nil && refusals[key] == nil {
			r.note(Event{Type: EvictionRefused, Pod: key.String(), Node: pod.Spec.NodeName, Reason: r.refusal(pod, err), Workload: r.trackOf(pod).name})
		}
		refusals[key], evicted = err, evicted || err == nil
	}
	r.cause = cause{}
	r.settle()
	return evicted
}

// refusal names the budgets that the API server's own message does not.
func (r *run) refusal(pod *corev1.Pod, err error) string {
	if budgets := controllers.BudgetsOf(r, pod); len(budgets) > 1 {
		var names []string
		for _, budget := range budgets {
			names = append(names, budget.Name)
		}
		return "it has more than one PodDisruptionBudget (" + words.And(names) + "), which the Eviction API does not support"
	}
	return words.Uncapital(controllers.RefusalCause(err))
}

// stillThere returns the present versions of the pods that kubectl would still wait for.
func (d *drain) stillThere(r *run, pods []*corev1.Pod) (left []*corev1.Pod) {
	for _, pod := range pods {
		if now, _ := r.Get(store.KeyOf(pod)).(*corev1.Pod); now != nil && now.UID == pod.UID && !d.overdue(r, now) {
			left = append(left, now)
		}
	}
	return left
}

func (d *drain) blocked(r *run, left []*corev1.Pod, refusals map[store.Key]error, timedOut bool) error {
	ending := "The drain never ends"
	if timedOut {
		ending = "The drain gives up after " + span(d.timeout)
	}
	said := map[string]bool{}
	for _, pod := range left {
		key := store.KeyOf(pod)
		why := "is still stopping."
		if _, err := controllers.CheckEviction(r, pod); pod.DeletionTimestamp == nil && (err != nil || refusals[key] != nil) {
			r.trackOf(pod).overBudget = true
			why = "cannot be evicted, because " + r.refusal(pod, cmp.Or(err, refusals[key])) + "." + r.whyBudgetStays(pod)
		} else if !r.nodeAlive(pod.Spec.NodeName) {
			why = "stays Terminating, because the node is dead. --skip-wait-for-delete-timeout would not wait for it."
		} else if !timedOut {
			why = "was stuck Terminating before this plan, as a finalizer can cause."
		}
		if !said[why] {
			said[why] = true
			r.find(BlockedDrain, store.NodeKey(pod.Spec.NodeName), true, "%s: %s %s", ending, key, why)
		}
	}
	return errBlocked
}

// whyBudgetStays says in a sentence why a pod's budget does not recover, if that can be told.
func (r *run) whyBudgetStays(pod *corev1.Pod) string {
	budgets := controllers.BudgetsOf(r, pod)
	if len(budgets) != 1 {
		return ""
	}
	budget := budgets[0]
	covered := controllers.SelectedPods(r, budget.Namespace, budget.Spec.Selector)
	if at := slices.IndexFunc(covered, kube.Unplaced); at >= 0 {
		return fmt.Sprintf(" %s would make up for it, but is Pending. %s", covered[at].Name, r.reasonFor(covered[at]))
	}
	if at := slices.IndexFunc(covered, func(p *corev1.Pod) bool { return kube.Active(p) && !kube.Ready(p) }); at >= 0 {
		return " " + covered[at].Name + " is not Ready."
	}
	if s := budget.Status; s.DesiredHealthy >= s.ExpectedPods && s.ExpectedPods > 0 {
		return " That budget allows no eviction even when every pod is healthy."
	}
	return ""
}
