//go:build reference

package scheduler

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/testkit/reference"
)

// applyPod makes a pod for Berth that asks for one CPU in a pool, with more of the spec in YAML.
func (c *controlPlane) applyPod(name, pool, more string) {
	c.t.Helper()
	c.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {schedulerName: berth, nodeSelector: {pool: %s},
  containers: [{name: main, image: main, resources: {requests: {cpu: 1}}}], %s}}`, name, pool, more))
}

func (c *controlPlane) addNode(name, pool, cpu string) {
	c.t.Helper()
	if err := c.createNode(newNode(name, pool, cpu)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *controlPlane) has(object, path, pattern string) {
	c.t.Helper()
	c.shows(pattern, "get", object, "-o", "jsonpath={"+path+"}")
}

func (c *controlPlane) hasEvent(pod, reason, pattern string) {
	c.t.Helper()
	c.shows(pattern, "get", "events", "--field-selector", "involvedObject.name="+pod+",reason="+reason, "-o", "jsonpath={.items[*].message}")
}

func (c *controlPlane) stop(p *process) {
	c.t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		c.t.Fatal(err)
	}
	if err := p.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

func TestReferenceDuties(t *testing.T) {
	c := startCluster(t, "base", untainted)
	c.StartControllers("--controllers=persistentvolume-binder-controller", "--pvclaimbinder-sync-period=1s")
	berth := c.berth("--taint-eviction")
	for name, duty := range map[string]func(*controlPlane){
		"refusal": refusal, "preemption": preemption, "static-volume": staticVolume, "provisioning": provisionedVolume,
		"gates": gates, "taint-eviction": taintEviction, "affinity": waitsForPartner, "handed-back": handedBack,
	} {
		t.Run(name, func(t *testing.T) { duty(c.within(t)) })
	}
	berth.counts("scheduler_preemption_victims_sum", 1)
	berth.counts("taint_eviction_controller_pod_deletions_total", 2)
	berth.counts(`leader_election_master_status{name="berth"}`, 1)
	if health := berth.get("/healthz"); health != "ok\n" {
		t.Errorf("/healthz says %s", health)
	}
	if log := berth.log(); strings.Contains(log, "forbidden") {
		t.Errorf("the shipped rights are too few:\n%s", log)
	}

	c.stop(berth)
	c.shows("^$", "-n", "kube-system", "get", "lease", "berth", "-o", "jsonpath={.spec.holderIdentity}")

	c.berth("--detailed-events")
	c.addNode("guarded", "guarded", "1")
	c.Kubectl("taint", "node", "guarded", "customer=acme:NoSchedule")
	c.applyPod("curious", "guarded", "")
	c.hasEvent("curious", "Diagnosis", "customer=acme")

	c.Kubectl("patch", "clusterrole", "berth:write", "--type=json", "-p", `[{"op": "remove", "path": "/rules/0"}]`)
	c.Kubectl("patch", "clusterrole", "berth:read", "--type=json", "-p", `[{"op": "replace", "path": "/rules/1/verbs", "value": ["list"]}]`)
	c.Kubectl("-n", "kube-system", "patch", "role", "berth:lease", "--type=json", "-p", `[{"op": "replace", "path": "/rules/0/verbs", "value": ["get"]}]`)
	c.shows("^no", "-n", "kube-system", "auth", "can-i", "update", "leases/berth", "--as", account)
	c.shows("^no", "auth", "can-i", "watch", "replicasets", "--as", account)
	lacking := exec.Command(berthProgram(), "run", "--kubeconfig", c.kubeconfig)
	output, _ := lacking.CombinedOutput()
	if want := "cannot watch replicasets.apps, watch statefulsets.apps, update leases.coordination.k8s.io/berth, create pods/binding or create events"; lacking.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), want) {
		c.t.Errorf("without its rights it ends with %v, and says:\n%s", lacking.ProcessState, output)
	}
}

func refusal(c *controlPlane) {
	c.addNode("secret", "secret", "1")
	c.Kubectl("taint", "node", "secret", "customer=acme:NoSchedule")
	c.applyPod("outsider", "secret", "")
	c.has("pod/outsider", ".status.conditions[0]['status', 'reason', 'message']", `^False Unschedulable 0/\d+ nodes are available: .*untolerated taint\(s\)`)
	c.hasEvent("outsider", "FailedScheduling", "untolerated taint")
	c.hasEvent("outsider", "Diagnosis", "taint")
	if events := c.Kubectl("get", "events"); strings.Contains(events, "customer") || strings.Contains(events, "acme") {
		c.t.Errorf("the events name the taint:\n%s", events)
	}
	c.Kubectl("taint", "node", "secret", "customer-")
	c.has("pod/outsider", ".spec.nodeName", "secret")
	c.hasEvent("outsider", "Scheduled", "^Successfully assigned default/outsider to secret$")
}

func waitsForPartner(c *controlPlane) {
	c.addNode("pair", "pair", "2")
	c.applyPod("follower", "pair", `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  [{topologyKey: pool, labelSelector: {matchLabels: {leads: "yes"}}}]}}`)
	c.applyPod("partner", "pair", "")
	c.has("pod/follower", ".status.conditions[0].reason", corev1.PodReasonUnschedulable)
	c.Kubectl("label", "pod", "partner", "leads=yes")
	c.has("pod/follower", ".spec.nodeName", "pair")
}

// No kubelet runs, so the victim stays Terminating until the test removes it.
func preemption(c *controlPlane) {
	c.addNode("small", "small", "1")
	c.Kubectl("create", "priorityclass", "urgent", "--value=1000")
	c.applyPod("victim", "small", "")
	c.has("pod/victim", ".spec.nodeName", "small")
	c.applyPod("bystander", "small", "")
	c.applyPod("urgent", "small", "priorityClassName: urgent")
	c.has("pod/urgent", ".status.nominatedNodeName", "small")
	c.has("pod/victim", ".metadata.deletionTimestamp", ".")
	c.has("pod/victim", `.status.conditions[?(@.type=="DisruptionTarget")]['reason', 'message']`,
		"^PreemptionByScheduler berth: preempting to accommodate a higher priority pod$")
	c.hasEvent("victim", "Preempted", "^Preempted by pod .* on node small$")
	c.Kubectl("label", "node", "small", "cause=retry")
	c.has("pod/urgent", ".status['nominatedNodeName', 'conditions']", "^small .*not eligible due to a terminating pod")
	c.Kubectl("delete", "pod", "victim", "--force")
	c.has("pod/urgent", ".spec.nodeName", "small")
	c.has("pod/bystander", ".spec.nodeName", "^$")
}

func (c *controlPlane) applyClaim(name, provisioner string) {
	c.Apply(fmt.Sprintf(`---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: %[2]s, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s},
  spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name, provisioner))
	c.applyPod(name, name, "volumes: [{name: data, persistentVolumeClaim: {claimName: "+name+"}}]")
}

