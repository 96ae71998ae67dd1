package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	baseconfig "k8s.io/component-base/config/v1alpha1"

	"github.com/berth/berth/internal/base/kube"
)

const requestTimeout = 30 * time.Second

// api makes a session's writes. But for a resource claim's, it never repeats one by itself: the caller must know what may have landed.
type api struct {
	core, claims rest.Interface
	limiter      *rate.Limiter
}

func newAPI(r *Replica, mayWrite func() bool) (*api, error) {
	client := &http.Client{Transport: fence{r.http.Transport, mayWrite}}
	core, err := restClient(r.API, client, corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	claims, err := restClient(r.API, client, resourcev1.SchemeGroupVersion)
	return &api{core, claims, newLimiter(r.Config.Client)}, err
}

func newLimiter(client baseconfig.ClientConnectionConfiguration) *rate.Limiter {
	if client.QPS < 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(client.QPS), int(client.Burst))
}

func restClient(base *rest.Config, client *http.Client, version schema.GroupVersion) (rest.Interface, error) {
	config := *base
	config.GroupVersion, config.APIPath = &version, "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	return rest.RESTClientForConfigAndClient(&config, client)
}

// fence stops a write at the last moment if the replica has no right to make it.
type fence struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if !f.mayWrite() {
		return nil, errLeaseLapsed
	}
	if f.next == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	return f.next.RoundTrip(request)
}

func (a *api) do(ctx context.Context, request *rest.Request) error {
	return request.MaxRetries(0).Timeout(requestTimeout).Do(ctx).Error()
}

// bind, unlike the other writes, leaves the rate limit to its caller.
func (a *api) bind(ctx context.Context, pod *corev1.Pod, node string) error {
	return a.do(ctx, a.core.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").Body(&corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}))
}

func (a *api) createEvent(ctx context.Context, event *corev1.Event) error {
	return a.do(ctx, a.core.Post().Namespace(event.Namespace).Resource("events").Body(event))
}

type fields = map[string]any

func (a *api) patch(ctx context.Context, obj kube.Object, resource string, patch fields, subresource ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if err := a.limiter.Wait(ctx); err != nil {
		return err
	}
	return a.do(ctx, a.core.Patch(types.StrategicMergePatchType).NamespaceIfScoped(obj.GetNamespace(), obj.GetNamespace() != "").
		Resource(resource).Name(obj.GetName()).SubResource(subresource...).Body(body))
}

// disrupt says why a pod must go, and deletes it. A pod that is gone, or has been replaced under its name, is left alone.
func (a *api) disrupt(ctx context.Context, pod *corev1.Pod, reason, message string) error {
	err := a.patch(ctx, pod, "pods", fields{
		"metadata": fields{"uid": pod.UID},
		"status": fields{"conditions": []corev1.PodCondition{{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message,
			LastTransitionTime: metav1.Now(), ObservedGeneration: pod.Generation,
		}}},
	}, "status")
	if err == nil {
		err = a.limiter.Wait(ctx)
	}
	if err == nil {
		err = a.do(ctx, a.core.Delete().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			Body(metav1.NewPreconditionDeleteOptions(string(pod.UID))))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// refused reports whether the API server answered that it has not made a write, and will not.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code/100 == 4 && status.Status().Code != http.StatusRequestTimeout
}

// outdated reports whether a write was refused because the object is no longer as it was seen.
func outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// serverBackoff is how long to spare an API server that has failed like this.
func serverBackoff(err error) time.Duration {
	if err == nil || refused(err) && !apierrors.IsTooManyRequests(err) {
		return 0
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return time.Duration(min(max(seconds, 1), 30)) * time.Second
}

func sleep(ctx context.Context, delay time.Duration) {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}
