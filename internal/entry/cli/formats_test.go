package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/berth/berth/internal/simulation/steps"
)

// berth runs a command line in this process.
func berth(t testing.TB, line string) (stdout, stderr string, status int) {
	t.Helper()
	args, err := shellquote.Split(line)
	if err != nil {
		t.Fatal(err)
	}
	var out, errOut bytes.Buffer
	status = execute(t.Context(), newRootCommand(), args, strings.NewReader(""), &out, &errOut)
	return out.String(), errOut.String(), status
}

// answer is berth for a line that must succeed.
func answer(t testing.TB, line string) string {
	t.Helper()
	stdout, stderr, status := berth(t, line)
	if status != exitAnswered {
		t.Fatalf("berth %s: exit status %d: %s", line, status, stderr)
	}
	return stdout
}

var formatsOf = map[string][]string{
	"why":      {"text", "wide", "json"},
	"plan":     {"text", "wide", "json", "markdown", "html"},
	"check":    {"text", "wide", "json", "sarif", "markdown"},
	"snapshot": {"json", "yaml"},
	"pools":    {"text", "wide", "json"},
}

// questions asks everything of the demo's nodes and workloads.
var questions = []string{
	"why -A", "why -A --all-nodes", "why -A --node general-1", "why -n shop deploy/web sts/db", "why -n kube-system ds/node-agent",
	"why nodes", "why -f " + checkout + "/examples/stuck.yaml",
	"check --fail-on never", "check --fail-on never -f " + checkout + "/examples",
	"snapshot", "pools", "pools general",
	"plan", "plan -n shop --capacity deploy/web",
	"plan taint nodes general-1 general-2 repair=true:NoExecute",
	"plan label node general-1 pool-",
	"plan annotate node general-1 note=old",
	"plan -n shop set resources deploy/web --requests=cpu=64",
	"plan fail nodes control-plane-1",
	"plan cordon general-1",
	"plan uncordon general-1",
	"plan drain general-1 --ignore-daemonsets",
	"plan apply -f " + checkout + "/examples/stuck.yaml",
	`plan -n shop patch deploy web -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"none"}}}}}'`,
	"plan delete node general-2",
	"plan -n shop scale deploy/web --replicas=60",
	"plan -n shop rollout restart deploy/web",
	"plan -n shop rollout status deploy/api",
	"plan fail nodes -l topology.kubernetes.io/zone=zone-b",
	"plan fail nodes --each node",
	"plan recover nodes --all",
	"plan add nodes --like general-1 --count 2",
	"plan replace nodes general-1 general-2",
	"plan -n shop scale deploy/web --replicas=60 --autoscalers=false",
	"plan grow nodes",
	"plan shrink nodes --survive node",
	"plan fail nodes general-1 --condition spot-interruption",
	"plan wait 10m",
}

func TestEveryCommandAndStepInEveryFormat(t *testing.T) {
	for _, verb := range steps.Verbs {
		name, _, _ := strings.Cut(verb.Usage, " ")
		if !slices.ContainsFunc(questions, func(q string) bool { return strings.HasPrefix(q, "plan") && strings.Contains(q, " "+name+" ") }) {
			t.Errorf("the step %s is not tried", name)
		}
	}
	for command, formats := range formatsOf {
		_, stderr, _ := berth(t, command+" --demo -o none")
		if choices := strings.Join(formats[:len(formats)-1], ", ") + " or " + formats[len(formats)-1]; !strings.Contains(stderr, choices) {
			t.Errorf("%s has other formats than %s: %s", command, choices, stderr)
		}
	}
	// A backlog is longer than any list that an answer shows unfolded.
	backlog := ""
	for _, name := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		backlog += "---\n{apiVersion: v1, kind: Pod, metadata: {name: waits-" + name + ", namespace: shop}, spec: {nodeSelector: {pool: pool-" + name +
			"}, containers: [{name: main, image: app}]}}\n"
	}
	crowded := filepath.Join(t.TempDir(), "crowded.yaml")
	must(t, os.WriteFile(crowded, []byte(answer(t, "snapshot --demo -o yaml")+backlog), 0o600))

	codes := documentedCodes(t)
	for name, cluster := range map[string]string{"demo": "--demo", "backlog": shellquote.Join("--from", crowded)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, question := range questions {
				command, _, _ := strings.Cut(question, " ")
				for _, format := range formatsOf[command] {
					out := answer(t, question+" "+cluster+" -o "+format)
					if out == "" || strings.Contains(out, "%!") || (format == "json" || format == "sarif") && !json.Valid([]byte(out)) {
						t.Errorf("berth %s -o %s gives:\n%s", question, format, out)
					} else if format == "json" && results[command] != nil {
						checkJSON(t, command, out, codes)
					}
				}
			}
		})
	}
}
