package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEveryKindOfFileReadsAsUsersSaveIt(t *testing.T) {
	web, err := os.ReadFile(checkout + "/examples/web.yaml")
	must(t, err)
	const packing = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
`
	path := filepath.Join(t.TempDir(), "file")
	for line, clean := range map[string]string{
		"why -A --from": answer(t, "snapshot --demo -o yaml"),
		"pools --from":  answer(t, "snapshot --demo"),
		"why --demo -f": string(web),
		"check --fail-on never --demo -f " + checkout + "/examples/spot.yaml --base": string(web),
		"check --fail-on never --demo --baseline":                                    answer(t, "check --fail-on never --demo -o json"),
		"plan --demo --steps": "# first\ncordon general-1\n\nwait 5m\n",
		"why --demo -f " + checkout + "/examples/web.yaml --scheduler-config":           packing,
		"plan --demo add nodes --like general-1 --instance-type large --instance-types": "instanceTypes:\n- name: large\n  cpu: 8\n  memory: 32Gi\n",
	} {
		with := func(text string) string {
			must(t, os.WriteFile(path, []byte(text), 0o600))
			return answer(t, line+" '"+path+"'")
		}
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		must(t, err)
		want := with(clean)
		for name, text := range map[string]string{"a byte order mark": "\ufeff" + clean, "CRLF": windows, "UTF-16": wide} {
			if got := with(text); got != want {
				t.Errorf("berth %s, with %s:\n%s\nwant:\n%s", line, name, got, want)
			}
		}
	}
}
