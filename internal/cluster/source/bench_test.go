//go:build unix

package source

import (
	"bufio"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/testkit/synthetic"
)

type listFormat struct {
	open, separator, close string
	item                   func(obj any) ([]byte, error)
}

var (
	compactJSON = listFormat{`{"apiVersion":"v1","kind":"List","items":[`, ",", "]}", json.Marshal}
	kubectlJSON = listFormat{
		"{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        ", ",\n        ", "\n    ],\n    \"kind\": \"List\"\n}\n",
		func(obj any) ([]byte, error) { return json.MarshalIndent(obj, "        ", "    ") },
	}
	kubectlYAML = listFormat{"apiVersion: v1\nitems:\n", "", "kind: List\n", func(obj any) ([]byte, error) { return yaml.Marshal([]any{obj}) }}
)

// BenchmarkLoad loads dumps of 5,000 nodes. The targets for production, with its 50,000 pods, are 5 CPU seconds for
// JSON, 30 for YAML, and 600 MiB for both. peak-MiB is the process's, so run one case at a time.
func BenchmarkLoad(b *testing.B) {
	distinct := func(yield func(kube.Object) bool) {
		nodes, running, pending := synthetic.Distinct.Cluster(5000)
		inv := inventory.Inventory{Nodes: nodes, Pods: slices.Concat(running, pending)}
		inv.All()(yield)
	}
	b.Run("production.json", func(b *testing.B) { benchmarkLoad(b, synthetic.Production(5000), kubectlJSON, 50_000) })
	b.Run("production.yaml", func(b *testing.B) { benchmarkLoad(b, synthetic.Production(5000), kubectlYAML, 50_000) })
	b.Run("distinct.json", func(b *testing.B) { benchmarkLoad(b, distinct, compactJSON, 15_000) })
}

func benchmarkLoad(b *testing.B, objects iter.Seq[kube.Object], format listFormat, pods int) {
	path := filepath.Join(b.TempDir(), "dump")
	b.SetBytes(writeList(b, path, objects, format))
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		debug.FreeOSMemory()
		b.StartTimer()
		before, _ := usage(b)
		if inv, err := Dump([]string{path}, nil); err != nil || len(inv.Pods) != pods {
			b.Fatalf("did not read %d pods: %v", pods, err)
		}
		after, _ := usage(b)
		cpu += after - before
	}
	_, peak := usage(b)
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
}

func writeList(b *testing.B, path string, objects iter.Seq[kube.Object], format listFormat) (size int64) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, lead := bufio.NewWriter(file), format.open
	for obj := range objects {
		text, err := format.item(obj)
		if err != nil {
			b.Fatal(err)
		}
		n, _ := out.WriteString(lead + string(text)) // Flush reports any error
		size, lead = size+int64(n), format.separator
	}
	if _, _ = out.WriteString(format.close); out.Flush() != nil {
		b.Fatal(out.Flush())
	}
	return size
}

func usage(b *testing.B) (cpu time.Duration, peakBytes int64) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	if peakBytes = usage.Maxrss; runtime.GOOS != "darwin" {
		peakBytes *= 1024
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), peakBytes
}
