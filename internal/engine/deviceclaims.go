package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// ResourceClaimUnusable is a resource claim that keeps the pod off every node.
type ResourceClaimUnusable struct {
	// Entry is the pod's name for the claim.
	Entry string
	Fault ClaimFault
	// Missing is the object that is not there, or else the claim.
	Missing kube.Key
	text    string
}

// The faults that only a resource claim has.
const (
	TemplateMissing    ClaimFault = "TemplateMissing"
	DeviceClassMissing ClaimFault = "ClassMissing"
)

func (ResourceClaimUnusable) Rule() string       { return DynamicResources }
func (ResourceClaimUnusable) Code() fact.Code    { return "ResourceClaimUnusable" }
func (b ResourceClaimUnusable) upstream() reason { return reason{text: b.text} }
func (b ResourceClaimUnusable) Data() fact.Data {
	return fact.Data{"claim": b.Entry, "fault": b.Fault, "name": b.Missing.Name}
}

func (b ResourceClaimUnusable) String() string {
	subject := "the " + b.Missing.Kind.Name() + " " + b.Missing.Name
	switch b.Fault {
	case ClaimNotCreated:
		return "its claim " + b.Entry + " has not been made from " + subject + " yet"
	case ClaimDeleted:
		return subject + " is being deleted"
	case ClaimForeign:
		return subject + " was made for another pod"
	}
	return subject + " does not exist"
}

// Waits reports whether a scheduler does not even try the pod, and so says nothing about it.
func (b ResourceClaimUnusable) Waits() bool { return b.Fault != DeviceClassMissing }

// podClaim is one of a pod's claims.
type podClaim struct {
	*resourcev1.ResourceClaim
	entry string
	// unmade says that it is only what a template or an extended resource would give.
	unmade bool
}

// AsStored returns a pod that exists, for being judged. The engine gives any other the claims that its templates would,
// but this one has only those that were made.
func AsStored(pod *corev1.Pod) *corev1.Pod {
	judged := pod
	for i, entry := range pod.Spec.ResourceClaims {
		if _, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err != nil && entry.ResourceClaimTemplateName != nil {
			judged = new(*judged)
			judged.Status.ResourceClaimStatuses = append(slices.Clip(judged.Status.ResourceClaimStatuses), corev1.PodResourceClaimStatus{Name: entry.Name, ResourceClaimName: new("")})
		}
	}
	return judged
}

// AwaitsClaims reports whether a scheduler leaves a pod alone, until its claims are there.
func (e *Engine) AwaitsClaims(pod *corev1.Pod) bool {
	if len(pod.Spec.ResourceClaims) == 0 || !e.ways.devices {
		return false
	}
	_, faults := e.devices.claimsOf(pod)
	return slices.ContainsFunc(faults, ResourceClaimUnusable.Waits)
}

// claimsOf returns the faults that keep a scheduler from trying the pod first.
func (x *deviceIndex) claimsOf(pod *corev1.Pod) (claims []podClaim, faults []ResourceClaimUnusable) {
	for i := range pod.Spec.ResourceClaims {
		entry := &pod.Spec.ResourceClaims[i]
		fault := func(kind ClaimFault, of kube.Kind, name string) {
			faults = append(faults, ResourceClaimUnusable{Entry: entry.Name, Fault: kind, Missing: kube.Key{Kind: of, Namespace: pod.Namespace, Name: name}})
		}
		name, isOwn, err := resourceclaim.Name(pod, entry)
		templateName := ptr.Deref(entry.ResourceClaimTemplateName, "")
		switch template, claim := x.templates[nameIn(pod.Namespace, templateName)], x.claims[nameIn(pod.Namespace, ptr.Deref(name, ""))]; {
		case err == nil && name == nil: // a controller has said that it needs none
		case (err != nil || *name == "") && template == nil:
			fault(TemplateMissing, kube.ResourceClaimTemplate, templateName)
		case err != nil:
			claims = append(claims, podClaim{kube.ClaimFromTemplate(pod, entry.Name, template), entry.Name, true})
		case *name == "":
			fault(ClaimNotCreated, kube.ResourceClaimTemplate, templateName)
		case claim == nil:
			fault(ClaimMissing, kube.ResourceClaim, *name)
		case claim.DeletionTimestamp != nil:
			fault(ClaimDeleted, kube.ResourceClaim, *name)
		case isOwn && !ownedBy(claim, pod):
			fault(ClaimForeign, kube.ResourceClaim, *name)
		default:
			claims = append(claims, podClaim{claim, entry.Name, false})
		}
	}
	for _, claim := range claims {
		for request, choice := range kube.ChoicesIn(&claim.Spec) {
			if claim.Status.Allocation == nil && x.classes.named(choice.DeviceClassName) == nil {
				faults = append(faults, ResourceClaimUnusable{
					claim.entry, DeviceClassMissing, kube.Key{Kind: kube.DeviceClass, Name: choice.DeviceClassName},
					fmt.Sprintf("request %s: device class %s does not exist", kube.ChoiceName(request, choice), choice.DeviceClassName),
				})
			}
		}
	}
	return claims, faults
}

