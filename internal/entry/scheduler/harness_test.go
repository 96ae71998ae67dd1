//go:build reference

package scheduler

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/engine/schedconfig"
	"github.com/berth/berth/internal/testkit/reference"
)

const (
	account      = "system:serviceaccount:kube-system:berth"
	configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	unthrottled  = "clientConnection: {qps: 5000, burst: 5000}\n"
	// inspectable makes the test binary a replica that also serves its engine's state.
	inspectable = "inspectable-replica"
)

var programDir string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == inspectable {
		fmt.Fprintln(os.Stderr, serveInspectable(os.Args[2], os.Args[3]))
		os.Exit(1)
	}
	programDir = must(os.MkdirTemp("", "berth"))
	defer os.RemoveAll(programDir)
	m.Run()
}

func serveInspectable(kubeconfig, config string) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	r := must(New(Options{Config: must(schedconfig.Load(config)), API: must(clientcmd.BuildConfigFromFlags("", kubeconfig)), Log: log}))
	mux, listener := r.Handler().(*http.ServeMux), must(net.Listen("tcp", "127.0.0.1:0"))
	mux.HandleFunc("/state", func(w http.ResponseWriter, request *http.Request) {
		if t, state := r.session.Load(), make(chan string, 1); t != nil {
			t.post(func() { state <- stateOf(t.engine) })
			select {
			case text := <-state:
				fmt.Fprint(w, text)
			case <-t.ctx.Done():
			}
		}
	})
	log.Info("Serving", "address", listener.Addr().String())
	go func() { panic(http.Serve(listener, mux)) }()
	return r.Run(context.Background())
}

// stateOf lists what an engine holds, and what its indexes make of a pod that reads them.
func stateOf(e *engine.Engine) string {
	probe := newPod("default", "probe", "1")
	probe.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{}},
	}
	var state strings.Builder
	for _, v := range e.Explain(probe).Nodes {
		fmt.Fprintln(&state, v.Node.Name, v.Node.ResourceVersion, v.Blockers, v.Scores, len(e.NominatedFor(v.Node.Name)))
		for _, pod := range e.PodsOn(v.Node.Name) {
			fmt.Fprintln(&state, " ", pod.Name, pod.UID, pod.ResourceVersion)
		}
	}
	return state.String()
}

var berthProgram = sync.OnceValue(func() string {
	path := filepath.Join(programDir, "berth")
	// Under the race detector, so is the program, whose log then tells of any race.
	build, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	if output, err := exec.Command("go", "build", race, "-o", path, "../../../cmd/berth").CombinedOutput(); err != nil {
		panic(string(output))
	}
	return path
})

// controlPlane is a real control plane with one of the shipped installs. Berth has only the rights that this gives it.
type controlPlane struct {
	*reference.Cluster
	t          testing.TB
	kubeconfig string
}

func startCluster(t testing.TB, install string, flags ...string) *controlPlane {
	c := &controlPlane{Cluster: reference.Start(t, flags...), t: t}
	c.Kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/warn=restricted")
	c.Kubectl("apply", "--warnings-as-errors", "-k", "../../../deploy/"+install)
	c.Kubectl("-n", "kube-system", "scale", "deployment/berth", "--replicas=0")
	c.kubeconfig = c.KubeconfigAs(account)
	return c
}

// untainted spares a test the controller that lifts a new node's not-ready taint.
const untainted = "--disable-admission-plugins=TaintNodesByCondition"

func (c *controlPlane) within(t *testing.T) *controlPlane {
	return &controlPlane{c.Cluster, t, c.kubeconfig}
}

func (c *controlPlane) file(content string) string {
	path := filepath.Join(c.t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}

// eventually waits until fault finds nothing wrong.
func (c *controlPlane) eventually(fault func() string) {
	c.t.Helper()
	for deadline, pause := time.Now().Add(90*time.Second), 20*time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		text := fault()
		if text == "" {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatal(text)
		}
		time.Sleep(pause)
	}
}

// shows waits until kubectl's output matches.
func (c *controlPlane) shows(pattern string, args ...string) {
	c.t.Helper()
	c.eventually(func() string {
		output, err := c.TryKubectl("", args...)
		if err != nil {
			output += err.Error()
		}
		return unless(regexp.MustCompile(pattern).MatchString(output), "kubectl %v gave %q, want %s", args, output, pattern)
	})
}

func unless(fine bool, format string, args ...any) string {
	if fine {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (c *controlPlane) each(count int, do func(i int) error) {
	c.t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *controlPlane) createPod(pod *corev1.Pod) error {
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(c.t.Context(), pod, metav1.CreateOptions{})
	return err
}

func (c *controlPlane) deletePod(namespace, name string) error {
	return c.Client.CoreV1().Pods(namespace).Delete(c.t.Context(), name, *metav1.NewDeleteOptions(0))
}

func (c *controlPlane) createNode(node *corev1.Node) error {
	_, err := c.Client.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
	return err
}

// process is a running replica.
type process struct {
	*exec.Cmd
	cluster          *controlPlane
	logFile, address string
}

// berth starts the real command.
func (c *controlPlane) berth(args ...string) *process {
	return c.start(berthProgram(), append([]string{"run", "--kubeconfig", c.kubeconfig, "--listen=127.0.0.1:0"}, args...)...)
}

func (c *controlPlane) start(program string, args ...string) *process {
	c.t.Helper()
	p := &process{Cmd: exec.Command(program, args...), cluster: c, logFile: c.file("")}
	log := must(os.Create(p.logFile))
	defer log.Close()
	p.Stderr = log
	if err := p.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		p.kill()
		if _, race, found := strings.Cut(p.log(), "WARNING: DATA RACE"); found {
			c.t.Errorf("the replica has a data race:%s", race)
		}
		if c.t.Failed() {
			text := p.log()
			c.t.Logf("the end of the replica's log:\n%s", text[max(0, len(text)-4000):])
		}
	})
	p.address = p.logs(`address=(\S+)`)[1]
	c.eventually(func() string { return unless(p.get("/readyz") == "ok\n", "the replica is not ready") })
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended already
	_ = p.Wait()
}

func (p *process) log() string { return string(must(os.ReadFile(p.logFile))) }

func (p *process) logs(pattern string) (match []string) {
	p.cluster.t.Helper()
	p.cluster.eventually(func() string {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.log())
		return unless(match != nil, "the log lacks %s", pattern)
	})
	return match
}

func (p *process) get(path string) string {
	response, err := http.Get("http://" + p.address + path)
	if err != nil {
		p.cluster.t.Fatal(err)
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

// metric sums the series whose name and labels start like this.
func (p *process) metric(prefix string) (sum float64) {
	for line := range strings.Lines(p.get("/metrics")) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			sum += must(strconv.ParseFloat(fields[len(fields)-1], 64))
		}
	}
	return sum
}

func (p *process) counts(prefix string, want float64) {
	p.cluster.t.Helper()
	p.cluster.eventually(func() string {
		got := p.metric(prefix)
		return unless(got == want, "%s is %v, want %v", prefix, got, want)
	})
}

func skipUnlessLong(t *testing.T) {
	if os.Getenv("BERTH_LONG") == "" {
		t.Skip("takes minutes: set BERTH_LONG=1")
	}
}
