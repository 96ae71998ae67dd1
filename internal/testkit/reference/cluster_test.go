//go:build reference

package reference

import (
	"strings"
	"testing"
)

func TestReferenceClusterRunsPodsAndLosesNodes(t *testing.T) {
	c := Start(t, TolerationSeconds(1)...)
	c.CreateNodes()
	c.StartKubelets()
	c.StartControllers(FastNodeFailure...)
	c.StartScheduler()

	c.Kubectl("create", "job", "once", "--image=once")
	c.Kubectl("wait", "job/once", "--for=condition=Complete", "--timeout=60s")
	c.Kubectl("create", "deployment", "web", "--image=web")
	c.Kubectl("rollout", "status", "deployment/web", "--timeout=60s")

	nodes := func() []string {
		return strings.Fields(c.Kubectl("get", "pods", "-l", "app=web", "-o", "jsonpath={.items[*].spec.nodeName}"))
	}
	lost := nodes()[0]
	c.Silence(lost)
	c.Await("a replacement beside the stuck pod", func() bool { return len(nodes()) == 2 })
	c.Revive(lost)
	c.Await("the old pod to go", func() bool { return len(nodes()) == 1 })
	if now := nodes()[0]; now == lost {
		t.Errorf("the pod is still on %s", lost)
	}
}
