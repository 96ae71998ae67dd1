package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
)

var eventsByObject = &store.Index{Kind: kube.Event, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	about := &obj.(*corev1.Event).InvolvedObject
	return append(terms, store.Term{string(kube.KindIn(about.APIVersion, about.Kind)), about.Namespace, about.Name})
}}

// Events returns an object's newest event of each reason that passes a test, the newest first. Given a UID, it leaves
// out a namesake's.
func Events(r store.Reader, key kube.Key, uid types.UID, test func(*corev1.Event) bool) (events []*corev1.Event) {
	all := store.Only[*corev1.Event](r.Find(eventsByObject, store.Term{string(key.Kind), key.Namespace, key.Name}))
	slices.SortStableFunc(all, func(a, b *corev1.Event) int { return kube.LastSeen(b).Compare(kube.LastSeen(a)) })
	for _, e := range all {
		namesake := uid != "" && e.InvolvedObject.UID != "" && e.InvolvedObject.UID != uid
		if !namesake && test(e) && !slices.ContainsFunc(events, func(newer *corev1.Event) bool { return newer.Reason == e.Reason }) {
			events = append(events, e)
		}
	}
	return events
}

// IsWarning is a test for [Events].
func IsWarning(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning }

var failedWebhookCalls = &store.Index{Kind: kube.Event, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if e := obj.(*corev1.Event); e.Reason == "FailedCreate" && wellknown.UnreachableWebhook(e.Message) != "" {
		terms = append(terms, store.Term{e.InvolvedObject.Namespace})
	}
	return terms
}}

// longestBackOff is a little more than a refused controller waits before it tries again.
const longestBackOff = 20 * time.Minute

// WebhookDownIn names an admission webhook for which the last try at some pod of a namespace failed, or returns "".
func (v *View) WebhookDownIn(namespace string) (name string) {
	for _, failed := range store.Only[*corev1.Event](v.Find(failedWebhookCalls, store.Term{namespace})) {
		of := failed.InvolvedObject
		maker := kube.Key{Kind: kube.KindIn(of.APIVersion, of.Kind), Namespace: of.Namespace, Name: of.Name}
		over := Events(v, maker, of.UID, func(e *corev1.Event) bool { return !IsWarning(e) && !kube.LastSeen(e).Before(kube.LastSeen(failed)) })
		if len(over) == 0 && v.ReadAt.Sub(kube.LastSeen(failed)) < longestBackOff {
			name = max(name, wellknown.UnreachableWebhook(failed.Message))
		}
	}
	return name
}
