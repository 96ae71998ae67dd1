//go:build reference

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/internal/testkit/reference"
)

func TestReferenceUIViews(t *testing.T) {
	for name, c := range map[string]struct {
		from                                   []string
		nodes, fits                            int
		workload, blocker, taint, tolerator    string
		pool, node, harmed, zone, worstOfAZone string
	}{
		"demo": {
			[]string{"--demo"}, 12, 3, "shop/web", "spot=true:NoSchedule is not tolerated", "team=payments:NoSchedule", "ledger",
			"payments", "general-2", "shop/web", "zone-a", "ml/inference",
		},
		"production": {
			[]string{"--from", productionSnapshot}, 40, 4, "shop/currency", "team=data:NoSchedule is not tolerated", "team=data:NoSchedule", "zookeeper",
			"payments", "ip-10-42-11-115", "analytics/dbt-api", "eu-west-1a", "data/zookeeper",
		},
	} {
		t.Run(name, func(t *testing.T) {
			address, _ := startUI(t, "berth", os.DevNull, c.from...)
			p := openTab(t, address)
			p.has(".node", c.nodes)
			p.types("/", kb.Escape, c.workload, kb.Enter)
			p.has(".node.yes", c.fits)
			p.has(".node.no", c.nodes-c.fits)
			p.shows(".mark", c.blocker, "✕")
			p.cutsNothing()

			p.click("a.taint", c.taint)
			p.shows(".panel table", "TOLERATED BY", c.tolerator)
			p.has(".node.picked", 3)
			p.click(".pool h2 a", c.pool)
			p.shows(".panel", c.pool, "The largest pod")
			p.cutsNothing()
			p.value("history.go(-2)")
			p.has(".node.yes", c.fits)
			p.do(chromedp.Reload())
			p.has(".node.yes", c.fits)

			p.click(".node .name", c.node)
			p.click(".tries a", "fail")
			p.shows(".verdict .command", "berth plan", "fail nodes "+c.node)
			p.click("figcaption a", c.harmed)
			p.click(".story .rows a", c.harmed)
			p.shows(".story", "It is evicted from "+c.node, "Replaced by "+c.harmed)
			p.has(".node.picked", 2)
			p.cutsNothing()
			p.click(".player", "Play")
			p.has(".node.dead", 0)
			p.has(".node.dead", 1)

			p.click(".top nav a", "Resilience")
			p.has(".failure", 3)
			p.cutsNothing()
			p.click(".failure a", c.zone)
			p.shows("figure.harmed", c.worstOfAZone, "✕")

			p.click(".top nav a", "Troubles")
			p.shows(".troubles", "berth why -A", strings.SplitN(answer(t, "why -A "+strings.Join(c.from, " ")), "\n", 2)[0])
		})
	}
}

func TestReferenceUITroublesAndRunbooks(t *testing.T) {
	address, stop := startUI(t, "berth", os.DevNull, "--demo")
	p := openTab(t, address)
	p.click(".top nav a", "Troubles")
	p.click("summary b", "ml/trainer")
	p.await("location.hash", "open=", strings.Contains)
	p.do(chromedp.Reload())
	p.shows("details[open] .command", "kubectl", "patch statefulset trainer")
	p.value(`navigator.clipboard.writeText = async (text) => { window.copied = text }`)
	p.click("details[open] .command button", "Copy")
	p.await("window.copied", "kubectl -n ml patch statefulset trainer", strings.HasPrefix)
	p.cutsNothing()

	p.click(".top nav a", "What if")
	p.tabTo("[name=verb]")
	p.types("t", kb.Tab, "p", kb.Tab, "sp")
	p.click("button", "Add to the runbook")
	p.tabTo("textarea")
	p.types(kb.End, kb.Enter, "wiat 5m")
	p.click("button", "Try the runbook")
	p.shows(".notice", "wiat", "the runbook:2")
	p.value(`document.querySelector("textarea").value = document.querySelector("textarea").value.replace("wiat", "wait")`)
	p.click("button", "Try the runbook")
	p.shows(".verdict .command", "taint nodes", "maintenance=true:NoExecute")
	p.shows(".verdict", "Harmful", "batch/worker")

	p.value(`location.hash = "#/what-if?steps=" + encodeURIComponent("-n shop scale deploy/web --replicas=100000\n-n shop rollout restart deploy/web\ngrow nodes")`)
	p.click(".notice button", "Cancel")
	p.shows(".notice", "Cancelled", "Ask again")
	p.click(".top nav a", "Resilience") // which has its turn only if that work has ended
	p.has(".failure", 3)
	stop()
	p.shows(".alarm", "", "Berth does not answer")
}

