//go:build reference

package cli

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/reference"
)

// TestReferenceGuides is TestDocs for docs/guides, with real kubectl and a sandbox for each page.
func TestReferenceGuides(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(reference.Program(t, "kubectl"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	guides, _ := filepath.Glob("../../docs/guides/*.md")
	for _, path := range guides {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")); err != nil {
				t.Fatal(err)
			}
			// The sandbox lives until its shell's input ends.
			sandbox := exec.Command("berth", "sandbox", "--", "sh", "-c", `cp "$KUBECONFIG" kubeconfig && echo && cat`)
			sandbox.Dir, sandbox.Stderr = dir, t.Output()
			input, _ := sandbox.StdinPipe()
			output, _ := sandbox.StdoutPipe()
			if err := sandbox.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() {
				input.Close()
				if err := sandbox.Wait(); err != nil {
					t.Error(err)
				}
			}()
			if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			replayPage(t, dir, path)
		})
	}
}
