//go:build reference && linux

package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/testkit/reference"
)

// BenchmarkSandbox measures the built program beside real Kubernetes, and fails on a missed target. Run it once:
//
//	go test -tags reference -run '^$' -bench Sandbox -benchtime 1x ./internal/entry/cli
func BenchmarkSandbox(b *testing.B) {
	program := buildBerth(b)
	b.Run("start", func(b *testing.B) { benchmarkStart(b, program) })
	b.Run("5000-replicas", func(b *testing.B) { benchmarkReplicas(b, program) })
	b.Run("churn", func(b *testing.B) { benchmarkChurn(b, program) })
}

func buildBerth(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "berth")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", program, "../../../cmd/berth").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return program
}

func benchmarkStart(b *testing.B, program string) {
	const runs, idleFor = 9, 5 * time.Second
	var (
		starts []time.Duration
		ourMiB float64
	)
	for i := range runs {
		began := time.Now()
		box := startForeground(b, program)
		if _, err := box.client.CoreV1().Nodes().List(b.Context(), metav1.ListOptions{}); err != nil {
			b.Fatal(err)
		}
		if starts = append(starts, time.Since(began)); i == 0 {
			time.Sleep(idleFor)
			ourMiB = childrenMiB(b)
		}
		_ = box.Process.Signal(os.Interrupt)
		_ = box.Wait()
	}
	slices.Sort(starts)
	ours := starts[runs/2]

	// Kubernetes is timed only until its API server is ready. Its scheduler and controllers take longer still.
	began := time.Now()
	cluster := reference.Start(b)
	theirs := time.Since(began)
	cluster.CreateNodes()
	cluster.StartKubelets()
	cluster.StartControllers()
	cluster.StartScheduler()
	time.Sleep(idleFor)
	theirMiB := childrenMiB(b)

	b.ReportMetric(ours.Seconds()*1000, "sandbox-ms")
	b.ReportMetric(theirs.Seconds()*1000, "kubernetes-ms")
	b.ReportMetric(ourMiB, "sandbox-MiB")
	b.ReportMetric(theirMiB, "kubernetes-MiB")
	if theirs < 30*ours || theirMiB < 6*ourMiB {
		b.Errorf("want 30 times sooner and a sixth of the memory: %v against %v, %.0f MiB against %.0f", ours, theirs, ourMiB, theirMiB)
	}
}

