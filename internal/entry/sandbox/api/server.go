// Package api serves the Kubernetes API over a running simulation.
//
// Decoding, patching, field ownership and content negotiation are those of k8s.io/apiserver's request handlers.
// This package routes to them, and is their storage.
package api

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/entry/sandbox/realtime"
)

const (
	// maxBodyBytes and watchTimeout are kube-apiserver's.
	maxBodyBytes = 3 << 20
	watchTimeout = 30 * time.Minute
)

// server answers the requests of one user, who may do anything.
type server struct {
	cluster   *realtime.Cluster
	token     string
	undefined []*resource
	catalog   atomic.Pointer[catalog]
	// addresses counts the cluster IPs and node ports that were handed out. It is under the cluster's lock.
	addresses int
}

// New returns the API of a cluster, for the bearer of a token. The kinds of the loaded objects are served even if
// nothing defines them.
func New(cluster *realtime.Cluster, token string, loaded []*unstructured.Unstructured) http.Handler {
	return filters.WithWarningRecorder(&server{cluster: cluster, token: token, undefined: append(karpenterResources(), undefinedResources(loaded)...)})
}

var requestInfos = &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (s *server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if err := s.serve(w, req); err != nil {
		status := responsewriters.ErrorToAPIStatus(err)
		writeJSON(w, int(status.Code), status)
	}
}

func (s *server) serve(w http.ResponseWriter, req *http.Request) error {
	switch {
	case subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		return apierrors.NewUnauthorized("Unauthorized")
	case req.ContentLength > maxBodyBytes:
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBodyBytes))
	case req.Header.Get("Impersonate-User") != "":
		return apierrors.NewBadRequest("the sandbox has one user and does not evaluate RBAC, so it cannot act as another")
	}
	info, err := requestInfos.NewRequestInfo(req)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if !info.IsResourceRequest {
		return s.describe(w, req)
	}
	resources := s.resources()
	i := slices.IndexFunc(resources, func(r *resource) bool {
		return r.plural == info.Resource && r.Group == info.APIGroup && r.Version == info.APIVersion
	})
	if i < 0 {
		return errNoSuchPath
	}
	st := &storage{resource: resources[i], server: s, cluster: s.cluster}
	if st.storeKind() == kube.Namespace {
		info.Namespace = "" // its own name
	}
	if !st.namespaced && info.Namespace != "" {
		return errNoSuchPath
	}
	if st.storeKind() == kube.Pod && info.Subresource == "log" && info.Verb == "get" {
		return st.serveLog(w, req, info.Namespace, info.Name)
	}
	handler, err := st.route(info)
	if err != nil {
		return err
	}
	ctx := request.WithReceivedTimestamp(request.WithRequestInfo(audit.WithAuditContext(req.Context()), info), time.Now())
	handler(w, req.WithContext(ctx))
	return nil
}

var errNoSuchPath = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

func (st *storage) route(info *request.RequestInfo) (http.HandlerFunc, error) {
	var target rest.Storage
	kind, isPod := st.GroupVersionKind, st.storeKind() == kube.Pod
	switch sub := info.Subresource; {
	case st.review:
		target = reviews{st.resource}
	case sub == "":
		target = st
	case sub == "status" && st.hasStatus:
		target = statuses{st}
	case sub == "scale" && st.scalable():
		target, kind = scales{st}, scaleKind
	case sub == "eviction" && isPod:
		target, kind = evictions{st}, policyv1.SchemeGroupVersion.WithKind("Eviction")
	case sub == "binding" && isPod:
		target, kind = bindings{st}, corev1.SchemeGroupVersion.WithKind("Binding")
	case sub == "resize" && isPod:
		return nil, apierrors.NewBadRequest("the sandbox does not resize a pod in place: change its workload's template, or make it anew")
	case sub == "proxy" || isPod && slices.Contains([]string{"exec", "attach", "portforward", "ephemeralcontainers"}, sub):
		return nil, apierrors.NewBadRequest("no container runs in the sandbox: its pods are only simulated, so there is nothing to " +
			cmp.Or(map[string]string{"exec": "run a command in", "attach": "attach to", "ephemeralcontainers": "debug"}[sub], "connect to"))
	default:
		return nil, errNoSuchPath
	}
	if st.mirrorsEvents() && !slices.Contains(readVerbs, info.Verb) {
		return nil, apierrors.NewBadRequest("the sandbox serves events.k8s.io only for reading: write events as v1")
	}
	scope, err := st.scope(info.Subresource, kind)
	if err != nil {
		return nil, err
	}
	if handler := handlerFor(info.Verb, target, scope, st.patchTypes()); handler != nil {
		return handler, nil
	}
	return nil, apierrors.NewMethodNotSupported(st.groupResource(), info.Verb)
}

func handlerFor(verb string, target rest.Storage, scope *handlers.RequestScope, patchTypes []string) http.HandlerFunc {
	if one, is := target.(rest.Patcher); is {
		switch verb {
		case "get":
			return handlers.GetResource(one, scope)
		case "update":
			return handlers.UpdateResource(one, scope, nil)
		case "patch":
			return handlers.PatchResource(one, scope, nil, patchTypes)
		}
	}
	if all, is := target.(*storage); is {
		switch verb {
		case "list", "watch":
			return handlers.ListResource(all, all, scope, verb == "watch", watchTimeout)
		case "delete":
			return handlers.DeleteResource(all, true, scope, nil)
		case "deletecollection":
			return handlers.DeleteCollection(all, true, scope, nil)
		}
	}
	if verb == "create" {
		switch target := target.(type) {
		case rest.Creater: //nolint:misspell // the library's name
			return handlers.CreateResource(target, scope, nil)
		case rest.NamedCreater:
			return handlers.CreateNamedResource(target, scope, nil)
		}
	}
	return nil
}

func (r *resource) patchTypes() []string {
	patches := []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
	if r.goType != nil {
		patches = append(patches, string(types.StrategicMergePatchType))
	}
	return patches
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func isDryRun(values []string) bool { return slices.Contains(values, metav1.DryRunAll) }

func trimmedPath(req *http.Request) string { return strings.Trim(req.URL.Path, "/") }
