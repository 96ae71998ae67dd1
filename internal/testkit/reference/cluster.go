//go:build reference

package reference

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/berth/berth/internal/base/kube"
)

// The programs of a control plane, for [Cluster.Stop] and [Cluster.Restart].
const (
	Etcd        = "etcd"
	APIServer   = "kube-apiserver"
	Scheduler   = "kube-scheduler"
	Controllers = "kube-controller-manager"
)

// FastNodeFailure are flags for [Cluster.StartControllers] with which a silent node is tainted after some 4 seconds,
// not 50.
var FastNodeFailure = []string{
	"--node-monitor-period=500ms", "--node-monitor-grace-period=4s", "--node-startup-grace-period=4s", "--node-eviction-rate=100",
}

// TolerationSeconds returns flags for [Start] that shorten the default tolerations from 300 seconds.
func TolerationSeconds(seconds int) []string {
	return []string{
		fmt.Sprint("--default-not-ready-toleration-seconds=", seconds),
		fmt.Sprint("--default-unreachable-toleration-seconds=", seconds),
	}
}

// Cluster is a running control plane. It ends with its test.
type Cluster struct {
	// Kubeconfig is the path of the administrator's kubeconfig; Config and Client are the same identity.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface

	t         testing.TB
	dir       string
	processes map[string]*process
	silent    sync.Map
}

type process struct {
	*exec.Cmd
	readyURL string
	ended    chan struct{}
}

// Program returns the path of kubectl, helm, or a program of the control plane.
func Program(t testing.TB, name string) string {
	t.Helper()
	prefix := os.Getenv("REFERENCE_PREFIX")
	if prefix == "" {
		cache, err := os.UserCacheDir()
		check(t, err)
		prefix = filepath.Join(cache, "berth-reference", kube.MatchedRelease)
	}
	path := filepath.Join(prefix, "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: .ci/run installs Kubernetes %s there", err, kube.MatchedRelease)
	}
	return path
}

// Start starts etcd and kube-apiserver, the latter with any further flags.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir(), processes: map[string]*process{}}
	t.Cleanup(func() {
		for name := range c.processes {
			c.Stop(name)
		}
	})
	port := freePort(t)
	c.Config = &rest.Config{
		Host: "https://127.0.0.1:" + port, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{Insecure: true}, QPS: -1,
	}
	c.Client = kubernetes.NewForConfigOrDie(c.Config)
	c.Kubeconfig = c.KubeconfigAs("")

	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	check(t, err)
	keyFile, tokens := filepath.Join(c.dir, "sa.key"), filepath.Join(c.dir, "tokens.csv")
	check(t, os.WriteFile(keyFile, key, 0o600))
	check(t, os.WriteFile(tokens, []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600))

	etcd, peer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	c.start(Etcd, etcd+"/health", "--data-dir", filepath.Join(c.dir, "etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	c.start(APIServer, c.Config.Host+"/readyz", append([]string{
		"--etcd-servers", etcd, "--cert-dir", filepath.Join(c.dir, "certs"), "--secure-port", port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file", tokens, "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--disable-admission-plugins=ServiceAccount",
	}, flags...)...)
	c.Await("the default namespace", func() bool {
		return c.Client.CoreV1().RESTClient().Get().Resource("namespaces").Name("default").Do(t.Context()).Error() == nil
	})
	return c
}

// KubeconfigAs writes a kubeconfig that acts as user, who has only the rights that the test grants, and returns its path.
func (c *Cluster) KubeconfigAs(user string) string {
	c.t.Helper()
	path := filepath.Join(c.dir, "kubeconfig"+strings.ReplaceAll(user, ":", "-"))
	check(c.t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "reference",
		Clusters:       map[string]*clientcmdapi.Cluster{"reference": {Server: c.Config.Host, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": {Token: c.Config.BearerToken, Impersonate: user}},
		Contexts:       map[string]*clientcmdapi.Context{"reference": {Cluster: "reference", AuthInfo: "user"}},
	}, path))
	return path
}

// StartScheduler starts kube-scheduler and returns the address of its metrics.
func (c *Cluster) StartScheduler(flags ...string) string {
	c.t.Helper()
	return c.startComponent(Scheduler, "/readyz", flags)
}

