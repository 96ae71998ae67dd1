package trouble

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// refused words an admission's refusal of so many pods, and offers what would lift it.
func (t *Trouble) refused(e Evidence, owner *diagnose.Owner, makers []workload.Workload, refusal error, pods int) {
	refusal = admission.CauseOf(refusal)
	t.Clause = "the API server refuses its pods: " + words.Clause(refusal.Error())
	if exceeded, is := errors.AsType[*admission.QuotaExceeded](refusal); is {
		t.overQuota(e, owner, exceeded, pods, retry(e, makers))
		return
	}
	if insecure, is := errors.AsType[*admission.Insecure](refusal); is {
		t.Data = fact.Data{"namespace": owner.Namespace, "level": insecure.Level.Level}
		t.Clause = fmt.Sprintf("the API server refuses its pods, as they do not meet the Pod Security level %s of the namespace %s", insecure.Level.Level, owner.Namespace)
		t.Notes = append(t.Notes, "They fail on: "+insecure.Detail+".")
		return
	}
	for _, limits := range store.List[*corev1.LimitRange](e, owner.Namespace) {
		if apierrors.IsInvalid(refusal) && strings.Contains(refusal.Error(), " limit of ") &&
			slices.ContainsFunc(limits.Spec.Limits, func(item corev1.LimitRangeItem) bool { return len(item.Default) > 0 }) {
			t.Notes = append(t.Notes, "The LimitRange "+limits.Name+" gives a limit to each container that sets none. Set a limit that is at least the request.")
		}
	}
	spec := &makers[0].Template.Spec
	t.correctClass(e, kube.PriorityClass, spec.PriorityClassName, func(p *corev1.PodTemplateSpec, name string) { p.Spec.PriorityClassName = name }, owner)
	t.correctClass(e, kube.RuntimeClass, ptr.Deref(spec.RuntimeClassName, ""), func(p *corev1.PodTemplateSpec, name string) { p.Spec.RuntimeClassName = &name }, owner)
}

// correctClass is for a class that does not exist, where one of nearly its name does.
func (t *Trouble) correctClass(e Evidence, kind kube.Kind, name string, set func(*corev1.PodTemplateSpec, string), owner *diagnose.Owner) {
	if _, system := admission.SystemPriorities[name]; name == "" || system || e.Get(kube.Key{Kind: kind, Name: name}) != nil {
		return
	}
	for class := range e.List(kind, "") {
		if meant := class.GetName(); nearmiss.Word(meant, name) {
			t.Clause = fmt.Sprintf("the API server refuses its pods. The %s %s does not exist, but %s does", kind.Name(), name, meant)
			t.offer(diagnose.Change{
				Code: "CorrectClassName", Subject: kind.Name(), Data: fact.Data{"to": meant}, Cost: diagnose.CostSlip,
				Summary: fmt.Sprintf("give %s the %s %s", owner.Key, kind.Name(), meant), Template: func(p *corev1.PodTemplateSpec) { set(p, meant) },
			})
			return
		}
	}
}

// demandOn adds up what is used of a quota, and what all the workloads need that it refuses. Any of them may take new room first.
func demandOn(e Evidence, owner *diagnose.Owner, exceeded *admission.QuotaExceeded, pods int) (demand corev1.ResourceList, rivals []string) {
	demand = corev1.ResourceList{}
	add := func(each corev1.ResourceList, pods int) {
		for name, amount := range each {
			amount = amount.DeepCopy()
			amount.Mul(int64(pods))
			amount.Add(demand[name])
			demand[name] = amount
		}
	}
	add(exceeded.Quota.Status.Used, 1)
	add(exceeded.Usage, pods)
	for _, kind := range workload.Kinds {
		for obj := range e.List(kind, owner.Namespace) {
			key := kube.KeyOf(obj)
			if key == owner.Workload || key != workload.KeyOf(e, obj) {
				continue
			}
			if missing, makers := diagnose.StandingOf(e, key).Missing, makersOf(e, key); missing > 0 && len(makers) > 0 {
				if other, is := errors.AsType[*admission.QuotaExceeded](admission.CauseOf(refusalOfNext(e, makers[0]))); is && other.Quota.Name == exceeded.Quota.Name {
					add(other.Usage, missing)
					rivals = append(rivals, key.String())
				}
			}
		}
	}
	slices.Sort(rivals)
	return demand, rivals
}

