//go:build reference

package scenario

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/berth/berth/internal/base/kube"
)

// perform does one step for real, and gives up on it when nothing else happens any more.
func (r *run) perform(ctx context.Context, step string) Ending {
	args, _ := shellquote.Split(step) // the generator quotes rightly
	if args[0] == "wait" {
		if duration, err := time.ParseDuration(args[len(args)-1]); err == nil {
			time.Sleep(duration)
		} else {
			r.awaitRest(ctx)
		}
		return Returned
	}
	stepCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.touch(step)
	go func() {
		r.awaitRest(stepCtx)
		cancel()
	}()
	switch err := r.do(stepCtx, args); {
	case stepCtx.Err() != nil:
		return Blocked
	case err != nil:
		log.Printf("%s: %v", step, err)
		return Failed
	}
	return Returned
}

func (r *run) do(ctx context.Context, args []string) error {
	switch args[0] {
	case "apply":
		return r.kubectl(ctx, r.files[args[2]], "apply", "--validate=false", "-f", "-")
	case "fail", "recover", "add", "replace":
		return r.doWithMachines(ctx, args)
	}
	return r.kubectl(ctx, "", args...)
}

// doWithMachines does the steps that are not kubectl's, as docs/plan.md describes them.
func (r *run) doWithMachines(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	selector, condition, like := flags.StringP("selector", "l", "", ""), flags.String("condition", "", ""), flags.String("like", "", "")
	surge, boot := flags.Int("max-surge", 1, ""), flags.Duration("boot-time", 0, "")
	flags.Int("max-unavailable", 0, "")
	if err := flags.Parse(args[2:]); err != nil {
		return err
	}
	nodes, err := r.nodesNamed(append(flags.Args(), strings.Fields(*like)...), *selector)
	if err != nil {
		return err
	}
	if args[0] == "replace" {
		return r.replace(ctx, nodes, *surge > 0, *boot)
	}
	var all errgroup.Group
	for _, node := range nodes {
		all.Go(func() error {
			switch {
			case args[0] == "add":
				return r.addLike(ctx, node)
			case args[0] == "fail" && *condition == "":
				r.Silence(node.Name)
				r.recount()
				return nil
			}
			r.Revive(node.Name)
			return r.report(ctx, node.Name, *condition)
		})
	}
	return all.Wait()
}

func (r *run) nodesNamed(names []string, selector string) (nodes []*corev1.Node, err error) {
	all := objects[*corev1.Node](r)
	for _, name := range names {
		at := slices.IndexFunc(all, func(node *corev1.Node) bool { return node.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("no node %s", name)
		}
		nodes = append(nodes, all[at])
	}
	if len(names) > 0 {
		return nodes, nil
	}
	chosen, err := labels.Parse(selector)
	return slices.DeleteFunc(all, func(node *corev1.Node) bool { return !chosen.Matches(labels.Set(node.Labels)) }), err
}

var failures = map[string]corev1.NodeCondition{
	"not-ready":           {Type: corev1.NodeReady, Status: corev1.ConditionFalse},
	"memory-pressure":     {Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue},
	"disk-pressure":       {Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue},
	"pid-pressure":        {Type: corev1.NodePIDPressure, Status: corev1.ConditionTrue},
	"network-unavailable": {Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue},
}

// report has a node say that it is healthy, but for one failure, if any.
func (r *run) report(ctx context.Context, name, failure string) error {
	var conditions []corev1.NodeCondition
	for _, key := range slices.Sorted(maps.Keys(failures)) {
		condition := failures[key]
		if key != failure {
			condition.Status = map[corev1.ConditionStatus]corev1.ConditionStatus{"True": "False", "False": "True"}[condition.Status]
		}
		conditions = append(conditions, condition)
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			_, err = r.Client.CoreV1().Nodes().UpdateStatus(ctx, kube.WithNodeConditions(node, time.Now(), conditions...), metav1.UpdateOptions{})
		}
		return err
	})
}

func (r *run) addLike(ctx context.Context, model *corev1.Node) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: model.Name + "-new-1", Labels: maps.Clone(model.Labels), Annotations: model.Annotations},
		Spec: corev1.NodeSpec{Unschedulable: true, Taints: slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(t corev1.Taint) bool {
			return strings.HasPrefix(t.Key, "node.kubernetes.io/")
		})},
		Status: corev1.NodeStatus{Capacity: model.Status.Capacity},
	}
	node.Labels[corev1.LabelHostname] = node.Name
	if _, err := r.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	r.awaitNodes(ctx, []string{node.Name})
	err := r.kubectl(ctx, "", "uncordon", node.Name)
	time.Sleep(time.Second / 4) // for the taint that mirrors the cordon to go
	return err
}

func (r *run) awaitNodes(ctx context.Context, names []string) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		nodes, err := r.nodesNamed(names, "")
		if err == nil && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		}) {
			return
		}
	}
}

func (r *run) replace(ctx context.Context, nodes []*corev1.Node, surges bool, boot time.Duration) error {
	for _, node := range nodes {
		stages := []func() error{
			func() error {
				return r.kubectl(ctx, "", "drain", node.Name, "--force", "--ignore-daemonsets", "--delete-emptydir-data", "--skip-wait-for-delete-timeout=60")
			},
			func() error { return r.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}) },
		}
		add := func() error {
			time.Sleep(boot)
			return r.addLike(ctx, node)
		}
		if surges {
			stages = slices.Insert(stages, 0, add)
		} else {
			stages = append(stages, add)
		}
		for _, stage := range stages {
			if err := stage(); err != nil {
				return err
			}
		}
	}
	return nil
}
