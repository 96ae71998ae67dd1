package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// countingContainer explains a pod's request where it is not simply its one container's. It names the init container
// that sets it, if one does.
func countingContainer(pod *corev1.Pod, name corev1.ResourceName) (container, note string) {
	format := func(value int64) string { return engine.FormatAmount(name, value) }
	if pod.Spec.Resources != nil && engine.Amount(pod.Spec.Resources.Requests, name) > 0 {
		return "", fmt.Sprintf("The pod-level request for %s counts, in place of the containers' requests.", name)
	}
	var parts []string
	var running int64
	var largestInit *corev1.Container
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		switch value := engine.Amount(c.Resources.Requests, name); {
		case value == 0:
		case i < len(pod.Spec.Containers) || kube.Sidecar(&c):
			parts, running = append(parts, c.Name+" "+format(value)), running+value
		case largestInit == nil || value > engine.Amount(largestInit.Resources.Requests, name):
			largestInit = &c
		}
	}
	overhead := engine.Amount(pod.Spec.Overhead, name)
	if largestInit != nil && engine.Requested(pod, name) > running+overhead {
		return "its init container " + largestInit.Name, fmt.Sprintf(
			"The init container %s requests %s %s, and that counts for the pod's whole life, although the other containers need only %s.",
			largestInit.Name, format(engine.Amount(largestInit.Resources.Requests, name)), name, format(running))
	}
	if overhead > 0 {
		parts = append(parts, "the RuntimeClass's overhead "+format(overhead))
	}
	if len(parts) < 2 {
		return "", ""
	}
	return "", fmt.Sprintf("Its %s request is the sum of %s.", name, words.Some(parts, 2*words.Sample))
}

// requirementsOf returns the pod's own requirements under "", and each container's under its name.
func requirementsOf(spec *corev1.PodSpec) (names []string, all map[string]*corev1.ResourceRequirements) {
	all = map[string]*corev1.ResourceRequirements{}
	if spec.Resources != nil {
		names, all[""] = []string{""}, spec.Resources
	}
	for _, containers := range [...][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			names, all[containers[i].Name] = append(names, containers[i].Name), &containers[i].Resources
		}
	}
	return names, all
}

// lowerRequests finds round requests that bring the pod's total within a limit, cutting where that helps most. It
// returns the edit and the new total, or no edit.
func lowerRequests(pod *corev1.Pod, name corev1.ResourceName, limit int64) (edit func(*corev1.PodTemplateSpec), total int64) {
	pod = pod.DeepCopy()
	names, all := requirementsOf(&pod.Spec)
	lowered := map[string]resource.Quantity{}
	for range 2 * len(names) {
		if total = engine.Requested(pod, name); total <= limit {
			break
		}
		var chosen string
		var most, itsOwn int64
		for _, candidate := range names {
			requests := all[candidate].Requests
			before, own := requests[name], engine.Amount(requests, name)
			if own == 0 {
				continue
			}
			requests[name] = resource.Quantity{}
			if saved := total - engine.Requested(pod, name); saved > most || saved == most && own > itsOwn {
				chosen, most, itsOwn = candidate, saved, own
			}
			requests[name] = before
		}
		value := itsOwn - (total - limit)
		if value <= 0 {
			value = itsOwn / 2
		}
		if value = roundedDown(name, value); value <= 0 {
			return nil, 0
		}
		lowered[chosen] = engine.Quantity(name, value)
		all[chosen].Requests[name] = lowered[chosen]
	}
	if total = engine.Requested(pod, name); total > limit || exceedsPodLevel(pod, name) {
		return nil, 0
	}
	return func(p *corev1.PodTemplateSpec) {
		_, all := requirementsOf(&p.Spec)
		for container, quantity := range lowered {
			r := all[container]
			if r == nil {
				continue // a webhook added this container
			}
			if r.Requests == nil {
				r.Requests = corev1.ResourceList{}
			}
			if r.Requests[name] = quantity; kube.Device(name) && r.Limits != nil { // a device's limit must equal its request
				r.Limits[name] = quantity
			}
		}
	}, total
}

// exceedsPodLevel reports whether the containers ask for more than the pod-level request, which the API server refuses.
func exceedsPodLevel(pod *corev1.Pod, name corev1.ResourceName) bool {
	containersOnly := *pod
	containersOnly.Spec.Resources = nil
	return engine.Requested(&containersOnly, name) > engine.Requested(pod, name)
}