func benchmarkReplicas(b *testing.B, program string) {
	const replicas = 5000
	box := startForeground(b, program, "--workers=200")
	began := time.Now()
	box.deploy(replicas)
	running, err := box.client.CoreV1().Pods("default").List(b.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
	took := time.Since(began)
	if err != nil || len(running.Items) != replicas || took > 5*time.Second {
		b.Errorf("%d pods run after %v (%v), want %d within 5s", len(running.Items), took, err, replicas)
	}
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(childrenMiB(b), "MiB")
}

// benchmarkChurn replaces 100 pods every ten seconds of the cluster's time for an hour, under a watch.
// BenchmarkStrain reports the slowest of the requests that are made while the simulation has too much to do.
func BenchmarkStrain(b *testing.B) {
	program := buildBerth(b)
	const evicted = `{"tolerations": [{"key": "fire", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10}]}`
	for _, c := range []struct {
		name, flags, spec string
		replicas          int
		lasts             time.Duration
	}{
		{"Evictions", "--workers=3 --speed=3600", evicted, 100, 30 * time.Second},
		{"FitNowhere", "--workers=2000", `{"nodeSelector": {"no": "where"}}`, 2000, 3 * time.Second},
		{"Replicas", "--workers=500", "{}", 50_000, 15 * time.Second},
	} {
		b.Run(c.name, func(b *testing.B) {
			box := startForeground(b, program, strings.Fields(c.flags)...)
			go func() {
				for box.lines.Scan() { // or the narration would fill its pipe
					continue
				}
			}()
			go box.watchSlowly()
			box.deploy(0)
			var slowest time.Duration
			peak := 0.0
			patch := func(resource, name, body string) {
				began := time.Now()
				request := box.client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath(resource, name).Body([]byte(body))
				if err := request.Do(b.Context()).Error(); err != nil {
					b.Fatal(err)
				}
				slowest = max(slowest, time.Since(began))
			}
			patch("/apis/apps/v1/namespaces/default/deployments", "web", fmt.Sprintf(`{"spec": {"replicas": %d, "template": {"spec": %s}}}`, c.replicas, c.spec))
			for i := 1; i <= 3 && c.spec == evicted; i++ {
				patch("/api/v1/nodes", fmt.Sprint("worker-", i), `{"spec": {"taints": [{"key": "fire", "effect": "NoExecute"}]}}`)
			}
			for began := time.Now(); time.Since(began) < c.lasts; time.Sleep(20 * time.Millisecond) {
				patch("/api/v1/namespaces", "default", fmt.Sprintf(`{"metadata": {"annotations": {"at": "%v"}}}`, time.Since(began)))
				peak = max(peak, childrenMiB(b))
			}
			b.ReportMetric(slowest.Seconds(), "slowest-s")
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// watchSlowly reads pods at 100 KB a second, and begins again whenever it is told that it is too late.
func (f *foreground) watchSlowly() {
	for f.t.Context().Err() == nil {
		stream, err := f.client.CoreV1().RESTClient().Get().Resource("pods").Param("watch", "true").Stream(f.t.Context())
		for ; err == nil; time.Sleep(10 * time.Millisecond) {
			_, err = io.CopyN(io.Discard, stream, 1000)
		}
		if stream != nil {
			stream.Close()
		}
	}
}

func benchmarkChurn(b *testing.B, program string) {
	const speed, rollouts = 120, 360
	box := startForeground(b, program, "--workers=10", "--speed="+strconv.Itoa(speed))
	stream, err := box.client.CoreV1().RESTClient().Get().Resource("pods").Param("watch", "true").Stream(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	defer stream.Close()
	go func() { _, _ = io.Copy(io.Discard, stream) }()
	box.deploy(100)
	var peaks [4]float64
	for i, tick := 0, time.Tick(10*time.Second/speed); i < rollouts; i++ {
		<-tick
		patch := fmt.Sprintf(`{"spec": {"template": {"metadata": {"labels": {"round": "%d"}}}}}`, i)
		if _, err := box.client.AppsV1().Deployments("default").Patch(b.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			b.Fatal(err)
		}
		box.awaitRollout()
		quarter := i * len(peaks) / rollouts
		peaks[quarter] = max(peaks[quarter], childrenMiB(b))
	}
	for i, peak := range peaks {
		b.ReportMetric(peak, fmt.Sprintf("MiB-by-%dmin", 15*(i+1)))
	}
	if peaks[3] > 1.1*peaks[1] {
		b.Errorf("memory grows: %.0f MiB", peaks)
	}
}

func (f *foreground) deploy(replicas int32) {
	labels := map[string]string{"app": "web"}
	if _, err := f.client.AppsV1().Deployments("default").Create(f.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "web"}}},
		}},
	}, metav1.CreateOptions{}); err != nil {
		f.t.Fatal(err)
	}
	f.awaitRollout()
}

func (f *foreground) awaitRollout() {
	for ; ; time.Sleep(10 * time.Millisecond) {
		d, err := f.client.AppsV1().Deployments("default").Get(f.t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			f.t.Fatal(err)
		} else if controllers.RolledOut(d) {
			return
		}
	}
}

// childrenMiB is the resident memory of all the processes that this one has started.
func childrenMiB(b *testing.B) (total float64) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			var size, resident int
			statm, _ := os.ReadFile("/proc/" + child + "/statm")
			if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
				b.Fatal(err)
			}
			total += float64(resident*os.Getpagesize()) / (1 << 20)
		}
	}
	if total == 0 {
		b.Fatal("/proc lists no children")
	}
	return total
}
