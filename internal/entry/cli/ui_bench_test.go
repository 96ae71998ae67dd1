//go:build reference

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/report"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// BenchmarkUI has Chromium show 5,000 nodes and 50,000 pods. The targets are 2 s for the map, 0.2 s for a fit, and 1 GiB.
func BenchmarkUI(b *testing.B) {
	dump := filepath.Join(b.TempDir(), "dump.json")
	var objects bytes.Buffer
	for obj := range synthetic.Production(5000) {
		must(b, json.NewEncoder(&objects).Encode(obj))
	}
	must(b, os.WriteFile(dump, objects.Bytes(), 0o600))
	program := buildBerth(b)
	began := time.Now()
	address, stop := startUI(b, program, os.DevNull, "--from", dump)
	b.ReportMetric(time.Since(began).Seconds(), "read-s")
	p := openTab(b, address)

	// Each wait ends in the page, once the next frame has been painted.
	painted := func(condition string) float64 {
		p.value(`(window.painted = undefined, (function look() { requestAnimationFrame(() => ` + condition + ` ? setTimeout(() => window.painted = performance.now() - (window.began ?? 0)) : look()) })())`)
		p.is("window.painted > 0", "true")
		milliseconds, err := strconv.ParseFloat(p.value("window.painted"), 64)
		must(b, err)
		return milliseconds / 1000
	}
	b.ReportMetric(painted(`document.querySelector(".squares")`), "map-s")
	sheet, err := askPage[report.MapSheet](address, "map")
	must(b, err)
	var fits []float64
	for i := range 15 {
		p.value(fmt.Sprintf(`(window.began = performance.now(), location.hash = "#/map?workload=%s")`, sheet.Workloads[i*len(sheet.Workloads)/15].Workload))
		fits = append(fits, painted(`document.querySelector(".node.yes, .node.no") && document.querySelector(".answer h3")?.innerText !== (window.last ?? "")`))
		p.value(`window.last = document.querySelector(".answer h3").innerText`)
	}
	b.ReportMetric(fits[0], "first-fit-s")
	slices.Sort(fits)
	b.ReportMetric(fits[len(fits)/2], "median-fit-s")
	for _, question := range []string{"troubles", "plan?steps=fail+nodes+" + url.QueryEscape(sheet.Nodes[0].Name)} {
		_, err := askPage[json.RawMessage](address, question)
		must(b, err)
	}
	b.ReportMetric(float64(stop().SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	b.ReportMetric(0, "ns/op")
}
