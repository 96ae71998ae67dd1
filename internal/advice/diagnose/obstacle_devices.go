package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

type deviceShortage engine.DeviceShortage

func (o deviceShortage) key() obstacleKey {
	return obstacleKey{"devices", o.Entry + "/" + o.Request, string(o.Fault), o.Expression + o.Taint.Key}
}

func (o deviceShortage) distance(*Diagnosis) float64 {
	switch o.Fault {
	case engine.NoDevices:
		return byChoice
	case engine.DeviceMismatch, engine.DeviceConstraintUnmet:
		return byDesign
	case engine.TooFewDevices:
		return bySize
	case engine.DevicePoolIncomplete, engine.DeviceTainted:
		return forNow
	}
	return byHolder
}

// holders returns the pods that have the devices which would suit.
func (o deviceShortage) holders(d *Diagnosis) (pods []*corev1.Pod) {
	for _, holder := range o.Holders {
		for _, consumer := range holder.Claim.Status.ReservedFor {
			if pod := store.Get[*corev1.Pod](d.View, holder.Claim.Namespace, consumer.Name); pod != nil && !slices.Contains(pods, pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// choice returns the request that is not served, as it is written.
func (o deviceShortage) choice(d *Diagnosis, pod *corev1.Pod) (choice resourcev1.DeviceSubRequest) {
	if spec, _ := admission.ClaimSpecOf(d.writtenClaim(pod, o.Entry)); spec != nil {
		for request, next := range kube.ChoicesIn(spec) {
			if kube.ChoiceName(request, next) == o.Request {
				return *next
			}
		}
	}
	return choice
}

func (o deviceShortage) describe(d *Diagnosis, g *group, all []obstacle) wording {
	b, has := engine.DeviceShortage(o), g.verb("has", "have")
	devices := words.Count(b.Needed, "device") + " of class " + b.Class
	f := wording{Blocker: BlockerOf(b), choice: "its claim " + o.Entry + " for " + devices}
	where := ""
	if len(g.nodes) > 1 {
		where = "on " + g.nodes[0].Node.Name + ", "
	}
	switch o.Fault {
	case engine.NoDevices:
		if f.predicate = has + " no device of class " + o.Class; d.everywhere(o) {
			f.whole, f.notes = fmt.Sprintf("no node has a device of class %s, which its claim %s needs", o.Class, o.Entry), []string{driversNote(d)}
		}
	case engine.DevicePoolIncomplete:
		f.predicate = has + " devices of class " + o.Class + " that cannot be used yet: " + where + b.Detail()
	case engine.DeviceMismatch:
		f.predicate = fmt.Sprintf("%s no device that its claim %s selects: %s%s", has, o.Entry, where, b.Detail())
		if _, written, meant := nearmiss.Selector(o.Expression, d.engine.DevicesOf(o.Class)); meant != "" {
			f.Hint = fmt.Sprintf("the selector has %q, and the devices have %q", written, meant)
		}
	case engine.TooFewDevices:
		for _, other := range all {
			b.Suiting = max(b.Suiting, other.(deviceShortage).Suiting)
		}
		f.predicate = fmt.Sprintf("%s %s %s of class %s for its claim %s", has, g.verb("only", "at most"), words.Count(b.Suiting, "device"), o.Class, o.Entry)
		f.need = strconv.Itoa(b.Needed) + " on one node"
	case engine.DeviceTainted:
		f.predicate = fmt.Sprintf("%s a taint on the devices for its claim %s", has, o.Entry)
		if !d.Discreet {
			f.predicate += ": " + where + b.Detail()
		}
		if miss, at := nearmiss.DeviceToleration(o.choice(d, d.Pod).Tolerations, o.Taint.DeviceTaint); at >= 0 {
			f.Hint = fmt.Sprintf("the claim's toleration has %s", wrongParts(miss))
		} else if engine.Tolerates(d.Pod.Spec.Tolerations, nearmiss.NodeTaint(o.Taint.DeviceTaint)) {
			f.notes = []string{"The pod's own tolerations are for nodes. A device's taint needs one in the claim's request."}
		}
	case engine.DeviceInUse:
		f.predicate = fmt.Sprintf("%s too few free devices of class %s", has, o.Class)
		if b.Needed == 1 {
			f.predicate = fmt.Sprintf("%s no free device of class %s", has, o.Class)
		}
		if !d.Discreet || o.Holders[0].Claim.Namespace == d.Pod.Namespace {
			f.predicate += ": " + where + b.Detail()
		}
		if b.Needed > 1 {
			f.need = strconv.Itoa(b.Needed) + " on one node"
		}
		if slices.ContainsFunc(o.holders(d), func(holder *corev1.Pod) bool {
			return corev1helpers.PodPriority(holder) < corev1helpers.PodPriority(d.Pod)
		}) {
			f.notes = []string{"Its higher priority does not help: the scheduler preempts no pod for a device."}
		}
	default:
		f.predicate = fmt.Sprintf("cannot serve its claim %s: %s%s", o.Entry, where, b.Detail())
	}
	return f
}

func driversNote(d *Diagnosis) string {
	var drivers []string
	for _, slice := range store.List[*resourcev1.ResourceSlice](d.View, "") {
		drivers = append(drivers, slice.Spec.Driver)
	}
	if drivers = words.Unique(drivers); len(drivers) == 0 {
		return "No driver has published a ResourceSlice. See whether the driver's pods run on the nodes that have the devices."
	}
	return "The class takes none of the devices that " + words.Some(drivers, words.Sample) + " " + words.Agree(len(drivers), "has", "have") + " published."
}

func (o deviceShortage) remedies(t *trial) []Change {
	switch o.Fault {
	case engine.DeviceMismatch:
		drop := Change{Code: "DropDeviceSelector", Subject: o.Entry + ": " + o.Expression, Cost: costSoftenAffinity, Effects: []string{"It may then get a device that does not suit its work."}}
		return append(t.correctSelector(o.Entry, o.Class, o.Expression), t.editSelectors(drop, o.Entry, "drop that selector", replacing(o.Expression, ""))...)
	case engine.DevicePoolIncomplete:
		return t.completePool(o.Device.Driver, o.Device.Pool)
	case engine.TooFewDevices:
		return o.lower(t, o.Suiting)
	case engine.DeviceTainted:
		return slices.Concat(o.tolerate(t), o.deleteRule(t), o.repair(t), t.addNode())
	case engine.DeviceInUse:
		return slices.Concat(t.makeRoom(o.holders(t.Diagnosis)...), t.addNode(), t.moveOff(o), o.lower(t, o.Free), o.free(t))
	case engine.DeviceConstraintUnmet:
		c := Change{Code: "DropDeviceConstraint", Subject: o.Entry + ": " + o.Expression, Cost: costSoftenAffinity, Effects: []string{"It may then get devices that do not work well together."}}
		return append(t.addNode(), t.editClaim(c, o.Entry, "drop the constraint "+o.Expression, func(spec *resourcev1.ResourceClaimSpec) {
			if o.Constraint < len(spec.Devices.Constraints) {
				spec.Devices.Constraints = slices.Delete(spec.Devices.Constraints, o.Constraint, o.Constraint+1)
			}
		})...)
	case engine.DevicesContested:
		return t.addNode()
	}
	return nil
}

// completePool is for a driver that has published only some of a pool's slices.
func (t *trial) completePool(driver, pool string) []Change {
	newest := engine.NewestSlices(store.Where(t.View, func(slice *resourcev1.ResourceSlice) bool {
		return slice.Spec.Driver == driver && slice.Spec.Pool.Name == pool
	}))
	return []Change{{
		Code: "CompleteDevicePool", Subject: driver + "/" + pool, Summary: "get the driver " + driver + " to publish all of the pool " + pool, Cost: costProvide, Manual: true,
		Inspect: kube.Command{"get", "resourceslices", "--field-selector", "spec.driver=" + driver},
		Cluster: func(e *Draft) {
			for _, slice := range newest {
				slice = new(*slice)
				slice.Spec.Pool.ResourceSliceCount = int64(len(newest))
				e.Set(slice)
			}
		},
	}}
}

func replacing(old, next string) func(string) string {
	return func(expression string) string {
		if expression == old {
			return next
		}
		return expression
	}
}

func (t *trial) correctSelector(entry, class, expression string) []Change {
	corrected, written, meant := nearmiss.Selector(expression, t.engine.DevicesOf(class))
	if meant == "" {
		return nil
	}
	c := Change{Code: "CorrectDeviceSelector", Subject: written, Data: fact.Data{"to": meant}, Cost: CostSlip}
	return t.editSelectors(c, entry, fmt.Sprintf("correct %q to %q", written, meant), replacing(expression, corrected))
}

func (o deviceShortage) lower(t *trial, count int) []Change {
	if count == 0 || t.fresh && o.Fault == engine.DeviceInUse {
		return nil
	}
	c := Change{
		Code: "LowerDeviceCount", Subject: o.key().subject, Data: fact.Data{"to": count}, Cost: CostRisky,
		Effects: []string{fmt.Sprintf("Only if its work can do with %d in place of %d.", count, o.Needed)},
	}
	return t.editChoices(c, o.Entry, "ask for "+words.Count(count, "device"), func(name string, choice *resourcev1.DeviceSubRequest) {
		if name == o.Request && choice.Count > int64(count) {
			choice.Count = int64(count)
		}
	})
}

func (o deviceShortage) tolerate(t *trial) []Change {
	like := tolerationFor(nearmiss.NodeTaint(o.Taint.DeviceTaint))
	toleration := resourcev1.DeviceToleration{Key: like.Key, Operator: resourcev1.DeviceTolerationOperator(like.Operator), Value: like.Value, Effect: o.Taint.Effect}
	c := Change{Code: "TolerateDeviceTaint", Subject: o.key().subject + ": " + o.Taint.ToString(), Cost: CostRisky, Effects: []string{"A device is often tainted because it is faulty or due for maintenance. Find out why first."}}
	if _, at := nearmiss.DeviceToleration(o.choice(t.Diagnosis, t.pod).Tolerations, o.Taint.DeviceTaint); at >= 0 || engine.Tolerates(Written(t.pod.Spec.Tolerations), nearmiss.NodeTaint(o.Taint.DeviceTaint)) {
		c.Cost, c.Effects = CostSlip, nil
	}
	return t.editChoices(c, o.Entry, "tolerate "+o.Taint.ToString(), func(name string, choice *resourcev1.DeviceSubRequest) {
		if name == o.Request && !slices.Contains(choice.Tolerations, toleration) {
			choice.Tolerations = append(choice.Tolerations, toleration)
		}
	})
}

func (o deviceShortage) deleteRule(t *trial) []Change {
	rule := store.Get[*resourcev1.DeviceTaintRule](t.View, "", o.Taint.Rule)
	if rule == nil {
		return nil
	}
	return []Change{{
		Code: "DeleteDeviceTaintRule", Subject: rule.Name, Summary: "delete the DeviceTaintRule " + rule.Name, Cost: CostUndo,
		Effects:  []string{"Only if its reason has passed: any claim may then get those devices."},
		Commands: []kube.Command{{"delete", "devicetaintrule", rule.Name}}, Cluster: func(e *Draft) { e.Remove(rule) },
	}}
}

// repair is for a taint that the driver has set, and that only it takes off.
func (o deviceShortage) repair(t *trial) []Change {
	if o.Taint.Rule != "" || t.fresh {
		return nil
	}
	published := cluster.SlicesOn(t.View, t.node.Name)
	return []Change{{
		Code: "RepairDevice", Subject: o.Taint.Key, Node: t.node.Name, Cost: costRepairNode, Manual: true,
		Summary: fmt.Sprintf("see to the devices of %s, so that their driver takes off the taint %s", t.node.Name, o.Taint.ToString()),
		Cluster: func(e *Draft) {
			for _, slice := range published {
				slice = slice.DeepCopy()
				for i, device := range slice.Spec.Devices {
					slice.Spec.Devices[i].Taints = slices.DeleteFunc(device.Taints, func(taint resourcev1.DeviceTaint) bool { return taint.Key == o.Taint.Key })
				}
				e.Set(slice)
			}
		},
	}}
}

// free has the first holder give up its device.
func (o deviceShortage) free(t *trial) []Change {
	claim := o.Holders[0].Claim
	name := kube.KeyOf(claim).String()
	pods := slices.DeleteFunc(deviceShortage{Holders: o.Holders[:1]}.holders(t.Diagnosis), kube.Finished)
	switch {
	case len(claim.Status.ReservedFor) == 0:
		return []Change{{
			Code: "FreeResourceClaim", Subject: name, Summary: "delete the ResourceClaim " + name + ", which no pod has reserved", Cost: CostUndo,
			Effects:  []string{"A pod that names it cannot start until it is created again."},
			Commands: []kube.Command{kube.Kubectl(claim.Namespace, "delete", "resourceclaim", claim.Name)}, Cluster: func(e *Draft) { e.Remove(claim) },
		}}
	case len(pods) == 0:
		return nil
	}
	names, stop := removing(pods)
	return []Change{{Code: "StopPod", Subject: name, Data: fact.Data{"pod": names[0]}, Summary: "stop " + words.Some(names, 2), Cost: CostRisky, Manual: true, Cluster: stop}}
}
