package autoscaling

import (
	"cmp"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// StatusKey is the one ConfigMap that Berth reads.
var StatusKey = kube.Key{Kind: kube.ConfigMap, Namespace: "kube-system", Name: "cluster-autoscaler-status"}

// ClusterAutoscaler is what a cluster shows of its own.
type ClusterAutoscaler struct {
	// Groups has the limits that were seen. If Listed is set, there are no other groups.
	Groups []GroupLimits
	Listed bool

	// These are its flags if FlagsSeen is set, or else their defaults.
	FlagsSeen bool
	// CoresTotal and MemoryTotal, in GiB, are "least:most".
	CoresTotal, MemoryTotal    string
	NewPodDelay                time.Duration
	Expander                   string
	MaxNodes, ExpendableBelow  int
	ScaleDown                  bool
	Threshold                  float64
	UnneededFor, DelayAfterAdd time.Duration
	SkipLocalStorage           bool
	SkipSystemPods             bool
}

// GroupLimits is a node group under the cloud's name for it.
type GroupLimits struct {
	Name     string
	Min, Max int
	// Target is how many nodes the cloud has been asked for, or -1 if that was not seen.
	Target int
	// BackOff is the cloud's error, if the autoscaler has given up on the group for now.
	BackOff string
}

func (a *ClusterAutoscaler) flags() (*pflag.FlagSet, *[]string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&a.Expander, "expander", "least-waste", "")
	flags.IntVar(&a.MaxNodes, "max-nodes-total", 0, "")
	flags.StringVar(&a.CoresTotal, "cores-total", "", "")
	flags.StringVar(&a.MemoryTotal, "memory-total", "", "")
	flags.DurationVar(&a.NewPodDelay, "new-pod-scale-up-delay", 0, "")
	flags.IntVar(&a.ExpendableBelow, "expendable-pods-priority-cutoff", -10, "")
	flags.BoolVar(&a.ScaleDown, "scale-down-enabled", true, "")
	flags.Float64Var(&a.Threshold, "scale-down-utilization-threshold", 0.5, "")
	flags.DurationVar(&a.UnneededFor, "scale-down-unneeded-time", 10*time.Minute, "")
	flags.DurationVar(&a.DelayAfterAdd, "scale-down-delay-after-add", 10*time.Minute, "")
	flags.BoolVar(&a.SkipLocalStorage, "skip-nodes-with-local-storage", true, "")
	flags.BoolVar(&a.SkipSystemPods, "skip-nodes-with-system-pods", true, "")
	return flags, flags.StringArray("nodes", nil, "")
}

// FlagsOf returns those of a container's flags that Berth reads, if it runs the cluster autoscaler.
func FlagsOf(container *corev1.Container) (read []string, isAutoscaler bool) {
	if !strings.Contains(container.Image, "cluster-autoscaler") || strings.Contains(container.Image, "cluster-autoscaler-operator") {
		return nil, false
	}
	flags, _ := new(ClusterAutoscaler).flags()
	args := slices.Concat(container.Command, container.Args)
	for i, arg := range args {
		name, _, valued := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch flag := flags.Lookup(name); {
		case flag == nil || !strings.HasPrefix(arg, "-"):
		case valued || flag.NoOptDefVal != "":
			read = append(read, "--"+strings.TrimLeft(arg, "-"))
		case i+1 < len(args):
			read = append(read, "--"+name+"="+args[i+1])
		}
	}
	return read, true
}

// FindClusterAutoscaler returns nil unless the cluster has its status, its Deployment or its events.
func FindClusterAutoscaler(r store.Reader) *ClusterAutoscaler {
	a, shown := &ClusterAutoscaler{}, false
	flags, groups := a.flags()
	for deployment := range store.Each[*appsv1.Deployment](r) {
		for i := range deployment.Spec.Template.Spec.Containers {
			if args, is := FlagsOf(&deployment.Spec.Template.Spec.Containers[i]); is && deployment.Spec.Replicas != nil && *deployment.Spec.Replicas == 0 {
				return nil
			} else if is {
				_, shown, a.FlagsSeen = flags.Parse(args), true, true // it would not run with a flag that is at fault
			}
		}
	}
	if status := r.Get(StatusKey); status != nil {
		var configMap corev1.ConfigMap
		_ = decode(status, &configMap) // its limits are then not seen
		a.Groups, shown = parseStatus(configMap.Data["status"]), true
	}
	if len(a.Groups) == 0 {
		for _, group := range *groups {
			if parts := strings.SplitN(group, ":", 3); len(parts) == 3 {
				a.Groups = append(a.Groups, GroupLimits{Name: path.Base(parts[2]), Min: number(parts[0]), Max: number(parts[1]), Target: -1})
			}
		}
	}
	a.Listed = len(a.Groups) > 0
	if shown || store.Any(r, func(e *corev1.Event) bool { return wellknown.AutoscalerOf(e) == wellknown.ClusterAutoscaler }) {
		return a
	}
	return nil
}

