package api

import (
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/entry/sandbox/openapi"
)

// Version is what a sandbox and its kubelets call the Kubernetes that they stand in for.
func Version(release kube.Release) string { return "v" + release.String() + "+berth" }

// describe answers the requests that are about the server, not about objects.
func (s *server) describe(w http.ResponseWriter, req *http.Request) error {
	var body any
	switch path := trimmedPath(req); {
	case req.Method != http.MethodGet:
	case path == "healthz" || path == "livez" || path == "readyz":
		_, _ = io.WriteString(w, "ok")
		return nil
	case path == "version":
		release := strings.Split(s.cluster.Release.String(), ".")
		body = version.Info{
			Major: release[0], Minor: release[1], GitVersion: Version(s.cluster.Release), GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		}
	case path == "api":
		body = metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case path == "apis":
		body = metav1.APIGroupList{TypeMeta: discoveryType("APIGroupList"), Groups: groups(s.resources())}
	case path == "openapi/v2":
		return serveV2(w, req)
	case path == "openapi/v3":
		paths := map[string]any{}
		for _, r := range s.resources() {
			paths[r.path()] = map[string]string{"serverRelativeURL": "/openapi/v3/" + r.path()}
		}
		body = map[string]any{"paths": paths}
	default:
		body = describeGroup(path, s.resources())
	}
	if body == nil {
		return errNoSuchPath
	}
	writeJSON(w, http.StatusOK, body)
	return nil
}

func describeGroup(path string, resources []*resource) any {
	for _, group := range groups(resources) {
		if path == "apis/"+group.Name {
			group.TypeMeta = discoveryType("APIGroup")
			return group
		}
	}
	path, wantsSchema := strings.CutPrefix(path, "openapi/v3/")
	resources = slices.DeleteFunc(slices.Clone(resources), func(r *resource) bool { return r.path() != path })
	if len(resources) == 0 {
		return nil
	} else if wantsSchema {
		return openapi.V3(Version(kube.Release{}), forOpenAPI(resources))
	}
	list := metav1.APIResourceList{TypeMeta: discoveryType("APIResourceList"), GroupVersion: resources[0].GroupVersion().String()}
	for _, r := range resources {
		list.APIResources = append(list.APIResources, r.discovery()...)
	}
	return list
}

func discoveryType(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func groups(resources []*resource) (groups []metav1.APIGroup) {
	for _, r := range resources {
		if r.Group == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == r.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, metav1.APIGroup{Name: r.Group})
		}
		group, served := &groups[i], metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if !slices.Contains(group.Versions, served) {
			group.Versions = append(group.Versions, served)
			slices.SortFunc(group.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
				return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
			})
			group.PreferredVersion = group.Versions[0]
		}
	}
	return groups
}

func (r *resource) discovery() []metav1.APIResource {
	entries := []metav1.APIResource{{
		Name: r.plural, SingularName: r.singular, Namespaced: r.namespaced, Kind: r.Kind, ShortNames: r.shortNames, Categories: r.categories,
		Verbs: []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
	}}
	if r.mirrorsEvents() {
		entries[0].Verbs = readVerbs
	}
	if r.review {
		entries[0].Verbs = []string{"create"}
		return entries
	}
	add := func(name, group, version, kind string, verbs ...string) {
		entries = append(entries, metav1.APIResource{Name: r.plural + "/" + name, Namespaced: r.namespaced, Group: group, Version: version, Kind: kind, Verbs: verbs})
	}
	if r.hasStatus {
		add("status", "", "", r.Kind, "get", "patch", "update")
	}
	if r.scalable() {
		add("scale", scaleKind.Group, scaleKind.Version, scaleKind.Kind, "get", "patch", "update")
	}
	if r.storeKind() == kube.Pod {
		add("binding", "", "", "Binding", "create")
		add("eviction", "policy", "v1", "Eviction", "create")
		add("log", "", "", r.Kind, "get")
	}
	return entries
}

func forOpenAPI(resources []*resource) (described []openapi.Resource) {
	for _, r := range resources {
		path := "/" + r.path() + "/"
		if r.namespaced {
			path += "namespaces/{namespace}/"
		}
		described = append(described, openapi.Resource{
			Kind: r.GroupVersionKind, Path: path + r.plural + "/{name}", GoType: r.goType, Schema: r.schema, PatchTypes: r.patchTypes(),
		})
	}
	return described
}

func serveV2(w http.ResponseWriter, req *http.Request) error {
	document := openapi.V2(Version(kube.Release{}), forOpenAPI(builtInResources()))
	if !strings.Contains(req.Header.Get("Accept"), "protobuf") {
		writeJSON(w, http.StatusOK, document)
		return nil
	}
	encoded, err := openapi.Protobuf(document)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/com.github.proto-openapi.spec.v2.v1.0+protobuf")
	_, _ = w.Write(encoded)
	return nil
}
