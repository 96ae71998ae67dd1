package cli

import (
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/engine/schedconfig"
	"github.com/berth/berth/internal/simulation/steps"
)

// These tests hold what the manual says in passing, outside the blocks that are run, to the program.

const checkout = "../../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// manual returns each page's text by its path in the checkout.
func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md"} {
		files, _ := filepath.Glob(filepath.Join(checkout, pattern)) // the patterns are well-formed
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			pages[strings.TrimPrefix(filepath.ToSlash(file), checkout+"/")] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	return pages
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func codeSpans(page string) []string {
	return captures(codeSpan, fencedBlock.ReplaceAllString(page, ""))
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

func TestCommandsInProseAndHelpAreUnderstood(t *testing.T) {
	var mentions []string
	for _, page := range manual(t) {
		mentions = append(mentions, codeSpans(page)...)
	}
	for _, cmd := range allCommands(newRootCommand()) {
		if cmd.Example == "" {
			t.Errorf("%s --help has no example", cmd.CommandPath())
		}
		mentions = append(mentions, strings.Split(cmd.Example, "\n")...)
	}
	commandLine := regexp.MustCompile(`(?m)(?:^ *|\| )berth ([^#>\n]*)`)
	for _, line := range captures(commandLine, strings.Join(mentions, "\n")) {
		args, err := shellquote.Split(line)
		must(t, err)
		cmd, rest, err := newRootCommand().Find(args)
		if err == nil {
			err = cmd.ParseFlags(rest)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("berth %s: %v", line, err)
		}
	}
}

func TestManualNamesRealFlags(t *testing.T) {
	known := sets.New("--help", "--controllers", "--snapshot") // cobra's, kube-controller-manager's and GoReleaser's
	for _, cmd := range allCommands(newRootCommand()) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { known.Insert("--" + flag.Name) })
	}
	flagName := regexp.MustCompile(`(--[a-z][a-z-]+)`)
	for name, page := range manual(t) {
		for _, span := range codeSpans(page) {
			for _, flag := range captures(flagName, span) {
				if !known.Has(flag) && !strings.HasPrefix(span, "kubectl") && !strings.HasPrefix(span, "helm") {
					t.Errorf("%s: there is no flag %s", name, flag)
				}
			}
		}
	}
}

func TestManualNamesRealJSONFields(t *testing.T) {
	page, field := manual(t)["docs/json.md"], regexp.MustCompile("`([a-z]\\w*)`")
	for _, command := range []string{"why", "plan", "check"} {
		_, text, found := strings.Cut(page, "\n| field of "+command+" |")
		if !found {
			t.Fatalf("docs/json.md has no table for %s", command)
		}
		text, _, _ = strings.Cut(text, "\n\n")
		for _, name := range captures(field, text) {
			if !slices.Contains(jsonFields(results[command]), name) {
				t.Errorf("%s has no field %s", command, name)
			}
		}
	}
}

func TestManualNamesEveryStep(t *testing.T) {
	spans := " " + strings.Join(codeSpans(manual(t)["docs/plan.md"]), " ") + " "
	for _, verb := range steps.Verbs {
		if name, _, _ := strings.Cut(verb.Usage, " "); !strings.Contains(spans, " "+name+" ") {
			t.Errorf("docs/plan.md lacks the step %s", name)
		}
	}
}

func jsonFields(of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return jsonFields(of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				names = append(append(names, name), jsonFields(field.Type)...)
			}
		}
	}
	return names
}

// A block of any other kind would be run by no test.
func TestEveryBlockOfTheManualIsOfACheckedKind(t *testing.T) {
	for name, page := range manual(t) {
		for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
			switch kind, text := block[1], block[2]; {
			case kind == "console" || kind == "sh":
			case kind == "yaml" && name == "docs/guides/ci.md": // TestReferenceWorkflow runs it
			case kind == "yaml":
				file := filepath.Join(t.TempDir(), "scheduler.yaml")
				must(t, os.WriteFile(file, []byte(text), 0o600))
				_, err := schedconfig.Load(file)
				must(t, err)
			default:
				t.Errorf("%s: nothing checks this block:\n%s", name, text)
			}
		}
	}
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	pages := manual(t)
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for name, page := range pages {
		for _, to := range captures(link, page) {
			file, anchor, _ := strings.Cut(to, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			_, err := os.Stat(filepath.Join(checkout, target))
			if err != nil || anchor != "" && !slices.ContainsFunc(captures(heading, pages[target]), func(title string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: the link to %s is broken", name, to)
			}
		}
	}
}

func TestArchitectureNamesEveryPackage(t *testing.T) {
	named := codeSpans(manual(t)["docs/architecture.md"])
	for _, pattern := range []string{"/internal/*/*.go", "/internal/*/*/*.go"} {
		files, _ := filepath.Glob(checkout + pattern) // the patterns are well-formed
		for _, file := range files {
			if folder := filepath.Base(filepath.Dir(file)); !slices.Contains(named, folder) {
				t.Fatalf("docs/architecture.md does not name %s", folder)
			}
		}
	}
}
