package admission

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"
)

// NodeCritical is the highest of the [SystemPriorities].
const NodeCritical = "system-node-critical"

// SystemPriorities are the classes that every cluster has.
var SystemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, NodeCritical: 2_000_001_000}

func (c *Chain) setPriority(pod *corev1.Pod) error {
	spec := &pod.Spec
	class := c.priorityClass(pod)
	if class == nil {
		return fmt.Errorf("no PriorityClass with name %v was found", spec.PriorityClassName)
	}
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	const computed = "must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	if spec.Priority != nil && *spec.Priority != class.Value {
		return fmt.Errorf("the integer value of priority (%d) "+computed, *spec.Priority, class.Value)
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != policy {
		return fmt.Errorf("the string value of PreemptionPolicy (%s) "+computed, *spec.PreemptionPolicy, policy)
	}
	orElse(&spec.PriorityClassName, class.Name)
	spec.Priority, spec.PreemptionPolicy = new(class.Value), &policy
	return nil
}

func (c *Chain) priorityClass(pod *corev1.Pod) *schedulingv1.PriorityClass {
	name := pod.Spec.PriorityClassName
	if name == "" {
		lowest := &schedulingv1.PriorityClass{}
		for _, class := range list[*schedulingv1.PriorityClass](c, "") {
			if class.GlobalDefault && (!lowest.GlobalDefault || class.Value < lowest.Value) {
				lowest = class
			}
		}
		return lowest
	}
	if value, system := SystemPriorities[name]; system {
		return &schedulingv1.PriorityClass{Value: value}
	}
	if class := named[*schedulingv1.PriorityClass](c, name); class != nil {
		return class
	}
	return c.observed.unseenPriorityClass(pod)
}
