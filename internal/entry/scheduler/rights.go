package scheduler

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// neededRights leaves out those for devices and for diagnoses, which Berth can do without.
func (r *Replica) neededRights() (rights []authorizationv1.ResourceAttributes) {
	need := func(verb string, kind kube.Kind, subresource string) {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: verb, Group: kind.GroupKind().Group, Resource: kind.Resource(), Subresource: subresource})
	}
	for _, kind := range watched {
		if !slices.Contains(kube.DeviceKinds, kind) {
			need("list", kind, "")
			need("watch", kind, "")
		}
	}
	if r.Shadow {
		return rights
	}
	if lease := r.Config.Election; lease.Enabled {
		for _, verb := range []string{"get", "update"} {
			rights = append(rights, authorizationv1.ResourceAttributes{Verb: verb, Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace, Name: lease.Name})
		}
	}
	need("create", kube.Pod, "binding")
	need("patch", kube.Pod, "status")
	need("create", kube.Event, "")
	need("patch", kube.PersistentVolumeClaim, "")
	need("patch", kube.PersistentVolume, "")
	if r.TaintEviction || slices.ContainsFunc(r.Config.Profiles, func(p engine.Profile) bool { return p.Preempt }) {
		need("delete", kube.Pod, "")
	}
	return rights
}

// checkRights keeps a replica that could not do its work from taking the Lease, and from seeming ready.
func (r *Replica) checkRights(ctx context.Context) error {
	client, err := restClient(r.API, r.http, authorizationv1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	var missing []string
	for rights := r.neededRights(); len(rights) > 0 && ctx.Err() == nil; {
		right := rights[0]
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		switch err := client.Post().Resource("selfsubjectaccessreviews").Body(review).Timeout(requestTimeout).Do(ctx).Into(review); {
		case apierrors.IsUnauthorized(err):
			return fmt.Errorf("the API server does not accept the credentials: %w", err)
		case refused(err) && !apierrors.IsTooManyRequests(err):
			r.Log.Warn("Cannot ask the API server which rights Berth has", "error", err)
			return nil
		case err != nil:
			r.Log.Warn("Waiting for the API server", "error", err)
			sleep(ctx, serverBackoff(err))
			continue
		case !review.Status.Allowed:
			missing = append(missing, right.Verb+" "+words.Joined("/", words.Joined(".", right.Resource, right.Group), right.Subresource, right.Name))
		}
		rights = rights[1:]
	}
	if len(missing) > 0 {
		return fmt.Errorf("cannot %s: give Berth %s, as the roles in deploy/base do", words.Or(missing), words.Agree(len(missing), "that right", "those rights"))
	}
	return nil
}
