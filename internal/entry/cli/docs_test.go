package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	// A command goes on after a backslash.
	prompt   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	showFile = regexp.MustCompile(`^cat ([\w.-]+)$`)
)

// TestDocs runs the console blocks of the README and docs/, each page in a folder of its own with the examples, and requires the
// output that they show: stdout and stderr together, in which a line "..." stands for any lines.
//
// "$ cat NAME" of a file that is not there creates it with the text shown. Commands that need a cluster or another
// program belong in sh blocks, which TestReferenceShellBlocks runs. -update rewrites output that differs.
func TestDocs(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the examples need a POSIX shell")
	}
	readme, _ := filepath.Glob(checkout + "/README.md") // the patterns are well-formed
	docs, _ := filepath.Glob(checkout + "/docs/*.md")
	for _, path := range slices.Concat(readme, docs) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(checkout+"/examples")))
			replayPage(t, dir, path)
		})
	}
}

func replayPage(t *testing.T, dir, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	updated := consoleBlock.ReplaceAllStringFunc(string(page), func(block string) string {
		return "```console\n" + replay(t, dir, consoleBlock.FindStringSubmatch(block)[1]) + "```"
	})
	if *update && updated != string(page) {
		if err := os.WriteFile(path, []byte(updated), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// replay runs the commands of a block, and returns the block as it should be.
func replay(t *testing.T, dir, block string) string {
	shown := prompt.Split(block, -1)
	if shown[0] != "" {
		t.Errorf("a console block does not begin with a command:\n%s", block)
	}
	replayed := shown[0]
	for i, match := range prompt.FindAllStringSubmatch(block, -1) {
		command, want := match[1], shown[i+1]
		if got := runExample(t, dir, command, want); !showsOutput(want, got) {
			if !*update {
				t.Errorf("$ %s\nshows:\n%s\nbut gives:\n%s", command, want, got)
			}
			want = got
		}
		replayed += match[0] + want
	}
	return replayed
}

func runExample(t *testing.T, dir, command, shown string) string {
	if file := showFile.FindStringSubmatch(command); file != nil {
		if _, err := os.Stat(filepath.Join(dir, file[1])); err != nil {
			if err := os.WriteFile(filepath.Join(dir, file[1]), []byte(strings.TrimRight(shown, "\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(command, "go run ./cmd/berth", "berth"))
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + t.TempDir(), "KUBECONFIG=" + filepath.Join(dir, "kubeconfig"),
		"GOCOVERDIR=" + cmp.Or(os.Getenv("GOCOVERDIR"), t.TempDir())}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		t.Fatal(err)
	}
	return string(out)
}

func showsOutput(shown, output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(strings.TrimRight(shown, "\n") + "\n") {
		if strings.TrimSpace(line) == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(strings.TrimRight(output, "\n") + "\n")
}
