package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// Device is one that some node can use.
type Device struct {
	ID DeviceID
	*resourcev1.Device
	// Held says that some claim has it, or a share of it.
	Held, incomplete bool
}

// DevicesOn returns the devices that a node can use, with their taints.
func (e *Engine) DevicesOn(node *corev1.Node) (devices []Device) {
	x := &e.devices
	all, counts := NewestSlices(x.slicesFor(node, nil)), map[DeviceID]int64{}
	for _, slice := range all {
		counts[poolOf(slice)]++
	}
	for _, slice := range all {
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; x.reaches(slice, device, node) {
				id := DeviceID{slice.Spec.Driver, slice.Spec.Pool.Name, device.Name}
				devices = append(devices, Device{id, device, len(x.holders[id]) > 0, counts[poolOf(slice)] != slice.Spec.Pool.ResourceSliceCount})
			}
		}
	}
	return devices
}

// DevicesOf returns all of a class that some node can use, each once.
func (e *Engine) DevicesOf(className string) (devices []Device) {
	class := e.devices.classes.named(className)
	if class == nil {
		return nil
	}
	seen := map[DeviceID]bool{}
	for _, node := range e.Nodes() {
		for _, device := range e.DevicesOn(node) {
			if !seen[device.ID] && device.Unmet(class.Spec.Selectors) == "" {
				devices, seen[device.ID] = append(devices, device), true
			}
		}
	}
	return devices
}

// Matches holds the device against a selector's expression.
func (d Device) Matches(expression string) (bool, error) {
	compiled := selectors().GetOrCompile(expression)
	if compiled.Error != nil {
		return false, compiled.Error
	}
	matches, _, err := compiled.DeviceMatches(quiet, cel.Device{Driver: d.ID.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity})
	return matches, err
}

// Unmet returns the first selector that does not take the device, or "". An error counts as such.
func (d Device) Unmet(all []resourcev1.DeviceSelector) string {
	for _, selector := range all {
		if selector.CEL == nil {
			continue
		}
		if matches, _ := d.Matches(selector.CEL.Expression); !matches {
			return selector.CEL.Expression
		}
	}
	return ""
}

// Values returns the device's attributes and capacities by their short names.
func (d Device) Values() map[string]string {
	values := map[string]string{}
	short := func(name resourcev1.QualifiedName) string {
		return string(name[strings.IndexByte(string(name), '/')+1:])
	}
	for name, a := range d.Attributes {
		switch {
		case a.IntValue != nil:
			values[short(name)] = strconv.FormatInt(*a.IntValue, 10)
		case a.BoolValue != nil:
			values[short(name)] = strconv.FormatBool(*a.BoolValue)
		default:
			values[short(name)] = strconv.Quote(ptr.Deref(cmp.Or(a.StringValue, a.VersionValue), ""))
		}
	}
	for name, c := range d.Capacity {
		values[short(name)] = c.Value.String()
	}
	return values
}

// Mentioned says what the device has for the names in an expression.
func (d Device) Mentioned(expression string) (clauses []string) {
	values := d.Values()
	names := strings.FieldsFunc(expression, func(r rune) bool { return strings.ContainsRune(` .,()[]"'?!=<>&|`+"\n\t", r) })
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if slices.Contains(names, name) {
			clauses = append(clauses, "its "+name+" is "+values[name])
		}
	}
	return clauses
}

// UntoleratedDeviceTaint returns the first taint that keeps a request with these tolerations from a device.
func (e *Engine) UntoleratedDeviceTaint(device Device, tolerations []resourcev1.DeviceToleration) (taint DeviceTaint, found bool) {
	if len(device.Taints) == 0 {
		return taint, false
	}
	for _, taint := range e.DeviceTaints(device.ID) {
		repels := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		if repels && !slices.ContainsFunc(tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint.DeviceTaint) }) {
			return taint, true
		}
	}
	return taint, false
}
