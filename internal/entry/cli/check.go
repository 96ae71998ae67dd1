package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/question/check"
	"github.com/berth/berth/internal/report"
)

type checkFlags struct {
	inputFlags
	output                    format
	failOn, baseline, explain string
	disabledRules, base       []string
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find taint, toleration and affinity mistakes in manifests or in a cluster",
		Long: `Find taint, toleration and affinity mistakes in manifests or in a cluster.

Manifests are checked alone, or against the nodes of --from, --demo or --live. With no
manifests, the cluster itself is checked. It exits with 1 on an error: see --fail-on.`,
		Example: `  berth check -f manifests/
  berth check -f manifests/ --from snapshot.json
  berth check -f head/ --base base/ -o markdown   # what a pull request makes worse
  helm template ./chart | berth check -f - -o sarif
  berth check                                     # the cluster itself
  berth check --explain all`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: give manifests with -f", args[0])
			}
			return nil
		},
		RunE: f.run,
	}
	f.addClusterFlags(cmd)
	f.addManifestFlags(cmd)
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	addImpliedFlag(cmd, "all-namespaces", "A")
	addImpliedFlag(cmd, "exit-code", "")
	f.output.addTo(cmd, "text", "wide", "json", "sarif", "markdown")
	flags := cmd.Flags()
	flags.StringVar(&f.failOn, "fail-on", string(check.Error), "exit with 1 on a finding of this `severity` or graver: error, warning, note or never; with --base the default is warning")
	flags.StringSliceVar(&f.base, "base", nil, "report only what -f adds or makes worse, against the manifests of this `file` or directory (repeatable)")
	flags.StringSliceVar(&f.disabledRules, "disable", nil, "`rules` to leave out")
	flags.StringVar(&f.baseline, "baseline", "", "leave out the findings in this `file`, which -o json wrote")
	flags.StringVar(&f.explain, "explain", "", "say more about a `rule`, or list them with \"all\"")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, _ []string) error {
	out := cmd.OutOrStdout()
	if f.explain == "all" {
		return report.CheckRules(out)
	}
	if len(f.base) > 0 && !cmd.Flags().Changed("fail-on") {
		f.failOn = string(check.Warning)
	}
	if exitCode, _ := cmd.Flags().GetBool("exit-code"); !exitCode {
		f.failOn = "never"
	}
	f.live = f.live || !f.readsDump() && !cmd.Flags().Changed("filename")
	if err := f.validate(); err != nil {
		return err
	}
	if f.explain != "" {
		return report.CheckRule(out, check.RuleNamed(f.explain))
	}
	in, err := f.read(cmd)
	if err != nil {
		return err
	}
	ctx, done := showProgress(cmd.Context(), cmd.ErrOrStderr(), "Checking")
	result, err := check.Check(ctx, in)
	if done(); err != nil {
		return err
	}
	if cmd.Flags().Changed("namespace") && len(f.files) == 0 {
		result.Warnings = append(result.Warnings, "-n does not narrow the check of a cluster: it covers every namespace that you may read.")
	}
	switch f.output.name {
	case "json":
		err = report.JSON(out, result)
	case "sarif":
		err = report.CheckSARIF(out, result)
	case "markdown":
		err = report.CheckMarkdown(out, result)
	default:
		report.Warnings(cmd.ErrOrStderr(), result.Warnings)
		var names kube.ShortNames
		if in.Cluster != nil {
			names = kube.ShortNamesOf(in.Cluster.Nodes)
		}
		err = report.CheckText(out, result, f.output.style(out, names))
	}
	if err == nil && f.failOn != "never" && slices.ContainsFunc(result.Findings, func(found check.Finding) bool { return found.Severity.AtLeast(check.Severity(f.failOn)) }) {
		return errBadNews
	}
	return err
}

func (f *checkFlags) validate() error {
	for _, name := range append(slices.Clone(f.disabledRules), f.explain) {
		if name != "" && check.RuleNamed(name) == nil {
			return fmt.Errorf("there is no rule %q: see berth check --explain all", name)
		}
	}
	switch {
	case f.failOn != "never" && !slices.Contains(check.Severities, check.Severity(f.failOn)):
		return fmt.Errorf("unknown severity %q: choose error, warning, note or never", f.failOn)
	case len(f.base) > 0 && len(f.files) == 0:
		return errors.New("--base needs the changed manifests, with -f")
	case slices.Contains(f.base, "-") && slices.Contains(slices.Concat(f.files, f.from), "-"):
		return errors.New("stdin can be read only once, but - is given twice")
	case !f.live && !f.readsDump() && len(f.files) == 0 && f.explain == "":
		return errors.New("nothing to check: give manifests with -f, or a cluster with --live, --from FILE or --demo")
	}
	return f.output.validate()
}

func (f *checkFlags) read(cmd *cobra.Command) (check.Input, error) {
	checked := check.Input{Disabled: f.disabledRules}
	in, plugins, err := f.loadSettings()
	if err != nil {
		return checked, err
	}
	checked.Settings, checked.Plugins = in.settings, plugins
	if checked.Baseline, err = readBaseline(f.baseline); err != nil {
		return checked, fmt.Errorf("--baseline %s: %w", f.baseline, err)
	}
	if f.live || f.readsDump() {
		if err := f.loadCluster(cmd, in); err != nil {
			return checked, err
		}
		checked.Cluster = in.cluster
	} else if flags := f.kubectlFlags(); len(flags) > 0 {
		in.flagWarnings.Add("%s has no effect here: manifests are held against the kubeconfig's cluster only with --live.", flags[0])
	}
	if len(f.files) > 0 {
		checked.Manifests, err = f.loadManifests(cmd, in, f.files)
	}
	if checked.Namespace = in.namespace; len(f.base) > 0 && err == nil {
		if checked.Base, err = f.loadManifests(cmd, in, f.base); err != nil {
			err = fmt.Errorf("--base: %w", err)
		}
	}
	if read := cmp.Or(checked.Cluster, checked.Manifests); read != nil {
		read.Warnings = append(read.Warnings, in.flagWarnings...)
	}
	return checked, err
}

func readBaseline(path string) ([]check.Finding, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	var baseline check.Result
	if err := cmp.Or(err, json.Unmarshal(text, &baseline)); err != nil {
		return nil, fmt.Errorf("it is not what berth check -o json writes: %w", err)
	}
	if baseline.Findings == nil {
		return nil, errors.New("it has no findings field, so berth check -o json did not write it")
	}
	return baseline.Findings, nil
}
