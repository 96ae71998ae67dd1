//go:build reference

package scheduler

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/testkit/reference"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// BenchmarkBind times each scheduler from its start until 5,000 pods are bound, and on until each has its event.
// It reads /proc, and wants -benchtime=1x.
func BenchmarkBind(b *testing.B) {
	for _, shape := range synthetic.Shapes {
		for _, program := range []string{reference.Scheduler, "berth"} {
			b.Run(string(shape)+"/"+program, func(b *testing.B) {
				c := &controlPlane{Cluster: reference.Start(b, untainted), t: b}
				nodes, running, pending := shape.Cluster(5000)
				pods := slices.Concat(running, pending)
				c.each(len(nodes), func(i int) error { return c.createNode(nodes[i]) })
				c.each(len(pods), func(i int) error { return c.createPod(pods[i]) })
				limit := map[string]string{reference.Scheduler: "qps: 5000, burst: 5000, "}[program] // Berth has none by default
				config := c.file(configHeader + "leaderElection: {leaderElect: false}\nclientConnection: {" + limit + "kubeconfig: " + c.Kubeconfig + "}")
				scheduler := exec.Command(berthProgram(), "run", "--config", config)
				if program == reference.Scheduler {
					scheduler = exec.Command(reference.Program(b, program), "--secure-port=0", "--config", config)
				}
				began, eventsBefore := time.Now(), c.created(`resource="events"`)
				if err := scheduler.Start(); err != nil {
					b.Fatal(err)
				}
				defer (&process{Cmd: scheduler}).kill()
				proc := fmt.Sprint("/proc/", scheduler.Process.Pid)
				measure := func(label string, want int, suffix string) {
					for c.created(label) < want {
						if time.Sleep(time.Second / 2); time.Since(began) > 10*time.Minute {
							b.Fatalf("only %d of %d with %s", c.created(label), want, label)
						}
					}
					stat := strings.Fields(string(must(os.ReadFile(proc + "/stat"))))
					b.ReportMetric(float64(len(pending))/time.Since(began).Seconds(), "pods/s"+suffix)
					b.ReportMetric(float64(must(strconv.Atoi(stat[13]))+must(strconv.Atoi(stat[14])))/100, "cpu-s"+suffix)
				}
				measure(`subresource="binding"`, len(pending), "")
				measure(`resource="events"`, eventsBefore+len(pending), "-with-events")
				peak := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(string(must(os.ReadFile(proc + "/status"))))[1]
				b.ReportMetric(float64(must(strconv.Atoi(peak)))/1024, "peak-MiB")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// created counts the requests with this label that the API server has answered with 201.
func (c *controlPlane) created(label string) (count int) {
	for line := range strings.Lines(string(must(c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(c.t.Context())))) {
		if strings.HasPrefix(line, `apiserver_request_total{code="201"`) && strings.Contains(line, ","+label) {
			count += must(strconv.Atoi(strings.Fields(line)[1]))
		}
	}
	return count
}
