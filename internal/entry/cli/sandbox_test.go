//go:build unix

package cli

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// foreground is a berth sandbox process with a temporary folder of its own.
type foreground struct {
	*exec.Cmd
	t                     testing.TB
	lines                 *bufio.Scanner
	tmp, kubeconfig, host string
	client                *kubernetes.Clientset
}

func startForeground(t testing.TB, program string, args ...string) *foreground {
	t.Helper()
	f := &foreground{Cmd: exec.CommandContext(t.Context(), program, append([]string{"sandbox"}, args...)...), t: t, tmp: t.TempDir()}
	f.Env = append(os.Environ(), "TMPDIR="+f.tmp, "KUBECONFIG="+f.tmp+"/unused")
	out, err := f.StdoutPipe()
	if err == nil {
		err = f.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(5*time.Minute, func() { _ = f.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = f.Wait()
	})
	f.lines = bufio.NewScanner(out)
	_, f.kubeconfig, _ = strings.Cut(f.await("KUBECONFIG="), "=")
	config, err := clientcmd.BuildConfigFromFlags("", f.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	f.host, f.client = strings.TrimPrefix(config.Host, "https://"), kubernetes.NewForConfigOrDie(config)
	return f
}

func (f *foreground) await(text string) string {
	f.t.Helper()
	var seen []string
	for f.lines.Scan() {
		if seen = append(seen, f.lines.Text()); strings.Contains(f.lines.Text(), text) {
			return f.lines.Text()
		}
	}
	f.t.Fatalf("no line has %q:\n%s", text, strings.Join(seen, "\n"))
	return ""
}

func TestSandboxLeavesNothingBehind(t *testing.T) {
	for name, c := range map[string]struct {
		signal os.Signal
		args   []string
		status int
	}{
		"Ctrl-C":                {os.Interrupt, nil, 0},
		"hang-up":               {syscall.SIGHUP, nil, 0},
		"ended with a command":  {syscall.SIGTERM, []string{"--", "sh", "-c", "env; exec sleep 300"}, 143},
		"Ctrl-C with a command": {os.Interrupt, []string{"--", "sh", "-c", "trap 'exit 3' INT; env; while :; do sleep 0.1; done"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := startForeground(t, "berth", c.args...)
			if info, err := os.Stat(f.kubeconfig); err != nil || info.Mode().Perm() != 0o600 || !strings.HasPrefix(f.host, "127.0.0.1:") {
				t.Errorf("not private: %v, %v, %s", info, err, f.host)
			}
			_ = f.Process.Signal(c.signal)
			if _ = f.Wait(); f.ProcessState.ExitCode() != c.status {
				t.Errorf("status %d, want %d", f.ProcessState.ExitCode(), c.status)
			}
			if left, _ := os.ReadDir(f.tmp); len(left) > 0 {
				t.Errorf("left on disk: %v", left)
			}
			if conn, err := net.Dial("tcp", f.host); err == nil {
				conn.Close()
				t.Error("something still listens")
			}
		})
	}
}

func TestSandboxNarrates(t *testing.T) {
	f := startForeground(t, "berth", "--workers=1", "--speed=60")
	create := func(name string, seconds int64) {
		t.Helper()
		if _, err := f.client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
			Containers:  []corev1.Container{{Name: "main", Image: "app"}},
			Tolerations: []corev1.Toleration{{Key: name, Operator: "Exists", Effect: "NoExecute", TolerationSeconds: &seconds}},
		}}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	create("fire", 30)
	f.await("default/fire is placed on worker-1")
	if _, err := f.client.CoreV1().Nodes().Patch(t.Context(), "worker-1", types.MergePatchType,
		[]byte(`{"spec": {"taints": [{"key": "fire", "effect": "NoExecute"}]}}`), metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	f.await("worker-1 is tainted fire:NoExecute")
	f.await("default/fire will be evicted from worker-1 in 30s (500ms at this speed) by the taint fire:NoExecute")
	f.await("default/fire is evicted from worker-1 by the taint fire:NoExecute")
	create("other", 30)
	if line := f.await("default/other fits no node: "); !strings.Contains(line, "fire") {
		t.Errorf("the taint is not named: %s", line)
	}
}
