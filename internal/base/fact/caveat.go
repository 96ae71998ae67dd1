package fact

import (
	"github.com/berth/berth/internal/base/kube"
)

// This is the one list of what Berth does not model, or did not see.
const (
	// These bear on every answer.
	ReleaseGuessed Code = "ReleaseGuessed"
	ReleaseUnknown Code = "ReleaseUnknown"
	FeatureOff     Code = "FeatureOff"

	// These bear on where one pod goes.
	OtherScheduler     Code = "OtherScheduler"
	ResourceClaim      Code = "ResourceClaim"
	SchedulingGroup    Code = "SchedulingGroup"
	TolerationOperator Code = "TolerationOperator"
	DeclaredFeature    Code = "DeclaredFeature"
	InvalidSelector    Code = "InvalidSelector"
	NamespacesUnseen   Code = "NamespacesUnseen"
	NodesUnseen        Code = "NodesUnseen"
	PodsUnseen         Code = "PodsUnseen"
	VolumeUnseen       Code = "VolumeUnseen"
	NodePoolUnreadable Code = "NodePoolUnreadable"

	// These bear on what follows from a step.
	OwnerUnseen        Code = "OwnerUnseen"
	OwnerUnknown       Code = "OwnerUnknown"
	BudgetsUnseen      Code = "BudgetsUnseen"
	Autoscaler         Code = "Autoscaler"
	CustomResource     Code = "CustomResource"
	KubeletEviction    Code = "KubeletEviction"
	NodeUnwell         Code = "NodeUnwell"
	CutShort           Code = "CutShort"
	Operator           Code = "Operator"
	WebhookDown        Code = "WebhookDown"
	CustomRollout      Code = "CustomRollout"
	DriverUnseen       Code = "DriverUnseen"
	ProvisionerStalled Code = "ProvisionerStalled"
	FinalizerStuck     Code = "FinalizerStuck"
	MayNotStart        Code = "MayNotStart"
	HiddenFields       Code = "HiddenFields"
	NoLastApplied      Code = "NoLastApplied"
	Tie                Code = "Tie"
	SchedulingRace     Code = "SchedulingRace"
	QuotaRace          Code = "QuotaRace"
	ControllerBackoff  Code = "ControllerBackoff"
)

// Caveat is something that was not modelled or not seen, and that bears on an answer.
type Caveat struct {
	Code Code `json:"code"`
	// Subject is "namespace/kind/name", or empty for the whole answer.
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Doubt is a caveat that could turn the verdict on a workload round.
type Doubt struct {
	Code Code
	// Hinge follows "It depends on", and Message is the caveat's.
	Hinge, Message string
	// Name, if set, makes Message a format that takes it, so that one warning can name many.
	Name string
	// Worse says that the workload may fare worse than it seems to, and Better the opposite.
	Worse, Better bool
}

// Unjudged is something that bears on where a pod goes, and that was left out of the verdict.
type Unjudged struct {
	Code Code
	// What follows "Not judged:".
	What string
	// MayRefuse says that it could keep the pod off a node that it seems to fit, and MayAdmit the opposite.
	MayRefuse, MayAdmit bool
}

// Overturns reports whether it could change the answer to whether the pod fits.
func (u Unjudged) Overturns(fits bool) bool { return fits && u.MayRefuse || !fits && u.MayAdmit }

// About makes it a caveat about the pod's workload.
func (u Unjudged) About(workload kube.Key) Caveat {
	return Caveat{u.Code, workload.Path(), "Not judged for " + workload.Path() + ": " + u.What + "."}
}

// Whats lists what was left out, in words.
func Whats(unjudged []Unjudged) (whats []string) {
	for _, u := range unjudged {
		whats = append(whats, u.What)
	}
	return whats
}