func TestReferenceUIKeepsOutStrangersAndMarkup(t *testing.T) {
	dump := filepath.Join(t.TempDir(), "dump.json")
	must(t, os.WriteFile(dump, []byte(hostileDump), 0o600))
	address, _ := startUI(t, "berth", os.DevNull, "--from", dump)
	p := openTab(t, address)
	p.showsAsText(".node .name", ".pool h2", ".zone h4", ".taint", ".pods", ".rows a")
	p.types("/", kb.Escape, "img")
	p.showsAsText("[role=option]")
	p.types(kb.Escape)
	for _, selector := range []string{".pool h2 a", ".node .name", "a.taint", "a.pods"} {
		p.click(selector, "img")
		p.showsAsText(".panel header", ".answer h3")
	}
	p.click(".top nav a", "Troubles")
	p.showsAsText(".trouble")

	p.do(chromedp.Navigate(strings.Replace(address, "127.0.0.1", "rebound.example", 1)))
	p.shows("body", "", "answers only at 127.0.0.1")
	p.do(chromedp.Navigate(regexp.MustCompile(`\w+/$`).ReplaceAllString(address, "")))
	p.shows("body", "", "lacks the token")
}

func TestReferenceUIFollowsTheSandbox(t *testing.T) {
	box := startForeground(t, "berth", "--ui")
	p := openTab(t, pageAddress.FindString(box.await("Watch it at")))
	kubectl := func(line string) {
		out, err := exec.Command(reference.Program(t, "kubectl"), append(strings.Fields(line), "--kubeconfig", box.kubeconfig, "--cache-dir", box.tmp+"/cache")...).CombinedOutput()
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", line, err, out)
		}
	}
	p.has(".node", 4)
	kubectl("create deployment web --image=web --replicas=3")
	p.click(".rows a", "default/web")
	p.has(".node.yes", 3)

	// The quickest of three stands for the page, as the machine may stall any one.
	quickest := time.Hour
	for i := 1; i <= 3; i++ {
		kubectl(fmt.Sprintf("taint node worker-%d heat=high:NoSchedule", i))
		began := time.Now()
		p.has(".node.yes", 3-i)
		quickest = min(quickest, time.Since(began))
		t.Log("the change arrived after", time.Since(began))
	}
	if quickest > time.Second {
		t.Errorf("a change takes %v to arrive", quickest)
	}

	kubectl(`patch deployment web -p {"spec":{"template":{"spec":{"tolerations":[{"key":"heat","operator":"Exists","tolerationSeconds":600,"effect":"NoExecute"},{"key":"heat","operator":"Exists","effect":"NoSchedule"}]}}}}`)
	kubectl("rollout status deployment web")
	kubectl("taint nodes --all heat=high:NoExecute")
	p.click("a.taint", "heat=high:NoExecute")
	p.shows(".panel table", "WILL BE EVICTED", "web")

	p.click(".top nav a", "Resilience")
	p.has(".failure", 3)
	kubectl("cordon worker-1")
	p.shows(".notice", "has changed", "Ask again")
}

func TestReferenceUIOutlastsItsAPIServer(t *testing.T) {
	c := reference.Start(t)
	c.Apply("{apiVersion: v1, kind: Node, metadata: {name: first}}")
	c.Kubectl("apply", "-f", checkout+"/deploy/reader.yaml")
	c.Kubectl("create", "clusterrolebinding", "reader", "--clusterrole=berth-reader", "--user=reader")
	address, _ := startUI(t, "berth", c.KubeconfigAs("reader"))
	p := openTab(t, address)
	p.has(".node", 1)
	c.Apply("{apiVersion: v1, kind: Node, metadata: {name: second}}")
	p.has(".node", 2)
	p.shows(".currency", "", "live")

	c.Stop("kube-apiserver")
	p.shows(".alarm", "", "The cluster has not answered since")
	p.has(".currency.live", 0)
	p.click(".node .name", "second")
	p.shows(".answer", "", "node/second runs")

	c.Restart("kube-apiserver")
	c.Kubectl("delete", "node", "second")
	p.has(".node", 1)
	p.has(".alarm:empty", 1)
	p.shows(".panel .notice", "", "there is no node second")
}