// roundedDown keeps about two digits, so that a suggested request looks like one that a person chose.
func roundedDown(name corev1.ResourceName, value int64) int64 {
	steps := []int64{1 << 30, 64 << 20, 1 << 20}
	switch {
	case kube.Device(name):
		return value
	case name == corev1.ResourceCPU:
		steps = []int64{1000, 100, 10}
	}
	for _, step := range steps {
		if value >= 8*step {
			return value / step * step
		}
	}
	return 0
}

func renameRequest(from, to corev1.ResourceName) Change {
	return Change{Code: "RenameResource", Subject: string(from), Data: fact.Data{"to": to},
		Summary: fmt.Sprintf("request %s in place of %s", to, from), Cost: CostSlip,
		Template: func(p *corev1.PodTemplateSpec) {
			_, all := requirementsOf(&p.Spec)
			for _, r := range all {
				for _, list := range [...]corev1.ResourceList{r.Requests, r.Limits} {
					if quantity, listed := list[from]; listed {
						delete(list, from)
						list[to] = quantity
					}
				}
			}
		}}
}

func (o shortage) lower(t *trial) []Change {
	share := float64(o.Free) / float64(o.Needed)
	if o.Resource == corev1.ResourcePods || strings.HasPrefix(string(o.Resource), corev1.ResourceHugePagesPrefix) ||
		o.Free <= 0 || o.way() == full && share < 0.25 {
		return nil
	}
	edit, total := lowerRequests(t.pod, o.Resource, o.Free)
	if edit == nil {
		return nil
	}
	request := "its " + o.name() + " request"
	if container, _ := countingContainer(t.pod, o.Resource); container != "" {
		request = "the " + o.name() + " request of " + container
	}
	c := Change{
		Code: "LowerRequest", Subject: string(o.Resource), Data: fact.Data{"from": engine.InBaseUnits(o.Resource, o.Needed), "to": engine.InBaseUnits(o.Resource, total)},
		Summary: fmt.Sprintf("lower %s from %s to %s", request, o.amount(o.Needed), o.amount(total)),
		Cost:    costLowerMemory + costWholeRequest*(1-share), Template: edit,
	}
	switch {
	case o.Resource == corev1.ResourceCPU:
		c.Cost, c.Effects = costLowerRequest+costWholeRequest*(1-share), []string{"It then gets less CPU when its node is busy."}
	case kube.Device(o.Resource):
		c.Effects = []string{fmt.Sprintf("It then gets fewer %s, and may fail without them.", o.Resource)}
	default:
		c.Effects = []string{fmt.Sprintf("That is risky: it still uses as much %s as before. When its node runs short, it is killed first, and may take other pods with it.", o.Resource)}
	}
	return []Change{c}
}

// correctUnit is for an amount far beyond the node's size that makes sense in the next smaller unit: 500 for 500m, or
// 512Gi for 512Mi.
func (o shortage) correctUnit(t *trial) []Change {
	const farBeyond = 8
	units, known := map[corev1.ResourceName]struct{ written, factor int64 }{corev1.ResourceCPU: {1000, 1000}, corev1.ResourceMemory: {1 << 30, 1024}}[o.Resource]
	if !known || o.Needed < 100*units.written || o.Needed < farBeyond*o.Allocatable {
		return nil
	}
	correct := func(p *corev1.PodTemplateSpec) {
		_, all := requirementsOf(&p.Spec)
		for _, r := range all {
			for _, list := range [...]corev1.ResourceList{r.Requests, r.Limits} {
				if amount := engine.Amount(list, o.Resource); amount >= 100*units.written && amount%units.written == 0 {
					list[o.Resource] = engine.Quantity(o.Resource, amount/units.factor)
				}
			}
		}
	}
	meant := engine.Requested(ChangedPod(t.pod, []Change{{Template: correct}}), o.Resource)
	return []Change{{
		Code: "CorrectUnit", Subject: string(o.Resource), Data: fact.Data{"from": engine.InBaseUnits(o.Resource, o.Needed), "to": engine.InBaseUnits(o.Resource, meant)},
		Summary: fmt.Sprintf("request %s %s in place of %s", o.amount(meant), o.name(), o.amount(o.Needed)), Cost: CostSlip, Template: correct,
		Effects: []string{"This takes the unit for a slip. Do not do it if the pod needs that much."},
	}}
}
