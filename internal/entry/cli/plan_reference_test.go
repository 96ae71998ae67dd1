//go:build reference

package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func openPlan(t *testing.T, dump string, args ...string) tab {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var page, stderr bytes.Buffer
	if execute(t.Context(), newRootCommand(), append([]string{"plan", "-o", "html"}, args...), strings.NewReader(dump), &page, &stderr) != 0 {
		t.Fatal(&stderr)
	}
	path := filepath.Join(t.TempDir(), "plan.html")
	must(t, os.WriteFile(path, page.Bytes(), 0o644))
	return openTab(t, "file://"+path)
}

func TestReferencePlanPageFollowsTheSliderByKeyboard(t *testing.T) {
	p := openPlan(t, "", "--demo", "fail", "nodes", "-l", "topology.kubernetes.io/zone=zone-b")
	p.shows(".top", "the demo", "as of 2026-01-05")
	p.shows(".verdict", "Harmful", "payments/ledger ends with 1 of 3")
	p.shows("figure", "shop/web", "3 ready")
	p.shows(".axis", "", "4m")
	p.has(".node", 12)

	p.tabTo("#time")
	p.is(`document.querySelector("figure").getBoundingClientRect().bottom < innerHeight`, "true")
	p.types(kb.Home)
	p.shows("output", "", "before")
	p.shows("figure", "payments/ledger", "2 ready")
	p.has(".node.dead", 0)
	p.types(kb.ArrowRight)
	p.shows("figure", "shop/web", "2 ready")
	p.shows(".node", "general-2", "silent")
	p.has(".taint.fresh", 0)
	p.types(kb.ArrowRight)
	p.shows(".happening li", "At 50s", "4 nodes are marked not Ready")
	p.shows(".node", "general-2", "unreachable:NoSchedule (new)")

	const brightness = `[getComputedStyle(document.body).backgroundColor, getComputedStyle(document.body).color].map(c => c.match(/\d+/)[0] > 128)`
	for scheme, want := range map[string]string{"light": "true,false", "dark": "false,true"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			t.Fatal(err)
		}
		p.is(brightness, want)
	}
}

func TestReferencePlanPageOpensEachZone(t *testing.T) {
	p := openPlan(t, "", "--from", productionSnapshot, "fail", "nodes", "--each", "zone")
	p.has(".failure", 3)
	p.click(".failure a", "eu-west-1a")
	p.shows("figure", "data/zookeeper", "loses its majority")
	p.is(`[...document.querySelectorAll(".zone")].filter(z => z.querySelector(".dead")).every(z => z.innerText.startsWith("eu-west-1a"))`, "true")
	p.shows(".node.dead", "", "silent")
	p.cutsNothing()
	p.resize(390, 844)
	p.is(`scrollY + document.querySelector("figure").getBoundingClientRect().top < innerHeight`, "true")

	p.value(`dispatchEvent(new Event("beforeprint"))`)
	p.has("details:not([open]), .more:not([hidden])", 0)
	p.is(`[...document.querySelectorAll("figure.harmed")].filter(f => f.querySelectorAll(".reasons p").length < 2).length`, "0")
	p.value("history.back()")
	p.has(".failure", 3)
}

func TestReferencePlanPageOfALargeCluster(t *testing.T) {
	var dump strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&dump, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d", "labels": {"pool": "p%d", "topology.kubernetes.io/zone": "z%d"}}}`+"\n", i, i%5, i%2)
	}
	for i := range 40 {
		fmt.Fprintf(&dump, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d"}, "spec": {"nodeName": "n0", "containers": [{"name": "c"}]}}`+"\n", i)
	}
	p := openPlan(t, dump.String(), "--from", "-", "taint", "nodes", "-l", "pool=p0,topology.kubernetes.io/zone=z0", "heat:NoExecute")
	p.has(".squares", 10)
	p.has("figure", 12)
	p.shows(".pool header", "p0", "on 500")
	p.click(".workloads .more", "Show more")
	p.has("figure", 40)

	p.click(".squares", "")
	p.shows(".story h2", "node", "node\nn3")
	p.click(".search input", "")
	p.types("node n0", kb.Enter)
	p.shows(".story", "n0", "Pods that leave")
	p.has(".story .rows div", 40)
}

const hostileName = `</script></title><img src=x onerror="document.title='broken'"><!--`

// hostileDump has the name wherever a file can have it.
var hostileDump = fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [
	{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %[1]q, "labels": {"pool": %[1]q, "topology.kubernetes.io/zone": %[1]q}},
		"spec": {"taints": [{"key": "k", "value": %[1]q, "effect": "NoSchedule"}]}},
	{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "waits"}, "spec": {"nodeSelector": {"k": %[1]q}, "containers": [{"name": "c"}]}},
	{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %[1]q}, "spec": {"nodeName": %[1]q, "containers": [{"name": "c"}]}}]}`, hostileName)

func (p tab) showsAsText(selectors ...string) {
	p.t.Helper()
	for _, selector := range selectors {
		p.shows(selector, "img", hostileName)
	}
	p.is(`[document.images.length, document.scripts.length, document.title === "broken"]`, "0,3,false")
}

func TestReferencePlanPageKeepsNamesAsText(t *testing.T) {
	p := openPlan(t, hostileDump, "--from", "-", "taint", "node", "--all", "heat:NoExecute")
	p.showsAsText(".node .name", ".pool h3", ".zone h4", ".taint", "figcaption", ".verdict")
}
