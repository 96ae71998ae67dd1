package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/report"
)

func whyText(t testing.TB, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := execute(t.Context(), newRootCommand(), append([]string{"why"}, args...), nil, &stdout, &stderr); status != 0 {
		t.Fatalf("why %v: exit status %d: %s", args, status, &stderr)
	}
	return stdout.String()
}

func whyResult(t testing.TB, args ...string) (result why.Result) {
	t.Helper()
	if err := json.Unmarshal([]byte(whyText(t, append(args, "-o", "json")...)), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestWhyOnPublicReports(t *testing.T) {
	type verdict struct {
		Pod, SchedulerMessage string
		Feasible              []string
		Blockers              map[string][]string
	}
	clusters, _ := filepath.Glob("testdata/reports/*.yaml")
	if len(clusters) == 0 {
		t.Fatal("no cases")
	}
	for _, cluster := range clusters {
		t.Run(filepath.Base(cluster), func(t *testing.T) {
			var want struct {
				verdict
				MustMention []string
			}
			expected, err := os.ReadFile(strings.TrimSuffix(cluster, "yaml") + "json")
			if err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(expected, &want); err != nil {
				t.Fatal(err)
			}
			pods := whyResult(t, "-A", "--from", cluster).Pods
			if len(pods) != 1 {
				t.Fatalf("%d pods explained, want 1", len(pods))
			}
			got := verdict{Pod: pods[0].Namespace + "/" + pods[0].Name, SchedulerMessage: pods[0].SchedulerMessage, Blockers: map[string][]string{}}
			for _, node := range pods[0].Nodes {
				if node.Feasible {
					got.Feasible = append(got.Feasible, node.Name)
				}
				for _, b := range node.Blockers {
					if !slices.Contains(got.Blockers[node.Name], b.Rule) {
						got.Blockers[node.Name] = append(got.Blockers[node.Name], b.Rule)
					}
				}
			}
			if diff := cmp.Diff(want.verdict, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if len(want.Feasible) == 0 && len(pods[0].Fixes) == 0 {
				t.Error("the pod is stuck, and no fix is offered")
			}
			text := whyText(t, "-A", "--from", cluster)
			for _, mention := range want.MustMention {
				if !strings.Contains(text, mention) {
					t.Errorf("%q is not mentioned in:\n%s", mention, text)
				}
			}
		})
	}
}

func TestAdviceOnPublicReports(t *testing.T) {
	clusters, _ := filepath.Glob("testdata/advice/*.yaml")
	if len(clusters) == 0 {
		t.Fatal("no cases")
	}
	for _, cluster := range clusters {
		t.Run(filepath.Base(cluster), func(t *testing.T) {
			var want struct {
				Command, MustMention, MustNotMention []string
				Verdict                              string
			}
			expected, err := os.ReadFile(strings.TrimSuffix(cluster, "yaml") + "json")
			must(t, err)
			must(t, json.Unmarshal(expected, &want))
			run := func(more ...string) (string, int) {
				var stdout, stderr bytes.Buffer
				args := append(slices.Clone(want.Command), more...)
				args[slices.Index(args, "{}")] = cluster
				status := execute(t.Context(), newRootCommand(), args, nil, &stdout, &stderr)
				return stdout.String(), status
			}
			text, _ := run()
			folded := strings.Join(strings.Fields(strings.ReplaceAll(text, cluster, "")), " ")
			for i, mention := range slices.Concat(want.MustMention, want.MustNotMention) {
				if wanted := i < len(want.MustMention); strings.Contains(folded, mention) != wanted {
					t.Errorf("%q should be mentioned: %t\n%s", mention, wanted, text)
				}
			}
			if result, _ := run("-o", "json"); want.Verdict != "" && !strings.Contains(result, "\n  \"verdict\": \""+want.Verdict) {
				t.Errorf("the verdict is not %s:\n%s", want.Verdict, text)
			}
			if want.Command[0] == "why" {
				if _, status := run("--exit-code"); status != 1 {
					t.Errorf("--exit-code gives %d", status)
				}
			}
		})
	}
}

func TestABadNightFitsOneScreen(t *testing.T) {
	night := filepath.Join(os.Getenv("BERTH_SHARED"), "cases", "production", "night.json.gz")
	if _, err := os.Stat(night); err != nil {
		t.Skip("BERTH_SHARED does not lead to the production cases")
	}
	text := whyText(t, "-A", "--from", night)
	if lines := strings.Split(strings.TrimSpace(text), "\n"); len(lines) > 50 || !strings.HasPrefix(lines[2], "DOWN") {
		t.Errorf("want at most 50 lines, with what is down first:\n%s", text)
	}
}

func TestATerminalChangesOnlyWidthAndColour(t *testing.T) {
	result := whyResult(t, "-A", "--demo")
	write := func(style report.Style) string {
		var text strings.Builder
		must(t, report.WhyText(&text, &result, report.WhyStyle{Style: style, Triage: true}))
		return text.String()
	}
	const columns = 72
	piped, coloured := write(report.Style{}), write(report.Style{Columns: columns, Colour: true})
	if strings.Contains(piped, "\x1b") || !strings.Contains(coloured, "\x1b[1;31mDOWN") {
		t.Errorf("only a terminal gets colour, and there DOWN is red:\n%q\n%q", piped, coloured)
	}
	shown := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured, "")
	if diff := cmp.Diff(strings.Fields(piped), strings.Fields(shown)); diff != "" {
		t.Errorf("the words differ (-pipe +terminal):\n%s", diff)
	}
	for line := range strings.SplitSeq(shown, "\n") {
		if len(line) > columns && !strings.Contains(line, "See: berth") { // a command stays whole
			t.Errorf("wider than %d columns: %q", columns, line)
		}
	}
}