func (t *Trouble) overQuota(e Evidence, owner *diagnose.Owner, exceeded *admission.QuotaExceeded, pods int, retry diagnose.Change) {
	retry.Summary = ""
	quota, raised := exceeded.Quota, corev1.ResourceList{}
	demand, rivals := demandOn(e, owner, exceeded, pods)
	effects := []string{"Somebody has set that limit on purpose, so ask them."}
	if len(rivals) > 0 {
		effects = append(effects, "The amount includes room for "+words.Some(rivals, words.Sample)+", which it refuses too.")
	}
	var used, raises []string
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		each, taken, hard, needed := exceeded.Usage[name], quota.Status.Used[name], quota.Spec.Hard[name], demand[name]
		if needed.Cmp(hard) > 0 && needed.Cmp(taken) > 0 { // also what would run out next
			raised[name], raises = needed, append(raises, fmt.Sprintf("%s %s", &needed, name))
		}
		if _, lacking := exceeded.Requested[name]; lacking {
			used, t.Notes = append(used, fmt.Sprintf("%s of %s %s", &taken, &hard, name)), append(t.Notes, fmt.Sprintf("Each further pod needs %s %s.", &each, name))
		}
	}
	t.Code, t.Data, t.Inspect = QuotaExceeded, fact.Data{"quota": quota.Name, "resources": slices.Sorted(maps.Keys(exceeded.Requested))}, nil
	t.Clause = "the ResourceQuota " + quota.Name + " has no room for more pods. In use: " + words.And(used)
	if onlyStale(e, exceeded) {
		t.Clause, t.Waits = t.Clause+". That count is stale, and Kubernetes corrects it within five minutes", true
		return
	}
	fields := fact.Data{"hard": raised}
	t.offer(diagnose.Change{
		Code: "RaiseQuota", Subject: quota.Name, Summary: "raise the ResourceQuota " + quota.Name + " to " + words.And(raises), Cost: diagnose.CostCapacity,
		Commands: []kube.Command{kube.Kubectl(quota.Namespace, "patch", "resourcequota", quota.Name, "-p", kube.JSON(fact.Data{"spec": fields}))},
		Edits:    []diagnose.Edit{{Object: kube.KeyOf(quota), Path: "spec.hard", Fields: amounts(raised)}},
		Effects:  effects,
	}, retry)
}

// onlyStale reports whether a quota would take the pod if its status were up to date.
func onlyStale(e Evidence, exceeded *admission.QuotaExceeded) bool {
	quota, pods := exceeded.Quota, slices.Collect(e.List(kube.Pod, exceeded.Quota.Namespace))
	used := quotav1.Add(quotav1.Add(quota.Status.Used, admission.Drift(quota, pods, e.HasAllPods(quota.Namespace))), exceeded.Usage)
	fits, _ := quotav1.LessThanOrEqual(quotav1.Mask(used, quotav1.ResourceNames(exceeded.Usage)), quota.Spec.Hard)
	return fits
}

func amounts(list corev1.ResourceList) fact.Data {
	fields := fact.Data{}
	for name, amount := range list {
		fields[string(name)] = amount
	}
	return fields
}

// retry wakes the controller that makes the pods, as any change to its object does.
func retry(e Evidence, makers []workload.Workload) diagnose.Change {
	maker := makers[max(slices.IndexFunc(makers, lacksPods(e)), 0)]
	return diagnose.Change{
		Code: "Retry", Summary: "have its controller try again", Cost: diagnose.CostSlip, Effects: []string{"Without the annotation, the controller may wait for up to 17 minutes before it tries again."},
		Commands: []kube.Command{kube.Kubectl(maker.Namespace, "annotate", maker.TypeAndName(), "berth/retried-at="+e.ReadAt.UTC().Format(time.RFC3339), "--overwrite")},
	}
}

var webhookService = regexp.MustCompile(`https://([\w-]+)\.([\w-]+)\.svc`)

// suspectWebhook reads the API server's message about a webhook that it could not reach.
func (t *Trouble) suspectWebhook(e Evidence, message string, owner *diagnose.Owner) {
	webhook := wellknown.UnreachableWebhook(message)
	if webhook == "" {
		return
	}
	t.Code, t.Data, t.Notes = WebhookDown, fact.Data{"webhook": webhook}, []string{"The API server said: " + words.Clause(message) + "."}
	t.Clause = "the API server makes no pod, as the webhook " + webhook + " does not answer"
	t.Inspect = kube.Command{"get", "mutatingwebhookconfigurations,validatingwebhookconfigurations"}
	service := webhookService.FindStringSubmatch(message)
	if service == nil {
		return
	}
	if t.Root = servedBy(e, service[2], service[1]); t.Root == owner.Workload {
		t.Clause += ". These are the webhook's own pods, so it cannot come back by itself"
		t.Notes = append(t.Notes, "Let the webhook leave out the namespace "+owner.Namespace+", or set its failurePolicy to Ignore until its pods run. Until then it checks nothing there.")
	}
}

// servedBy returns the workload behind a Service or, if that was not read, the one of its name.
func servedBy(r store.Reader, namespace, name string) kube.Key {
	service := store.Get[*corev1.Service](r, namespace, name)
	for w := range workload.All(r) {
		if w.Namespace == namespace && (service == nil && w.Name == name || service != nil && len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(w.Template.Labels))) {
			return workload.KeyOf(r, w.Object)
		}
	}
	return kube.Key{}
}
