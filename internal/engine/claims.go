package engine

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/fact"
)

// ClaimFault is a way in which a claim can be of no use to a pod.
type ClaimFault string

// The faults of a claim.
const (
	ClaimMissing ClaimFault = "Missing"
	// ClaimNotCreated is a generic ephemeral volume's claim that its controller has yet to create.
	ClaimNotCreated ClaimFault = "NotCreated"
	// ClaimForeign is a generic ephemeral volume's claim that another pod owns.
	ClaimForeign       ClaimFault = "Foreign"
	ClaimLost          ClaimFault = "Lost"
	ClaimDeleted       ClaimFault = "Deleted"
	ClaimUnbound       ClaimFault = "Unbound"
	ClaimVolumeMissing ClaimFault = "VolumeMissing"

	// These hold for some nodes only.
	ClaimForOtherNode ClaimFault = "ForOtherNode"
	ClaimOverCapacity ClaimFault = "OverCapacity"
	ClaimNotServed    ClaimFault = "NotServed"
)

// UnusableClaim is a claim that keeps the pod off every node. Several rules may trip over the same one.
type UnusableClaim struct {
	Name  string
	Fault ClaimFault
	// Claim is nil if it does not exist.
	Claim *corev1.PersistentVolumeClaim
	// ClassExists says whether the storage class that the claim names does.
	ClassExists bool

	rule, text string
}

func (b UnusableClaim) Rule() string     { return b.rule }
func (UnusableClaim) Code() fact.Code    { return "ClaimUnusable" }
func (b UnusableClaim) Data() fact.Data  { return fact.Data{"claim": b.Name, "fault": b.Fault} }
func (b UnusableClaim) upstream() reason { return reason{text: b.text} }

func (b UnusableClaim) String() string {
	subject := "claim " + b.Name
	switch b.Fault {
	case ClaimMissing:
		return subject + " does not exist"
	case ClaimNotCreated:
		return subject + ", for an ephemeral volume, has not been created yet"
	case ClaimForeign:
		return subject + ", for an ephemeral volume, belongs to another pod"
	case ClaimDeleted:
		return subject + " is being deleted"
	case ClaimLost, ClaimVolumeMissing:
		return fmt.Sprintf("%s is bound to volume %s, which does not exist", subject, b.Claim.Spec.VolumeName)
	}
	switch class := storagevolume.GetPersistentVolumeClaimClass(b.Claim); {
	case b.Claim.Spec.VolumeName != "":
		return fmt.Sprintf("%s names volume %s but is not bound to it", subject, b.Claim.Spec.VolumeName)
	case class == "":
		return subject + " is not bound, and has no storage class to provision a volume"
	case !b.ClassExists:
		return fmt.Sprintf("%s is not bound, and its storage class %s does not exist", subject, class)
	default:
		return fmt.Sprintf("%s is not bound: storage class %s has not provisioned its volume", subject, class)
	}
}

// claimFaults is the part of a volume rule's verdict that holds for every node.
type claimFaults []UnusableClaim

// note records a fault, with kube-scheduler's wording for it.
func (c *claimFaults) note(q *query, rule, name string, fault ClaimFault, text string) {
	claim := q.storage.claims[nameIn(q.pod.Namespace, name)]
	*c = append(*c, UnusableClaim{
		Name: name, Fault: fault, Claim: claim, ClassExists: claim != nil && q.storage.classOf(claim) != nil,
		rule: rule, text: text,
	})
}

func (c *claimFaults) noteMissing(q *query, rule, name string) {
	c.note(q, rule, name, ClaimMissing, fmt.Sprintf("persistentvolumeclaim %q not found", name))
}

func (c claimFaults) refusal() string {
	if len(c) == 0 {
		return ""
	}
	return c[0].text
}

func (c claimFaults) appendTo(found []Blocker) []Blocker {
	for _, fault := range c {
		found = append(found, fault)
	}
	return found
}
