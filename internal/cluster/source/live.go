package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
)

const (
	pageSize      = 500
	parallelLists = 6
	// maxRestarts is how often a list starts again because its page token expired.
	maxRestarts = 3
	versionPath = "/version"
)

// Live reads a cluster, with GET requests only. A kind that may not be listed everywhere is listed in namespace, and
// recorded as a gap. So is one that the cluster fails to list, but for nodes and pods.
func Live(ctx context.Context, config *rest.Config, namespace string) (*inventory.Inventory, error) {
	inv, _, err := readLive(ctx, config, namespace)
	return inv, err
}

func readLive(ctx context.Context, config *rest.Config, namespace string) (*inventory.Inventory, []listed, error) {
	client, err := newRESTClient(config)
	if err != nil {
		return nil, nil, err
	}
	l := &lister{client: client, namespace: namespace, timeout: config.Timeout}
	inv, err := l.readAll(ctx)
	if err != nil {
		return nil, nil, explain(err, config)
	}
	return inv, l.listed, nil
}

// ServerVersion returns the release that a cluster runs, as in "v1.34.3".
func ServerVersion(ctx context.Context, config *rest.Config) (string, error) {
	client, err := newRESTClient(config)
	if err != nil {
		return "", err
	}
	var info version.Info
	body, err := client.Get().AbsPath(versionPath).Do(ctx).Raw()
	if err := cmp.Or(err, json.Unmarshal(body, &info)); err != nil {
		return "", explain(err, config)
	}
	return info.GitVersion, nil
}

type lister struct {
	client    *rest.RESTClient
	namespace string
	timeout   time.Duration
	mu        sync.Mutex
	objects   int
	listed    []listed
}

// listing is all that could be had of one kind.
type listing struct {
	objects []kube.Object
	gap     *inventory.Gap
}

func (l *lister) readAll(ctx context.Context) (*inventory.Inventory, error) {
	// One request goes first, so that a login plugin prompts once and an unreachable server fails once.
	versioned, err := l.get(ctx, l.client.Get().AbsPath(versionPath))
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || apierrors.IsUnauthorized(err) {
		return nil, err
	}

	kinds := slices.Concat(kube.Kinds, autoscaling.Kinds)
	listings := make([]listing, len(kinds))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLists)
	for i, kind := range kinds {
		group.Go(func() (err error) {
			switch listings[i], err = l.read(groupCtx, kind); {
			case err == nil:
			case kind == kube.Node || kind == kube.Pod || apierrors.IsUnauthorized(err) || groupCtx.Err() != nil:
				return fmt.Errorf("listing %s: %w", kind.Resource(), err)
			default:
				listings[i] = listing{gap: &inventory.Gap{Kind: kind, Forbidden: true, Failure: l.failure(err)}}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	inv := &inventory.Inventory{Now: time.Now().UTC().Truncate(time.Second)}
	var server version.Info
	if body, err := versioned.Raw(); err == nil && json.Unmarshal(body, &server) == nil {
		inv.ServerVersion = server.GitVersion
	}
	for _, listing := range listings {
		for _, obj := range listing.objects {
			inv.Add(obj, inventory.Origin{})
		}
		if listing.gap != nil {
			inv.Unseen = append(inv.Unseen, *listing.gap)
		}
	}
	if !inv.Saw(kube.Pod) && slices.Contains(inv.Unseen, inventory.Gap{Kind: kube.Node}) {
		return nil, errors.New("it serves neither nodes nor pods: is this the address of an API server?")
	}
	warnRefused(inv)
	l.readAutoscalerStatus(ctx, inv)
	return inv, l.readCustomWorkloads(ctx, inv)
}

func (l *lister) read(ctx context.Context, kind kube.Kind) (listing, error) {
	objects, err := l.list(ctx, kind.GroupVersionKind(), kind.Resource(), "")
	switch {
	case slices.Contains(kube.DeviceKinds, kind) && apierrors.IsNotFound(err):
		return l.readEarlier(ctx, kind)
	case !kind.Typed() && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !l.serves(ctx, kind)):
		return listing{}, nil // it is not installed
	case apierrors.IsNotFound(err):
		return listing{gap: &inventory.Gap{Kind: kind}}, nil
	case !apierrors.IsForbidden(err):
		return listing{objects: objects}, err
	}
	gap := &inventory.Gap{Kind: kind, Forbidden: true}
	if !kind.Namespaced() {
		return listing{gap: gap}, nil
	}
	if objects, err = l.list(ctx, kind.GroupVersionKind(), kind.Resource(), l.namespace); apierrors.IsForbidden(err) {
		return listing{gap: gap}, nil
	}
	gap.Except = l.namespace
	return listing{objects, gap}, err
}

// readEarlier lists a kind of devices in the newest version that an older cluster serves it in, if any.
func (l *lister) readEarlier(ctx context.Context, kind kube.Kind) (listing, error) {
	for _, version := range EarlierDeviceVersions(kind) {
		result, err := l.get(ctx, l.client.Get().AbsPath(groupPath(kind.GroupKind().WithVersion(version).GroupVersion())).Resource(kind.Resource()).SetHeader("Accept", runtime.ContentTypeJSON))
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return listing{}, err
		}
		body, _ := result.Raw() // its error is the one above
		inv, err := Dump([]string{"-"}, bytes.NewReader(body))
		if err != nil {
			return listing{}, err
		}
		return listing{objects: slices.Collect(inv.Of(kind))}, nil
	}
	return listing{}, nil
}

// serves asks discovery, as a list is forbidden whether or not its kind exists.
func (l *lister) serves(ctx context.Context, kind kube.Kind) bool {
	_, err := l.get(ctx, l.client.Get().AbsPath(groupPath(kind.GroupVersionKind().GroupVersion())))
	return !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
}

// failure names a fault without the server's own words, as snapshots keep it.
func (l *lister) failure(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Sprintf("%d %s", status.ErrStatus.Code, http.StatusText(int(status.ErrStatus.Code)))
	}
	if timedOut(err) && l.timeout > 0 {
		return fmt.Sprintf("no reply within %v", l.timeout)
	}
	return "a broken reply"
}