// StartControllers starts kube-controller-manager.
func (c *Cluster) StartControllers(flags ...string) {
	c.t.Helper()
	c.startComponent(Controllers, "/healthz", append([]string{"--kube-api-qps=500", "--kube-api-burst=500"}, flags...))
}

func (c *Cluster) startComponent(name, health string, flags []string) string {
	c.t.Helper()
	port := freePort(c.t)
	address := "https://127.0.0.1:" + port
	c.start(name, address+health, append([]string{
		"--kubeconfig", c.Kubeconfig, "--authentication-kubeconfig", c.Kubeconfig, "--authorization-kubeconfig", c.Kubeconfig,
		"--leader-elect=false", "--authentication-skip-lookup", "--bind-address=127.0.0.1", "--secure-port", port,
	}, flags...)...)
	return address
}

// StartBerth builds Berth, and has `berth run` be the default scheduler, with hardly any back-off.
func (c *Cluster) StartBerth() {
	c.t.Helper()
	binary, config, address := filepath.Join(c.dir, "berth"), filepath.Join(c.dir, "scheduler.yaml"), "127.0.0.1:"+freePort(c.t)
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/berth/berth/cmd/berth").CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, out)
	}
	check(c.t, os.WriteFile(config, []byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
		clientConnection: {qps: 500, burst: 500}, leaderElection: {leaderElect: false}, podMaxBackoffSeconds: 1}`), 0o600))
	c.run("berth", "http://"+address+"/readyz", exec.Command(binary, "run", "--kubeconfig", c.Kubeconfig, "--config", config, "--listen", address))
}

// Stop kills one of the programs.
func (c *Cluster) Stop(name string) {
	p := c.processes[name]
	_ = p.Process.Kill() // it may have ended already
	<-p.ended
}

// Restart kills one of the programs, if it runs, and starts it as it was.
func (c *Cluster) Restart(name string) {
	c.t.Helper()
	c.Stop(name)
	c.start(name, c.processes[name].readyURL, c.processes[name].Args[1:]...)
}

// Log returns what one of the programs has logged since it started.
func (c *Cluster) Log(name string) string {
	c.t.Helper()
	log, err := os.ReadFile(filepath.Join(c.dir, name+".log"))
	check(c.t, err)
	return string(log)
}

func (c *Cluster) start(name, readyURL string, args ...string) {
	c.t.Helper()
	c.run(name, readyURL, exec.Command(Program(c.t, name), args...))
}

func (c *Cluster) run(name, readyURL string, cmd *exec.Cmd) {
	c.t.Helper()
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	check(c.t, err)
	defer log.Close()
	p := &process{cmd, readyURL, make(chan struct{})}
	p.Stdout, p.Stderr, p.SysProcAttr = log, log, dieWithParent()
	check(c.t, p.Start())
	c.processes[name] = p
	go func() {
		_ = p.Wait() // its log says why it ended
		close(p.ended)
	}()
	c.Await(name+" to be ready", func() bool {
		select {
		case <-p.ended:
			lines := strings.Split(c.Log(name), "\n")
			c.t.Fatalf("%s ended:\n%s", name, strings.Join(lines[max(0, len(lines)-20):], "\n"))
		default:
		}
		return c.answers(readyURL)
	})
}

func (c *Cluster) answers(url string) bool {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, nil)
	check(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.Config.BearerToken)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
	}}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Await polls until done, and fails the test after two minutes.
func (c *Cluster) Await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// TryKubectl runs kubectl as the administrator. The error carries its stderr.
func (c *Cluster) TryKubectl(stdin string, args ...string) (string, error) {
	c.t.Helper()
	return c.KubectlUntil(c.t.Context(), stdin, args...)
}

// KubectlUntil is [Cluster.TryKubectl] under a context.
func (c *Cluster) KubectlUntil(ctx context.Context, stdin string, args ...string) (string, error) {
	c.t.Helper()
	flags := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(c.dir, "cache")}
	cmd := exec.CommandContext(ctx, Program(c.t, "kubectl"), slices.Concat(flags, args)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Kubectl runs kubectl as the administrator and returns its output. A failure fails the test.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	out, err := c.TryKubectl("", args...)
	check(c.t, err)
	return out
}

// Apply is kubectl apply.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	_, err := c.TryKubectl(manifests, "apply", "-f", "-")
	check(c.t, err)
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
