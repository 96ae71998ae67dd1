package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/report"
)

type whyFlags struct {
	inputFlags
	output                    format
	selector, node            string
	allNodes, brief, exitCode bool
}

func newWhyCommand() *cobra.Command {
	var f whyFlags
	cmd := &cobra.Command{
		Use:   "why [TYPE/NAME...]",
		Short: "Say why a pod is Pending or a workload lacks pods, and how to fix it",
		Long: `Say why a pod is Pending, why a workload lacks pods or why a drain does not finish, and how to fix it.
With no name, list every trouble, the worst first. Of a pod that runs, say why it is on its node.

Each pod is judged alone, against the cluster as it stands, by kube-scheduler's rules.
Every fix has been played to its end on a copy of the cluster. Nothing is written to the real one.`,
		Example: `  berth why --demo                # an example cluster
  berth why                       # every trouble of the namespace
  berth why -A                    # and of the whole cluster
  berth why deploy/api            # pending or running
  berth why node/worker-1         # whom it lets in, keeps off and will evict
  berth why pdb/api               # what holds a drain up
  berth why api-0 --node worker-1 # why not there?
  berth why -f job.yaml           # would it fit?
  berth why -A --from dump.yaml -o json`,
		RunE:              func(cmd *cobra.Command, args []string) error { return withFileHint(f.run(cmd, args), args) },
		ValidArgsFunction: f.completeObjects,
	}
	f.addClusterFlags(cmd)
	f.addManifestFlags(cmd)
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	f.addSchedulerFlag(cmd)
	addAutoscalerFlags(cmd)
	f.output.addTo(cmd, "text", "wide", "json")
	flags := cmd.Flags()
	flags.StringVarP(&f.selector, "selector", "l", "", "only objects that match this label `selector`")
	flags.StringVar(&f.node, "node", "", "judge the pods on the node of this `name` only")
	flags.BoolVar(&f.allNodes, "all-nodes", false, "list every node, not only the best or nearest 100")
	flags.BoolVar(&f.brief, "brief", false, "in JSON, answer once for replicas that are alike, and list no nodes")
	cmd.MarkFlagsMutuallyExclusive("brief", "all-nodes")
	flags.BoolVar(&f.exitCode, "exit-code", false, "exit with 1 if a pod does not fit or does not start, a workload lacks pods, or a drain is held up")
	_ = cmd.RegisterFlagCompletionFunc("node", f.completeNodes) // the flag exists
	return cmd
}

func (f *whyFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.output.validate(); err != nil {
		return err
	}
	if len(f.files) > 0 && (len(args) > 0 || f.selector != "") {
		return errors.New("give either -f, or objects of the cluster by name or with -l, not both")
	}
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return fmt.Errorf("-l: %w", err)
	}
	in, err := f.load(cmd)
	if err != nil {
		return err
	}
	namespace := in.namespace
	if f.looksEverywhere() {
		namespace = ""
	}
	view, names := in.view(), in.nodeNames()
	refs, err := workload.ParsePrinted(view, args, namespace, in.ownerKinds()...)
	if err != nil {
		return err
	}
	for i, ref := range refs {
		if ref.Kind == kube.Node {
			refs[i].Name = names.Full(ref.Name)
		}
	}
	if f.node = names.Full(f.node); f.node != "" && view.Get(kube.NodeKey(f.node)) == nil {
		return fmt.Errorf("--node: nodes %q not found", f.node)
	}
	options := why.Options{Options: fix.Options{AllNodes: f.allNodes, KubectlFlags: f.kubectlFlags()}, Node: f.node}
	options.Brief = f.node == "" && (f.output.name == "text" || f.output.name == "json" && f.brief)
	ctx, done := showProgress(cmd.Context(), cmd.ErrOrStderr(), "Looking")
	var result *why.Result
	switch {
	case len(f.files) > 0:
		result, err = why.Manifests(ctx, view, in.manifests, options)
	case len(refs) > 0:
		result, err = why.Objects(ctx, view, refs, selector, options)
	default:
		result, err = why.Everything(ctx, view, namespace, selector, options)
	}
	if done(); err != nil {
		report.Warnings(cmd.ErrOrStderr(), in.warnings(view.Admission.Warnings()))
		return err
	}
	result.Warnings = in.warnings(result.Warnings)

	switch out := cmd.OutOrStdout(); {
	case f.output.name == "json":
		if f.brief {
			result.Shorten()
		}
		err = report.WhyJSON(out, result)
	case len(result.Pods)+len(result.Workloads)+len(result.Nodes)+len(result.Budgets) == 0:
		report.Warnings(cmd.ErrOrStderr(), result.Warnings)
		_, err = fmt.Fprintln(out, report.Safe(report.NothingWrong(view, namespace)))
	default:
		report.Warnings(cmd.ErrOrStderr(), result.Warnings)
		err = report.WhyText(out, result, report.WhyStyle{
			Style: f.output.style(out, names), OneNode: f.node != "", Triage: len(refs)+len(f.files) == 0, SourceFlags: f.sourceFlags(),
		})
	}
	if err == nil && f.exitCode && result.BadNews() {
		return errBadNews
	}
	return err
}

// withFileHint speaks only once a name has failed, since a pod may be called like a file.
func withFileHint(err error, args []string) error {
	if err == nil || errors.Is(err, errBadNews) {
		return err
	}
	for _, arg := range args {
		if info, _ := os.Stat(arg); info != nil && !info.IsDir() {
			return fmt.Errorf("%w\n%s is a file: give manifests with -f, or a dump with --from", err, arg)
		}
	}
	return err
}
