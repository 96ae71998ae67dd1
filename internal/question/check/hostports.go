package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// checkHostPorts finds DaemonSets among the manifests that want one port on the same nodes. Placing each alone cannot.
func checkHostPorts(c *checker) {
	type port struct {
		number   int32
		protocol corev1.Protocol
		address  string
	}
	holders := map[port][]*subject{}
	for _, s := range c.subjects {
		if s.key.Kind != kube.DaemonSet || c.invalid[s.Object] {
			continue
		}
		for i, container := range s.spec.Containers {
			for j, p := range container.Ports {
				wanted := port{p.HostPort, p.Protocol, p.HostIP}
				if s.spec.HostNetwork {
					wanted.number = p.ContainerPort
				}
				if wanted.number == 0 {
					continue
				}
				if at := slices.IndexFunc(holders[wanted], func(other *subject) bool { return other != s && shareNodes(s, other) }); at >= 0 {
					other := holders[wanted][at]
					c.report(portClash, s.Object, s.at(indexed(indexed("containers", i)+".ports", j)),
						fmt.Sprintf("The DaemonSet %s/%s also takes host port %d, so on each node that both select, one of them stays Pending.", other.key.Namespace, other.key.Name, wanted.number),
						"Give one of them another port, or keep them to different nodes.")
				}
				holders[wanted] = append(holders[wanted], s)
			}
		}
	}
}

// shareNodes reports whether one of two subjects surely selects the other's nodes too.
func shareNodes(a, b *subject) bool {
	covers := func(wide, narrow *subject) bool {
		for key, value := range wide.spec.NodeSelector {
			if other, selected := narrow.spec.NodeSelector[key]; other != value && (selected || key != corev1.LabelOSStable || value != "linux") {
				return false
			}
		}
		return len(kube.RequiredNodeTerms(wide.spec)) == 0
	}
	return covers(a, b) || covers(b, a)
}
