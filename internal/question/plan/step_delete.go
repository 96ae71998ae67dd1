package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

type deletion struct {
	selection
	grace                        *int64
	orphan, wait, ignoreNotFound bool
}

func defineDelete(flags *pflag.FlagSet) builder {
	d := &deletion{}
	d.addFlags(flags, true)
	files := addFileFlag(flags)
	grace := flags.Int64("grace-period", -1, "`seconds` that a pod gets to stop; if negative, its own")
	force := flags.Bool("force", false, "remove pods at once, without waiting for their kubelet")
	now := flags.Bool("now", false, "the same as --grace-period=1")
	cascade := flags.String("cascade", "background", "`what` becomes of dependents: background, foreground or orphan")
	flags.BoolVar(&d.wait, "wait", true, "wait until the objects are gone")
	flags.BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "do not mind an object that is not there")
	return func(args []string, scope Scope) (action, error) {
		switch {
		case *now || *grace == 0 && !*force:
			d.grace = new(int64(1))
		case *force || *grace > 0:
			d.grace = new(max(*grace, 0))
		}
		if !slices.Contains([]string{"background", "foreground", "orphan"}, *cascade) {
			return nil, fmt.Errorf(`invalid cascade value (%s). Must be "background", "foreground", or "orphan"`, *cascade)
		}
		if d.orphan = *cascade == "orphan"; len(*files) == 0 {
			return d, d.parse(args, scope.Namespace)
		}
		if len(args) > 0 {
			return nil, errors.New("when paths, URLs, or stdin is provided as input, you may not specify resource arguments as well")
		}
		manifests, err := scope.Manifests(*files, scope.Namespace)
		if err != nil {
			return nil, err
		}
		for obj := range manifests.All() {
			if inventory.KindOf(obj) != nil && obj.GetName() != "" {
				d.refs = append(d.refs, workload.RefOf(obj))
			}
		}
		if len(d.refs) == 0 {
			return nil, errors.New("the manifests have nothing that bears on placement")
		}
		return d, nil
	}
}

func (d *deletion) play(r *run) error {
	var objects []store.Object
	for _, ref := range d.refs {
		one := selection{[]workload.Ref{ref}, d.selector, d.all}
		found, err := one.objects(r)
		if _, none := errors.AsType[*nothingSelected](err); err != nil && (!d.ignoreNotFound || !none && !apierrors.IsNotFound(err)) {
			return err
		}
		objects = append(objects, found...)
	}
	r.cause = cause{"kubectl delete", true}
	for _, obj := range objects {
		if pod, is := obj.(*corev1.Pod); is && controllers.WorkloadOf(r, pod).Kind == store.Pod {
			r.trackOf(pod).gone = !kube.Static(pod)
		} else if d.orphan {
			controllers.Orphan(r, obj)
		}
		r.Delete(store.KeyOf(obj), d.grace)
	}
	r.cause = cause{}
	if !d.wait {
		return nil
	}
	for _, obj := range objects {
		key := store.KeyOf(obj)
		gone := func() bool {
			now := r.Get(key)
			return now == nil || now.GetUID() != obj.GetUID() || now.GetDeletionTimestamp() == nil
		}
		if !r.waitFor(gone, forever) {
			r.find(BlockedStep, key, true, "`kubectl delete` never returns: the pod stays Terminating, because its node is dead. --force would remove it.")
			return errBlocked
		}
	}
	return nil
}
