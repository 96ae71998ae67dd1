//go:build reference

package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is a plan's page in a browser. It fails the test on any error there, and on any request beyond the page itself.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openPlan(t *testing.T, dump string, args ...string) tab {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var page, stderr bytes.Buffer
	if execute(t.Context(), newRootCommand(), append([]string{"plan", "-o", "html"}, args...), strings.NewReader(dump), &page, &stderr) != 0 {
		t.Fatal(&stderr)
	}
	path := filepath.Join(t.TempDir(), "plan.html")
	if err := os.WriteFile(path, page.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	// chromedp's defaults turn off all background networking, and the browser's own sandbox only for root.
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(1400, 1000), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var faults []string
	err = chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		case *network.EventRequestWillBeSent:
			if e.Request.URL != "file://"+path {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			t.Errorf("in the browser: %q", faults)
		}
	})
	p := tab{t, ctx}
	p.do(chromedp.Navigate("file://" + path))
	return p
}

func (p tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

func (p tab) value(script string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

func (p tab) is(script, want string) {
	p.t.Helper()
	if got := p.value(script); got != want {
		p.t.Errorf("%s is %q, want %q", script, got, want)
	}
}

// shows checks the visible text of the first element that matches a selector and has a name in it.
func (p tab) shows(selector, name, want string) {
	p.t.Helper()
	if got := p.value(fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.innerText.includes(%q))?.innerText", selector, name)); !strings.Contains(got, want) {
		p.t.Errorf("%s of %s shows %q, want %q", selector, name, got, want)
	}
}

// tabTo presses Tab until an element has the focus.
func (p tab) tabTo(selector string) {
	p.t.Helper()
	for range 30 {
		if p.do(chromedp.KeyEvent(kb.Tab)); p.value(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("the keyboard does not reach %s", selector)
}

func TestReferencePlanPageFollowsTheSliderByKeyboard(t *testing.T) {
	p := openPlan(t, "", "--demo", "fail", "nodes", "-l", "topology.kubernetes.io/zone=zone-b")
	p.shows("#summary", "", "Harmful: ")
	p.shows("figure", "shop/web", "3 ready")
	p.is("document.querySelectorAll('.node').length", "12")

	p.tabTo("#time")
	p.do(chromedp.KeyEvent(kb.Home))
	p.shows("#now", "", "before")
	p.shows("figure", "payments/ledger", "2 ready")
	p.is("document.querySelectorAll('.node.dead').length", "0")
	p.do(chromedp.KeyEvent(kb.ArrowRight))
	p.shows("figure", "shop/web", "2 ready")
	p.shows(".node", "general-2", "silent")
	p.is("document.querySelectorAll('.taint.fresh').length", "0")
	p.do(chromedp.KeyEvent(kb.ArrowRight))
	p.shows("#now", "", "50s")
	p.shows("#happening", "", "4 nodes are marked not Ready")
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

func TestReferencePlanPageFoldsALargeClusterIntoPools(t *testing.T) {
	var dump strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&dump, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d", "labels": {"pool": "p%d", "topology.kubernetes.io/zone": "z%d"}}}`+"\n", i, i%5, i%2)
	}
	for i := range 40 {
		fmt.Fprintf(&dump, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d"}, "spec": {"nodeName": "n0", "containers": [{"name": "c"}]}}`+"\n", i)
	}
	p := openPlan(t, dump.String(), "--from", "-", "fail", "nodes", "-l", "pool=p0,topology.kubernetes.io/zone=z0")
	p.is("[document.querySelectorAll('.pool').length, document.querySelectorAll('.node').length, document.querySelectorAll('figure').length]", "10,0,12")
	p.shows(".pool.dead", "", "500 silent")

	p.tabTo("#more")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.is("document.querySelectorAll('figure').length", "40")
	p.tabTo(".pool summary")
	p.do(chromedp.KeyEvent(kb.Enter), chromedp.WaitVisible(chromedp.CSS(".node")))
	p.shows(".pool.dead", "", "and 400 more")
}

func TestReferencePlanPageKeepsNamesAsText(t *testing.T) {
	const name = `</script></title><img src=x onerror="document.title='broken'"><!--`
	p := openPlan(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [
		{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %[1]q, "labels": {"pool": %[1]q, "topology.kubernetes.io/zone": %[1]q}}},
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %[1]q}, "spec": {"nodeName": %[1]q, "containers": [{"name": "c"}]}}]}`, name),
		"--from", "-", "taint", "node", "--all", "heat:NoExecute")
	p.is("[document.images.length, document.scripts.length]", "0,2")
	for _, selector := range []string{".node b", "#nodes th[scope=row]", "#nodes th[scope=col]", "figure b", "#verdict h3"} {
		p.shows(selector, "img", name)
	}
}