func (c *controlPlane) applyVolume(name, node, more string) {
	c.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {storageClassName: %[1]s,
  accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /data}, nodeAffinity: {required: {nodeSelectorTerms:
  [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}, %[3]s}}`, name, node, more))
}

func staticVolume(c *controlPlane) {
	c.addNode("local-1", "local", "4")
	c.addNode("local-2", "local", "1")
	c.applyClaim("local", "kubernetes.io/no-provisioner")
	c.hasEvent("local", "FailedScheduling", "didn't find available persistent volumes")
	c.applyVolume("local", "local-2", "")
	c.has("pod/local", ".spec.nodeName", "local-2")
	c.has("pvc/local", ".spec.volumeName", "local")
}

// The test plays a provisioner that gives up on the first node.
func provisionedVolume(c *controlPlane) {
	const selected = `.metadata.annotations.volume\.kubernetes\.io/selected-node`
	c.addNode("disk-1", "disk", "4")
	c.addNode("disk-2", "disk", "1")
	c.applyClaim("disk", "disk.example.com")
	c.has("pvc/disk", selected, "disk-1")
	c.has("pod/disk", ".spec.nodeName", "^$")
	c.Kubectl("cordon", "disk-1")
	c.Kubectl("annotate", "pvc", "disk", "volume.kubernetes.io/selected-node-")
	c.hasEvent("disk", "FailedScheduling", "claim disk is no longer to be provisioned there")
	c.has("pvc/disk", selected, "disk-2")
	c.applyVolume("disk", "disk-2", "claimRef: {namespace: default, name: disk}")
	c.has("pod/disk", ".spec.nodeName", "disk-2")
}

// The nodes tie, and nothing changes but that the provisioner hands the claim back.
func handedBack(c *controlPlane) {
	const selected = `.metadata.annotations.volume\.kubernetes\.io/selected-node`
	c.addNode("tie-1", "tie", "4")
	c.addNode("tie-2", "tie", "4")
	c.applyClaim("tie", "disk.example.com")
	c.has("pvc/tie", selected, "tie-1")
	c.Kubectl("annotate", "pvc", "tie", "volume.kubernetes.io/selected-node-")
	c.has("pvc/tie", selected, "tie-2")
}

func gates(c *controlPlane) {
	c.addNode("open", "open", "4")
	c.applyPod("gated", "open", "schedulingGates: [{name: example.com/hold}]")
	c.Kubectl("run", "foreign", "--image=main")
	c.applyPod("plain", "open", "")
	c.has("pod/plain", ".spec.nodeName", "open")
	c.has("pod/gated", ".status.conditions[0].reason", corev1.PodReasonSchedulingGated)
	c.has("pod/foreign", ".status.conditions", "^$")
	c.Kubectl("patch", "pod", "gated", "--type=json", "-p", `[{"op": "remove", "path": "/spec/schedulingGates"}]`)
	c.has("pod/gated", ".spec.nodeName", "open")
}

func taintEviction(c *controlPlane) {
	c.addNode("doomed", "doomed", "4")
	for name, seconds := range map[string]string{"brief": "2", "patient": "600"} {
		c.applyPod(name, "doomed", "tolerations: [{key: fire, operator: Exists, effect: NoExecute, tolerationSeconds: "+seconds+"}]")
	}
	c.applyPod("intolerant", "doomed", "")
	c.hasEvent("intolerant", "Scheduled", "doomed")
	began := time.Now()
	c.Kubectl("taint", "node", "doomed", "fire:NoExecute")
	for _, name := range []string{"intolerant", "brief"} {
		c.has("pod/"+name, ".metadata.deletionTimestamp", ".")
		c.has("pod/"+name, `.status.conditions[?(@.type=="DisruptionTarget")].reason`, "DeletionByTaintManager")
		c.hasEvent(name, "TaintManagerEviction", "^Marking for deletion Pod default/"+name+"$")
	}
	if took := time.Since(began); took < 2*time.Second {
		c.t.Errorf("a pod that tolerates 2s was evicted after %v", took)
	}
	c.Kubectl("taint", "node", "doomed", "fire-")
	c.hasEvent("patient", "TaintManagerEviction", "^Cancelling deletion of Pod default/patient$")
	c.has("pod/patient", ".metadata.deletionTimestamp", "^$")
}

// The walkthroughs also run with Kubernetes' taint eviction switched off, and Berth's on.
func TestReferenceWalkthroughs(t *testing.T) {
	skipUnlessLong(t)
	shared := os.Getenv("BERTH_SHARED")
	if shared == "" {
		t.Skip("BERTH_SHARED is not set")
	}
	for _, evicts := range []bool{false, true} {
		t.Run(fmt.Sprint("taint-eviction=", evicts), func(t *testing.T) {
			c := startCluster(t, "default-scheduler", "--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector")
			controllers := "--controllers=*"
			if evicts {
				controllers += ",-taint-eviction-controller"
			}
			c.StartControllers(controllers)
			c.CreateNodes()
			c.StartKubelets()
			c.berth("--config=../../../deploy/default-scheduler/scheduler.yaml", fmt.Sprint("--taint-eviction=", evicts))
			c.shows("^$", "get", "node", "worker-1", "worker-2", "worker-3", "-o", "jsonpath={..taints}")
			run := exec.Command(filepath.Join(shared, "walkthroughs", "run"))
			run.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "PATH="+filepath.Dir(reference.Program(t, "kubectl"))+":"+os.Getenv("PATH"))
			output, err := run.CombinedOutput()
			if t.Logf("%s", output); err != nil {
				t.Error(err)
			}
		})
	}
}