// Total returns the most of the CPU or the memory that all nodes may have, with the flag that says so. That is empty for no limit.
func (a *ClusterAutoscaler) Total(name corev1.ResourceName) (most int64, flag string) {
	bounds, flag, unit := a.CoresTotal, "--cores-total=", int64(1000)
	if name == corev1.ResourceMemory {
		bounds, flag, unit = a.MemoryTotal, "--memory-total=", 1<<30
	}
	if _, digits, given := strings.Cut(bounds, ":"); given {
		return int64(number(digits)) * unit, flag + bounds
	}
	return 0, ""
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// textStatus is a group in the status as it was written before 1.30.
var textStatus = regexp.MustCompile(`Name:\s+(\S+)\s+Health:[^\n]*cloudProviderTarget=(\d+) \(minSize=(\d+), maxSize=(\d+)\)`)

// Status is the part of the status that Berth reads.
type Status struct {
	NodeGroups []GroupStatus `json:"nodeGroups"`
}

// GroupStatus is a group in the status.
type GroupStatus struct {
	Name   string `json:"name"`
	Health struct {
		Min    int `json:"minSize"`
		Max    int `json:"maxSize"`
		Target int `json:"cloudProviderTarget"`
	} `json:"health"`
	ScaleUp struct {
		Status  string `json:"status,omitempty"`
		BackOff struct {
			Code string `json:"errorCode,omitempty"`
		} `json:"backoffInfo,omitzero"`
	} `json:"scaleUp,omitzero"`
}

// ReadStatus reads the status in either of its forms.
func ReadStatus(text string) (status Status) {
	_ = yaml.Unmarshal([]byte(text), &status) // the older form is no YAML, and lists no groups this way
	for _, found := range textStatus.FindAllStringSubmatch(text, -1) {
		group := GroupStatus{Name: found[1]}
		group.Health.Target, group.Health.Min, group.Health.Max = number(found[2]), number(found[3]), number(found[4])
		status.NodeGroups = append(status.NodeGroups, group)
	}
	for i, group := range status.NodeGroups { // on GKE it is a URL, which names the project
		status.NodeGroups[i].Name = path.Base(group.Name)
	}
	return status
}

// parseStatus returns the groups that a status lists.
func parseStatus(text string) (groups []GroupLimits) {
	for _, g := range ReadStatus(text).NodeGroups {
		limits := GroupLimits{Name: g.Name, Min: g.Health.Min, Max: g.Health.Max, Target: g.Health.Target}
		if g.ScaleUp.Status == "Backoff" {
			limits.BackOff = cmp.Or(g.ScaleUp.BackOff.Code, "an error")
		}
		groups = append(groups, limits)
	}
	return groups
}

// poolInName finds a pool in the name that a cloud gives its group: on EKS, with eksctl, and on AKS.
var poolInName = []*regexp.Regexp{
	regexp.MustCompile(`^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`),
	regexp.MustCompile(`^eksctl-.+-nodegroup-(.+)-NodeGroup-\w+$`),
	regexp.MustCompile(`^aks-(.+)-\d+-vmss$`),
}

// Has reports whether a node of a pool is one of the group's, as far as names show that.
func (g GroupLimits) Has(node *corev1.Node, pool string) bool {
	name := g.Name
	if stem, onGKE := strings.CutSuffix(name, "-grp"); onGKE {
		return strings.HasPrefix(node.Name, stem+"-")
	}
	return name == pool || slices.ContainsFunc(poolInName, func(form *regexp.Regexp) bool {
		found := form.FindStringSubmatch(name)
		return found != nil && found[1] == pool
	})
}
