package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/wellknown"
)

func isGPU(name corev1.ResourceName) bool {
	return kube.Device(name) && strings.Contains(string(name), "gpu")
}

func checkResources(c *checker, s *subject) {
	if s.spec.Resources != nil {
		checkMemory(c, s, *s.spec.Resources, s.at("resources"))
	}
	gpuField := ""
	for kind, containers := range [...][]corev1.Container{s.spec.InitContainers, s.spec.Containers} {
		field := [...]string{"initContainers", "containers"}[kind]
		for i, container := range containers {
			checkMemory(c, s, container.Resources, s.at(indexed(field, i)+".resources"))
			for name := range container.Resources.Limits {
				if at := s.at(indexed(field, i) + ".resources.limits"); isGPU(name) && (gpuField == "" || at < gpuField) {
					gpuField = at
				}
			}
		}
	}
	// With nodes, whether it fits is known.
	if gpuField != "" && c.fleet == nil && !slices.ContainsFunc(s.spec.Tolerations, func(t corev1.Toleration) bool { return wellknown.AboutTaint(t.Key).Class <= wellknown.Dedicated }) {
		name := s.devices()[slices.IndexFunc(s.devices(), isGPU)]
		c.report(gpuUntolerated, s.Object, gpuField, fmt.Sprintf("It requests %s but tolerates no taint, so it stays Pending where GPU nodes are tainted, unless the cluster adds the toleration.", name),
			fmt.Sprintf("Tolerate {key: %s, operator: Exists, effect: NoSchedule}.", name))
	}
}

func checkMemory(c *checker, s *subject, r corev1.ResourceRequirements, field string) {
	const plausible = 64 << 10
	for i, list := range [...]corev1.ResourceList{r.Requests, r.Limits} {
		quantity := list[corev1.ResourceMemory]
		// A request that only repeats the limit is told with that.
		if quantity.Sign() <= 0 || quantity.CmpInt64(plausible) >= 0 || i == 0 && quantity.Equal(r.Limits[corev1.ResourceMemory]) {
			continue
		}
		meant := quantity.Value()
		if strings.HasSuffix(quantity.String(), "m") || meant < 16 {
			meant = quantity.MilliValue()
		}
		c.report(tinyMemory, s.Object, field+[...]string{".requests", ".limits"}[i]+".memory",
			fmt.Sprintf("Its memory %s of %s is %g bytes, so %s.", [...]string{"request", "limit"}[i], &quantity, quantity.AsApproximateFloat64(),
				[...]string{"the scheduler reserves nothing for it", "the container cannot start"}[i]),
			fmt.Sprintf("Write %dMi, if mebibytes were meant.", meant))
	}
}
