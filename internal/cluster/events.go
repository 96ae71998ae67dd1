package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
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