func (l *lister) list(ctx context.Context, kind schema.GroupVersionKind, resource, namespace string) ([]kube.Object, error) {
	var objects []kube.Object
	for token, restarts := "", 0; ; {
		request := l.client.Get().AbsPath(groupPath(kind.GroupVersion())).NamespaceIfScoped(namespace, namespace != "").
			Resource(resource).Param("limit", strconv.Itoa(pageSize))
		if !kube.Kind(kind.GroupKind().String()).Typed() {
			request.SetHeader("Accept", runtime.ContentTypeJSON)
		}
		if token != "" {
			request.Param("continue", token)
		}
		page, next, err := l.page(ctx, request, kind)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code == http.StatusGone && token != "" && restarts < maxRestarts {
			// The server may offer a token that goes on from the same place, in its present state.
			if token = status.ErrStatus.Continue; token == "" {
				objects = nil
			}
			restarts++
			continue
		}
		if err != nil {
			return nil, err
		}
		objects, token = append(objects, page...), next.GetContinue()
		l.mu.Lock()
		if token == "" {
			l.listed = append(l.listed, listed{kind, resource, namespace, next.GetResourceVersion()})
		}
		l.objects += len(page)
		err = progress.Report(ctx, "objects read", l.objects, 0)
		l.mu.Unlock()
		if token == "" || err != nil {
			return objects, err
		}
	}
}

func (l *lister) page(ctx context.Context, request *rest.Request, kind schema.GroupVersionKind) (objects []kube.Object, _ metav1.ListInterface, err error) {
	result, err := l.get(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	var list runtime.Object
	if !kube.Kind(kind.GroupKind().String()).Typed() {
		body, _ := result.Raw() // its error is the one above
		list, _, err = unstructured.UnstructuredJSONScheme.Decode(body, nil, &unstructured.UnstructuredList{})
	} else {
		list, err = result.Get()
	}
	if err != nil {
		return nil, nil, err
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return nil, nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		prepare(item.(kube.Object), kind)
		objects = append(objects, item.(kube.Object))
		return nil
	})
	return objects, listMeta, err
}

// prepare makes an object of an API server as one of a dump is.
func prepare(obj kube.Object, kind schema.GroupVersionKind) {
	obj.GetObjectKind().SetGroupVersionKind(kind)
	obj.SetManagedFields(nil)
	admission.Default(obj)
}

// get waits out a busy server. The client itself does so only where the reply says for how long.
func (l *lister) get(ctx context.Context, request *rest.Request) (rest.Result, error) {
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 6}
	for {
		result := request.Do(ctx)
		if err := result.Error(); !apierrors.IsTooManyRequests(err) || backoff.Steps == 0 {
			return result, err
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

func groupPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}
