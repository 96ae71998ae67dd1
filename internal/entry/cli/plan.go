package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/report"
	"github.com/berth/berth/internal/simulation/steps"
)

const maxStepsBytes = 1 << 20

type planFlags struct {
	inputFlags
	options   plan.Options
	stopAfter time.Duration
	steps     string
	capacity  string
	output    format
	exitCode  bool
	failOn    string
}

// stepMaker makes the step that the command line has, once the namespace is known.
type stepMaker func(steps.Scope) (steps.Step, error)

func newPlanCommand() *cobra.Command {
	var f planFlags
	var manifests []string
	cmd := &cobra.Command{
		Use:   "plan [STEP]",
		Short: "See what a taint, a drain, a rollout or a lost zone will do, before it happens",
		Long: `Play a change on a private copy of the cluster, on a virtual clock, and tell who leaves, when, where the
replacements land, and what is down meanwhile. Write "berth plan" where "kubectl" stood. With no step, place the
pods that are Pending. Nothing is ever written to the cluster.`,
		Example: `  berth plan --demo drain general-2 --ignore-daemonsets
  berth plan taint nodes -l pool=spot spot=true:NoExecute
  berth plan fail nodes --each zone
  berth plan --capacity deploy/api -n shop
  berth plan --steps upgrade.txt -o html > plan.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return steps.UnknownStep(args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(manifests) == 0 {
				return f.run(cmd, nil)
			}
			return f.run(cmd, func(scope steps.Scope) (steps.Step, error) { return steps.Apply(manifests, scope) })
		},
	}
	cmd.Flags().StringSliceVarP(&manifests, "filename", "f", nil, "short for the step apply -f `file`")
	addImpliedFlag(cmd, "all-namespaces", "A")
	addImpliedFlag(cmd, "recursive", "R")
	f.addClusterFlags(cmd)
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	f.output.addTo(cmd, "text", "wide", "json", "markdown", "html")
	flags := cmd.PersistentFlags()
	flags.BoolVar(&f.exitCode, "exit-code", false, "exit with 1 if the verdict is harmful or unknown")
	flags.StringVar(&f.failOn, "fail-on", "unknown", "the mildest `verdict` that exits with 1: unknown, harmful or never; implies --exit-code")
	flags.StringVar(&f.steps, "steps", "", "play the steps of a `file`, one a line, before any on the command line")
	flags.StringVar(&f.capacity, "capacity", "", "tell how many more replicas of `TYPE/NAME` fit, after the steps")
	flags.DurationVar(&f.options.ReadyAfter, "ready-after", harm.DefaultReadyAfter, "how long a pod takes from being placed to being Ready")
	flags.DurationVar(&f.stopAfter, "stop-after", 0, "how long a pod takes to exit (default: its whole grace period)")
	flags.DurationVar(&f.options.JobDuration, "job-duration", 0, "how long a Job's pod runs (default: for longer than the plan)")
	flags.DurationVar(&f.options.NodeGracePeriod, "node-monitor-grace-period", kube.Release{}.NodeGracePeriod(), "how long a node may be silent before Kubernetes notices; in 1.31 the default is 40s")

	for _, verb := range steps.Verbs {
		verbFlags, build := verb.Flags()
		sub := &cobra.Command{
			Use: verb.Usage, Short: verb.Short, Example: "  berth plan " + verb.Example,
			RunE: func(cmd *cobra.Command, args []string) error {
				return f.run(cmd, func(scope steps.Scope) (steps.Step, error) { return build(args, scope) })
			},
		}
		if sub.ValidArgsFunction = f.completeObjects; slices.Contains([]string{"cordon", "uncordon", "drain"}, sub.Name()) {
			sub.ValidArgsFunction = f.completeNodes
		}
		sub.Flags().AddFlagSet(verbFlags)
		cmd.AddCommand(sub)
	}
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, last stepMaker) error {
	if err := f.validate(cmd); err != nil {
		return err
	}
	in, err := f.load(cmd)
	if err != nil {
		return err
	}
	options, view := f.options, in.view()
	list, err := f.readSteps(cmd, steps.ScopeOf(in.cluster, view, in.namespace), last)
	if err != nil {
		return err
	}
	options.KubectlFlags, options.TrackNodes, options.OpenFailures = f.kubectlFlags(), f.output.name == "html", f.output.name == "html"
	if cmd.Flags().Changed("stop-after") {
		options.StopAfter = &f.stopAfter
	}
	if f.capacity != "" {
		refs, err := workload.ParsePrinted(view, []string{f.capacity}, in.namespace, in.ownerKinds()...)
		if err != nil || len(refs) > 1 || refs[0].Name == "" {
			return errors.Join(fmt.Errorf("--capacity takes TYPE/NAME, as in deploy/api, not %q", f.capacity), err)
		}
		options.Capacity = &refs[0]
	}
	ctx, done := showProgress(cmd.Context(), cmd.ErrOrStderr(), "Playing")
	result, err := plan.Run(ctx, view, list, options)
	if done(); err != nil {
		report.Warnings(cmd.ErrOrStderr(), in.warnings(nil)) // what was not read is often why a step finds nothing
		return err
	}
	result.Warnings = in.warnings(result.Warnings)
	if err := f.write(cmd, in, result); err != nil {
		return err
	}
	if gated := f.exitCode || cmd.Flags().Changed("fail-on"); gated && result.BadNews && (f.failOn == "unknown" || f.failOn == "harmful" && result.Verdict == harm.Harmful) {
		return errBadNews
	}
	return nil
}

func (f *planFlags) validate(cmd *cobra.Command) error {
	o := &f.options
	if min(o.ReadyAfter, f.stopAfter, o.JobDuration) < 0 || o.NodeGracePeriod <= 0 {
		return errors.New("--ready-after, --stop-after and --job-duration cannot be negative, and --node-monitor-grace-period must be above 0")
	}
	if !cmd.Flags().Changed("node-monitor-grace-period") {
		o.NodeGracePeriod = 0 // the release decides
	}
	if f.failOn = strings.ToLower(f.failOn); !slices.Contains([]string{"unknown", "harmful", "never"}, f.failOn) {
		return fmt.Errorf("--fail-on takes unknown, harmful or never, not %q", f.failOn)
	}
	return f.output.validate()
}

func (f *planFlags) readSteps(cmd *cobra.Command, scope steps.Scope, last stepMaker) (list []steps.Step, err error) {
	scope.Manifests = func(paths []string, namespace string) (*inventory.Inventory, error) {
		return source.Manifests(paths, cmd.InOrStdin(), namespace)
	}
	if f.steps != "" {
		text, err := readStepsFile(f.steps, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		if list, err = steps.ParseRunbook(text, f.steps, scope); err != nil {
			return nil, err
		}
	}
	if last == nil {
		return list, nil
	}
	step, err := last(scope)
	return append(list, step), err
}

func readStepsFile(path string, in io.Reader) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxStepsBytes+1))
	if len(text) > maxStepsBytes {
		return "", fmt.Errorf("%s is larger than the 1 MiB that --steps takes", path)
	}
	return string(text), err
}

func (f *planFlags) write(cmd *cobra.Command, in *input, result *plan.Result) error {
	out, from := cmd.OutOrStdout(), report.Source{Cluster: f.clusterName(), At: in.cluster.Now}
	switch f.output.name {
	case "json":
		return report.JSON(out, result)
	case "html":
		return report.PlanHTML(out, result, report.Sheets{Source: from, NodeNames: in.nodeNames(), SourceFlags: f.sourceFlags(), PlanFlags: ownFlags(cmd, in)})
	case "markdown":
		return report.PlanMarkdown(out, result, from)
	}
	report.Warnings(cmd.ErrOrStderr(), result.Warnings)
	return report.PlanText(out, result, f.output.style(out, in.nodeNames()))
}

// ownFlags repeats those that shape the answer, and are not about the cluster.
func ownFlags(cmd *cobra.Command, in *input) []string {
	flags := in.namespaceFlag()
	for _, name := range []string{"capacity", "ready-after", "stop-after", "job-duration", "node-monitor-grace-period"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			flags = append(flags, "--"+name+"="+flag.Value.String())
		}
	}
	return flags
}
