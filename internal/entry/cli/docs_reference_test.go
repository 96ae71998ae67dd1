//go:build reference

package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testkit/reference"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// TestReferenceGuides is TestDocs for docs/guides, with real kubectl and a sandbox for each page.
func TestReferenceGuides(t *testing.T) {
	putOnPath(t, filepath.Dir(reference.Program(t, "kubectl")))
	guides, _ := filepath.Glob(checkout + "/docs/guides/*.md")
	for _, path := range guides {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir := readersFolder(t)
			startSandbox(t, dir)
			replayPage(t, dir, path)
		})
	}
}

// TestReferenceShellBlocks runs the manual's sh blocks, which show no output, and requires each command to succeed.
// One whose comment speaks of Ctrl-C gets that once it has started.
func TestReferenceShellBlocks(t *testing.T) {
	putOnPath(t, filepath.Dir(reference.Program(t, "kubectl")))
	for name, page := range manual(t) {
		blocks := shellBlock.FindAllStringSubmatch(page, -1)
		if len(blocks) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			dir := settingFor(t, name)
			for _, block := range blocks {
				for line := range strings.Lines(block[1]) {
					runLine(t, dir, rehearsed(t, name, strings.TrimSpace(line)))
				}
			}
		})
	}
}

// settingFor gives a page what it takes its reader to have, and returns the folder to work in.
func settingFor(t *testing.T, page string) string {
	dir := readersFolder(t)
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	t.Setenv("KUBECACHEDIR", filepath.Join(dir, "cache"))
	switch page {
	case "README.md", "docs/install.md", "docs/performance.md":
		modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
		must(t, err)
		t.Setenv("GOMODCACHE", strings.TrimSpace(string(modules)))
		t.Setenv("GOPATH", dir)
		t.Setenv("GOBIN", filepath.Join(dir, "bin"))
		putOnPath(t, filepath.Join(dir, "bin"))
		return checkout
	case "docs/input.md", "docs/run.md":
		c := reference.Start(t)
		t.Setenv("KUBECONFIG", c.Kubeconfig)
		c.StartScheduler("--leader-elect=true")
		c.Kubectl("create", "deployment", "web", "--image=web")
		c.Await("kube-scheduler's Lease", func() bool {
			_, err := c.TryKubectl("", "-n", "kube-system", "get", "lease", "kube-scheduler")
			return err == nil
		})
	case "docs/autoscalers.md":
		clouds, err := filepath.Abs("testdata/clouds")
		must(t, err)
		putOnPath(t, clouds)
		startSandbox(t, dir)
	case "docs/sandbox.md", "docs/ui.md":
		startSandbox(t, dir)
		must(t, os.WriteFile(filepath.Join(dir, "test-placement.sh"), []byte("#!/bin/sh\nkubectl get node worker-1\n"), 0o755))
		runLine(t, dir, "berth snapshot --demo prod.json")
	}
	return dir
}

var benchmarkName = regexp.MustCompile(`-bench '?([\w.]+)|-run (\w+)`)

// rehearsed puts a dry run in the place of a command that takes many minutes, unless BERTH_LONG is set, and always in
// the place of one that needs a Docker engine and a registry.
func rehearsed(t *testing.T, page, line string) string {
	command, _, _ := strings.Cut(line, " #")
	switch args := strings.Fields(command); {
	case args[0] == "docker":
		recipe, err := os.ReadFile(filepath.Join(checkout, args[slices.Index(args, "-f")+1]))
		must(t, err)
		build := regexp.MustCompile(`(?m)^RUN (.*go build) (.*)$`).FindStringSubmatch(string(recipe))
		root, _ := filepath.Abs(checkout)
		return "cd '" + root + "' && " + build[1] + " -n " + build[2] + " 2> /dev/null"
	case os.Getenv("BERTH_LONG") != "":
	case args[0] == "goreleaser":
		return "goreleaser check"
	case strings.HasPrefix(args[0], "bench/"):
		return args[0] + " --help"
	case page == "docs/performance.md" && strings.Contains(command, "go test"):
		name := benchmarkName.FindStringSubmatch(command)
		return command + " -list " + name[1] + name[2] + " | grep -E '^(Test|Benchmark)'"
	}
	return line
}

func runLine(t *testing.T, dir, line string) {
	var said bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", line)
	cmd.Dir = dir
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	lines := bufio.NewReader(io.TeeReader(output, &said))
	if strings.Contains(line, "Ctrl-C") {
		_, err := lines.ReadString('\n')
		must(t, err)
		must(t, cmd.Process.Signal(os.Interrupt))
	}
	_, _ = io.Copy(io.Discard, lines)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%s: %v", line, err)
	}
	t.Logf("$ %s\n%s", line, &said)
}

// readersFolder has the parts of a checkout that the pages refer to.
func readersFolder(t *testing.T) string {
	dir := t.TempDir()
	for _, folder := range []string{"examples", "deploy"} {
		must(t, os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(checkout, folder))))
	}
	return dir
}

// startSandbox leaves a kubeconfig in dir, for a sandbox that ends with the test.
func startSandbox(t *testing.T, dir string) {
	sandbox := exec.Command("berth", "sandbox", "--", "sh", "-c", `cp "$KUBECONFIG" kubeconfig && echo && cat`)
	sandbox.Dir, sandbox.Stderr = dir, t.Output()
	input, _ := sandbox.StdinPipe()
	output, _ := sandbox.StdoutPipe()
	must(t, sandbox.Start())
	t.Cleanup(func() {
		input.Close()
		must(t, sandbox.Wait())
	})
	_, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
}

func putOnPath(t *testing.T, dir string) {
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}