// ownedBy goes by the name where a dump has left out the pod's UID.
func ownedBy(claim *resourcev1.ResourceClaim, pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner != nil && (owner.UID == pod.UID || pod.UID == "" && owner.Name == pod.Name)
}

// backedResource is an extended resource for which the devices of a class stand in, on nodes that do not advertise it.
type backedResource struct {
	scalar
	class string
}

func (q *query) backedResources() (backed []backedResource) {
	for _, s := range q.requests.scalars {
		if class := q.devices.classes.backing(s.name); q.ways.extendedResources && class != nil && s.value > 0 {
			backed = append(backed, backedResource{s, class.Name})
		}
	}
	return backed
}

// servedByDevices returns the nodes on which devices stand in for a resource, or nil if no class backs it.
func (q *query) servedByDevices(name corev1.ResourceName) nodeSet {
	if !q.ways.extendedResources || !isScalar(name) || q.devices.classes.backing(name) == nil {
		return nil
	}
	nodes := q.allNodes()
	for slot := range q.nodes.all.slots() {
		if q.advertises(q.nodes.bySlot[slot], name) {
			nodes.remove(slot)
		}
	}
	return nodes
}

func (q *query) advertises(h *nodeInfo, name corev1.ResourceName) bool {
	if allocatable, _ := q.resources.column(name).at(h.slot); allocatable > 0 {
		return true
	}
	_, listed := h.node.Status.Allocatable[name]
	return listed && !q.release.Has(kube.NoneAdvertisedIsBacked)
}

// extendedResourcesEntry stands for a pod's name for the claim that a scheduler makes for its extended resources.
const extendedResourcesEntry = "extended-resources"

// extendedClaim has a request for each container's share of each resource. An init container uses the others' devices.
func extendedClaim(pod *corev1.Pod, backed []backedResource) (podClaim, []corev1.ContainerExtendedResourceRequest) {
	claim := kube.ClaimFromTemplate(pod, extendedResourcesEntry, &resourcev1.ResourceClaimTemplate{})
	claim.Annotations = map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
	var mappings []corev1.ContainerExtendedResourceRequest
	for _, r := range backed {
		first := len(claim.Spec.Devices.Requests)
		ask := func(count int64) string {
			name := "request-" + strconv.Itoa(len(claim.Spec.Devices.Requests))
			claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, resourcev1.DeviceRequest{
				Name: name, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: r.class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count},
			})
			return name
		}
		give := func(c *corev1.Container, request string) {
			mappings = append(mappings, corev1.ContainerExtendedResourceRequest{ContainerName: c.Name, ResourceName: string(r.name), RequestName: request})
		}
		lasting := slices.Concat(pod.Spec.Containers, slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return !kube.Sidecar(&c) }))
		left := r.value
		for i := range lasting {
			if count := Amount(lasting[i].Resources.Requests, r.name); count > 0 {
				give(&lasting[i], ask(count))
				left -= count
			}
		}
		if left > 0 {
			ask(left)
		}
		for i := range pod.Spec.InitContainers {
			c := &pod.Spec.InitContainers[i]
			for at, lacks := first, Amount(c.Resources.Requests, r.name); lacks > 0 && !kube.Sidecar(c) && at < len(claim.Spec.Devices.Requests); at++ {
				give(c, claim.Spec.Devices.Requests[at].Name)
				lacks -= claim.Spec.Devices.Requests[at].Exactly.Count
			}
		}
	}
	return podClaim{claim, extendedResourcesEntry, true}, mappings
}

// DeviceChoice is the [Reservation] by which a pod gets one of its resource claims.
type DeviceChoice struct {
	Claim *resourcev1.ResourceClaim
	// Entry is the pod's name for it. Unmade says that the claim has yet to be created.
	Entry  string
	Unmade bool
	// Allocation is nil for a claim that has its devices already.
	Allocation *resourcev1.AllocationResult
	Consumer   resourcev1.ResourceClaimConsumerReference
	// Mappings say which container gets what of a claim for extended resources.
	Mappings []corev1.ContainerExtendedResourceRequest
}

// Applied returns a version of the claim with the choice made.
func (c DeviceChoice) Applied(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	claim = new(*claim)
	if claim.Status.Allocation == nil && !slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
		claim.Finalizers = append(slices.Clip(claim.Finalizers), resourcev1.Finalizer)
	}
	claim.Status.Allocation = cmp.Or(claim.Status.Allocation, c.Allocation)
	if !slices.Contains(claim.Status.ReservedFor, c.Consumer) {
		claim.Status.ReservedFor = append(slices.Clip(claim.Status.ReservedFor), c.Consumer)
	}
	return claim
}

func (c DeviceChoice) assume(string) (real, assumed kube.Object) {
	if c.Unmade {
		return nil, c.Applied(c.Claim)
	}
	return c.Claim, c.Applied(c.Claim)
}

func (c DeviceChoice) current(e *Engine) kube.Object { return e.devices.claims[nameOf(c.Claim)] }
