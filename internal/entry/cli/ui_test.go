package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/report"
)

var pageAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\w+/`)

// startUI runs berth ui until the test ends or stop is called, and returns the address that it prints.
func startUI(t testing.TB, program, kubeconfig string, args ...string) (address string, stop func() *os.ProcessState) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, append([]string{"ui"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig), &stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stop = sync.OnceValue(func() *os.ProcessState {
		_ = cmd.Process.Signal(os.Interrupt) // Wait tells if it had ended
		if err := cmd.Wait(); err != nil {
			t.Errorf("berth ui: %v\n%s", err, &stderr)
		}
		return cmd.ProcessState
	})
	t.Cleanup(func() { stop() })
	for lines := bufio.NewScanner(out); address == "" && lines.Scan(); {
		address = pageAddress.FindString(lines.Text())
	}
	if address == "" {
		t.Fatal("berth ui printed no address")
	}
	return address, stop
}

// askPage puts a question as the page does.
func askPage[Answer any](address, question string) (answer Answer, err error) {
	response, err := http.Get(address + "private/" + question)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	for replies := json.NewDecoder(response.Body); ; {
		var reply struct {
			Answer *Answer
			Error  string
		}
		switch err := replies.Decode(&reply); {
		case err != nil:
			return answer, err
		case reply.Error != "":
			return answer, fmt.Errorf("%s: %s", question, reply.Error)
		case reply.Answer != nil:
			return *reply.Answer, nil
		}
	}
}

func TestUIAnswersOnlyItsOwnPage(t *testing.T) {
	address, _ := startUI(t, "berth", os.DevNull, "--demo")
	parsed, err := url.Parse(address)
	must(t, err)
	root := "http://" + parsed.Host
	for _, c := range []struct {
		method, target, host, origin string
		want                         int
	}{
		{"GET", address, "", "", http.StatusOK},
		{"GET", address + "private/map", "localhost:8080", "http://localhost:8080", http.StatusOK},
		{"GET", root + "/", "", "", http.StatusUnauthorized},
		{"GET", root + "/private/map", "", "", http.StatusUnauthorized},
		{"GET", strings.TrimSuffix(address, "/") + "X/private/map", "", "", http.StatusUnauthorized},
		{"GET", address + "private/map", "rebound.example:" + parsed.Port(), "", http.StatusMisdirectedRequest},
		{"GET", address + "private/map", "", "http://other.example", http.StatusForbidden},
		{"GET", address + "private/map", "", "null", http.StatusForbidden},
		{"POST", address + "private/plan", "", "", http.StatusMethodNotAllowed},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, c.target, nil)
		must(t, err)
		if request.Host = c.host; c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != c.want || c.want != http.StatusOK && bytes.Contains(body, []byte("general-1")) {
			t.Errorf("%+v gives %s: %.200s", c, response.Status, body)
		}
	}
	if _, err := askPage[report.PlanSheet](address, "plan?steps=apply+-f+"+checkout+"/examples/stuck.yaml"); err == nil || !strings.Contains(err.Error(), "reads no files") {
		t.Errorf("a step that reads a file gives %v", err)
	}
}

func TestUICommandsAskTheSame(t *testing.T) {

	address, _ := startUI(t, "berth", os.DevNull, "--from", productionSnapshot)
	type sheet struct {
		Summary, Command string
		Failures         []struct{ Steps string }
	}
	sweep, err := askPage[sheet](address, "plan?steps=fail+nodes+--each+zone")
	must(t, err)
	for _, steps := range []string{sweep.Failures[0].Steps, "# a comment\nannotate nodes --all 'note=$(exit 3); `x`'\n\nkubectl -n shop scale deploy/frontend --replicas=30"} {
		shown, err := askPage[sheet](address, "plan?steps="+url.QueryEscape(steps))
		must(t, err)
		out, err := exec.CommandContext(t.Context(), "sh", "-c", shown.Command).Output()
		if said := strings.Join(strings.Fields(string(out)), " "); err != nil || !strings.HasPrefix(said, shown.Summary) {
			t.Errorf("the page says %q, but %s gives %v:\n%s", shown.Summary, shown.Command, err, out)
		}
	}
}

func TestUIAnswersFromOneStateWhileTheClusterChanges(t *testing.T) {
	box := startForeground(t, "berth", "--ui", "--workers=20", "--speed=60")
	address := pageAddress.FindString(box.await("Watch it at"))
	go func() {
		for box.lines.Scan() { // or the narration would fill its pipe
			continue
		}
	}()
	web := &appsv1.Deployment{}
	must(t, yaml.Unmarshal([]byte(`{metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}}}`), web))
	deployments := box.client.AppsV1().Deployments("default")
	_, err := deployments.Create(t.Context(), web, metav1.CreateOptions{})
	must(t, err)

	var askers sync.WaitGroup
	enough := make(chan struct{})
	askers.Go(func() {
		defer close(enough)
		for seen := map[int]bool{}; len(seen) < 5; {
			sheet, err := askPage[report.MapSheet](address, "map")
			if err != nil {
				t.Error(err)
				return
			}
			listed, total := make([]int, len(sheet.Nodes)), 0
			for _, w := range sheet.Workloads {
				for _, node := range w.On {
					if total++; node >= 0 {
						listed[node]++
					}
				}
			}
			for i, node := range sheet.Nodes {
				if node.States[0].Pods != listed[i] {
					t.Errorf("%s counts %d pods, and the workloads list %d on it", node.Name, node.States[0].Pods, listed[i])
				}
			}
			seen[total] = true
		}
	})
	isOver := func() bool {
		select {
		case <-enough:
			return true
		default:
			return false
		}
	}
	for _, question := range []string{"node?node=worker-1", "troubles", "pool?pool=control-plane", "plan?steps=drain+worker-2"} {
		askers.Go(func() {
			for !isOver() {
				if _, err := askPage[json.RawMessage](address, question); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i := 0; !isOver(); i++ {
		_, err := deployments.Patch(t.Context(), "web", types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, 40+i*7%23), metav1.PatchOptions{})
		must(t, err)
	}
	askers.Wait()
	must(t, box.Process.Signal(os.Interrupt))
	must(t, box.Wait()) // which fails if the race detector has found something
}
