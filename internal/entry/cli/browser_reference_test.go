//go:build reference

package cli

import (
	"context"
	"fmt"
	"os/exec"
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

// tab is a page in a browser. It fails the test on any error there, and on any request to another place.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func openTab(t testing.TB, address string) tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	must(t, err)
	// chromedp's defaults turn off all background networking, and the browser's own sandbox only for root.
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(1400, 1000), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var faults []string
	must(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Source != "network" { // some tests lose the server
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if e.Type != network.ResourceTypeDocument && !strings.HasPrefix(e.Request.URL, address) && !strings.HasPrefix(e.Request.URL, "data:") && !strings.HasSuffix(e.Request.URL, "/favicon.ico") {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			t.Errorf("in the browser: %q", faults)
		}
	})
	p := tab{t, ctx}
	p.do(chromedp.Navigate(address))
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

// await waits until a script's value is as wanted.
func (p tab) await(script, want string, matches func(got, want string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")")) // which fails while a page loads
		if err == nil && matches(got, want) {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("%s is %.2000q (%v), want %q. The page says: %.1000q", script, got, err, want, p.value("document.body.innerText"))
		}
	}
}

func (p tab) is(script, want string) {
	p.t.Helper()
	p.await(script, want, func(got, want string) bool { return got == want })
}

func (p tab) has(selector string, n int) {
	p.t.Helper()
	p.is(fmt.Sprintf("document.querySelectorAll(%q).length", selector), fmt.Sprint(n))
}

// first is a script for the first element that matches a selector and has a name in it.
func first(selector, name string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))", selector, name)
}

func (p tab) shows(selector, name, want string) {
	p.t.Helper()
	p.await(first(selector, name)+"?.innerText", want, strings.Contains)
}

// click uses the mouse, and so fails for what is covered.
func (p tab) click(selector, name string) {
	p.t.Helper()
	p.shows(selector, name, name)
	var x, y float64
	_, err := fmt.Sscan(p.value(`(e => { e.scrollIntoView({block: "center"}); const r = e.getClientRects()[0]; return (r.x + r.width/2) + " " + (r.y + r.height/2) })(`+first(selector, name)+")"), &x, &y)
	must(p.t, err)
	p.do(chromedp.MouseClickXY(x, y))
}

func (p tab) types(keys ...string) {
	p.t.Helper()
	for _, key := range keys {
		p.do(chromedp.KeyEvent(key))
	}
}

// tabTo presses Tab until an element has the focus.
func (p tab) tabTo(selector string) {
	p.t.Helper()
	for range 40 {
		if p.types(kb.Tab); p.value(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("the keyboard does not reach %s", selector)
}

func (p tab) resize(width, height int64) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: width, Height: height, DeviceScaleFactor: 1})
	must(p.t, err)
}

// cutsNothing checks, on a phone and on a desktop, that no text runs out of its box or off the page.
func (p tab) cutsNothing() {
	p.t.Helper()
	for _, width := range []int64{390, 1400} {
		p.resize(width, 844)
		p.is(`[...document.querySelectorAll("html, .tile, .card, .panel, .pool")].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80))`, "")
	}
}
