package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// resourceClaims makes pods' claims from their templates, and frees the devices of the pods that have ended.
type resourceClaims struct{ Env }

var podsAwaitingClaims = &store.Index{Kind: kube.Pod, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if pod := obj.(*corev1.Pod); len(unmadeClaims(pod)) > 0 {
		terms = append(terms, store.Term{pod.Namespace})
	}
	return terms
}}

func unmadeClaims(pod *corev1.Pod) (entries []corev1.PodResourceClaim) {
	for i, entry := range pod.Spec.ResourceClaims {
		if _, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err != nil && entry.ResourceClaimTemplateName != nil && kube.Unplaced(pod) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func newResourceClaims(env Env) *resourceClaims {
	c := &resourceClaims{env}
	for _, template := range store.List[*resourcev1.ResourceClaimTemplate](env, "") {
		c.retry(template.Namespace)
	}
	return c
}

func (c *resourceClaims) retry(namespace string) {
	if c.Count(kube.ResourceClaimTemplate) > 0 {
		for pod := range c.Find(podsAwaitingClaims, store.Term{namespace}) {
			c.Soon(Task{Key: kube.KeyOf(pod)})
		}
	}
}

func (c *resourceClaims) Observe(change store.Change) {
	switch change.Key.Kind {
	case kube.Pod:
		before, after := store.Versions[*corev1.Pod](change)
		// A claim that is deleted later is not made again: the real controller still has it in a cache.
		if before == nil && len(after.Spec.ResourceClaims) > 0 {
			if c.Soon(Task{Key: change.Key}); after.Spec.NodeName != "" {
				c.Record(Event{Object: after, Doubt: &fact.Doubt{
					Code: fact.ResourceClaim, Worse: true, Hinge: "a pod that names its node and has a resource claim",
					Message: "A pod that names its node passes by the scheduler, so nothing allocates its resource claims. Its kubelet does not start it without them.",
				}})
			}
		} else if before != nil && (after == nil || kube.Finished(after) && !kube.Finished(before)) {
			for _, name := range kube.ResourceClaimNames(before) {
				c.Soon(Task{Key: kube.Key{Kind: kube.ResourceClaim, Namespace: before.Namespace, Name: name}})
			}
		}
	case kube.ResourceClaimTemplate, kube.ResourceQuota:
		c.retry(change.Key.Namespace)
	case kube.ResourceClaim:
		if change.New != nil && change.New.GetDeletionTimestamp() != nil {
			c.Soon(Task{Key: change.Key})
		}
	}
}

func (c *resourceClaims) Reconcile(task Task) {
	switch obj := c.Get(task.Key).(type) {
	case *corev1.Pod:
		c.makeClaims(obj)
	case *resourcev1.ResourceClaim:
		c.release(obj)
	}
}

// failedClaimCreation is the reason of the event about a pod whose claim cannot be made.
const failedClaimCreation = "FailedResourceClaimCreation"

func (c *resourceClaims) makeClaims(pod *corev1.Pod) {
	pod = new(*pod)
	// One that was deleted is made again.
	pod.Status.ResourceClaimStatuses = slices.DeleteFunc(slices.Clone(pod.Status.ResourceClaimStatuses), func(status corev1.PodResourceClaimStatus) bool {
		return status.ResourceClaimName != nil && store.Get[*resourcev1.ResourceClaim](c, pod.Namespace, *status.ResourceClaimName) == nil
	})
	statuses := slices.Clip(pod.Status.ResourceClaimStatuses)
	for _, entry := range unmadeClaims(pod) {
		fault := "resource claim template " + *entry.ResourceClaimTemplateName + " not found"
		if template := store.Get[*resourcev1.ResourceClaimTemplate](c, pod.Namespace, *entry.ResourceClaimTemplateName); template != nil {
			claim := kube.ClaimFromTemplate(pod, entry.Name, template).DeepCopy()
			claim.Name, claim.GenerateName = "", claim.Name+"-"
			err := c.Create(claim)
			if err == nil {
				statuses = append(statuses, corev1.PodResourceClaimStatus{Name: entry.Name, ResourceClaimName: &claim.Name})
				continue
			}
			fault = err.Error()
		}
		c.Record(Event{Object: pod, Warning: true, Source: "resource_claim", Reason: failedClaimCreation, Message: "PodResourceClaim " + entry.Name + ": " + fault})
	}
	if len(statuses) > len(pod.Status.ResourceClaimStatuses) {
		pod.Status.ResourceClaimStatuses = statuses
		c.Put(pod)
	}
}

func (c *resourceClaims) release(claim *resourcev1.ResourceClaim) {
	ended := func(consumer resourcev1.ResourceClaimConsumerReference) bool {
		pod := store.Get[*corev1.Pod](c, claim.Namespace, consumer.Name)
		return consumer.Resource == kube.Pod.Resource() && (pod == nil || kube.Finished(pod) || !kube.IsConsumer(consumer, pod))
	}
	consumers := slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), ended)
	if len(consumers) < len(claim.Status.ReservedFor) || len(consumers) == 0 && claim.DeletionTimestamp != nil && claim.Status.Allocation != nil {
		if claim = new(*claim); len(consumers) == 0 {
			claim = kube.Deallocated(claim)
		}
		claim.Status.ReservedFor = consumers
		c.Put(claim)
	}
	owner, _ := kube.ControllerOf(claim)
	if len(consumers) == 0 && (claim.DeletionTimestamp != nil || owner.Kind == kube.Pod && ended(resourcev1.ResourceClaimConsumerReference{Resource: kube.Pod.Resource(), Name: owner.Name})) {
		c.Delete(kube.KeyOf(claim), nil)
	}
}
