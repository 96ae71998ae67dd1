package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
)

// A reply is a status code and a JSON body. The zero reply leaves the request to the fake: an empty list.
type reply struct {
	code int
	body string
}

func refusal(code int, reason, metadata string) reply {
	return reply{code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q, "metadata": {%s}}`, code, reason, metadata)}
}

func podPage(name, next string) reply {
	return reply{200, fmt.Sprintf(`{"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": %q}, "items": [{"metadata": {"name": %q}}]}`, next, name)}
}

func fakeAPIServer(t *testing.T, answer func(*http.Request) reply) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		typedList := r.URL.Query().Has("limit") && kube.KindNamed(path.Base(r.URL.Path)).Typed()
		if r.Method != http.MethodGet || typedList && !strings.HasPrefix(r.Header.Get("Accept"), "application/vnd.kubernetes.protobuf") {
			t.Errorf("%s %s accepts %s", r.Method, r.URL, r.Header.Get("Accept"))
		}
		out := answer(r)
		if kind := kube.KindNamed(path.Base(r.URL.Path)); out.code == 0 && kind != "" {
			out = reply{200, fmt.Sprintf(`{"apiVersion": %q, "kind": "%sList"}`, kind.GroupVersionKind().GroupVersion(), kind.Name())}
		} else if out.code == 0 {
			out = refusal(404, "NotFound", "")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(out.code)
		fmt.Fprint(w, out.body)
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestLiveListsSurviveTrouble(t *testing.T) {
	type exchange struct {
		token string
		reply reply
	}
	for name, script := range map[string][]exchange{
		"pages":                    {{"", podPage("a", "2")}, {"2", podPage("b", "")}},
		"a busy server":            {{"", podPage("a", "2")}, {"2", refusal(429, "TooManyRequests", "")}, {"2", podPage("b", "")}},
		"an expired token":         {{"", podPage("a", "2")}, {"2", refusal(410, "Expired", "")}, {"", podPage("a", "3")}, {"3", podPage("b", "")}},
		"a token to go on with it": {{"", podPage("a", "2")}, {"2", refusal(410, "Expired", `"continue": "on"`)}, {"on", podPage("b", "")}},
	} {
		var asked atomic.Int32
		config := fakeAPIServer(t, func(r *http.Request) reply {
			if r.URL.Path != "/api/v1/pods" {
				return reply{}
			}
			step := script[asked.Add(1)-1]
			if query := r.URL.Query(); query.Get("continue") != step.token || query.Get("limit") != "500" {
				t.Errorf("%s: asked %s, want token %q", name, r.URL, step.token)
			}
			return step.reply
		})
		inv, err := Live(t.Context(), config, "default")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff([]string{"Pod a ", "Pod b "}, slices.Concat(contents(inv), inv.AllWarnings())); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestLiveReadsKarpenterWhereInstalled(t *testing.T) {
	config := fakeAPIServer(t, func(r *http.Request) reply {
		return map[string]reply{
			"/apis/karpenter.sh/v1":            {200, "{}"},
			"/apis/karpenter.sh/v1/nodepools":  {200, `{"apiVersion": "karpenter.sh/v1", "kind": "NodePoolList", "items": [{"metadata": {"name": "spot"}}]}`},
			"/apis/karpenter.sh/v1/nodeclaims": refusal(403, "Forbidden", ""),
		}[r.URL.Path]
	})
	inv, err := Live(t.Context(), config, "default")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"NodePool spot ", "Not seen, for lack of the right to list them: nodeclaims."}
	if diff := cmp.Diff(want, slices.Concat(contents(inv), inv.AllWarnings())); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestLiveReadsTheCustomWorkloadsThatOwnPods(t *testing.T) {
	pod := func(kind string) string {
		return `{"metadata": {"name": "of-` + kind + `", "ownerReferences": [{"apiVersion": "example.com/v2", "kind": "` + kind + `", "name": "x", "controller": true}]}}`
	}
	config := fakeAPIServer(t, func(r *http.Request) reply {
		return map[string]reply{
			"/api/v1/pods":         {200, `{"apiVersion": "v1", "kind": "PodList", "items": [` + pod("Sheep") + "," + pod("Secretive") + `]}`},
			"/apis/example.com/v2": {200, `{"resources": [{"name": "sheep/scale", "kind": "Sheep"}, {"name": "sheep", "kind": "Sheep"}, {"name": "secretives", "kind": "Secretive"}]}`},
			"/apis/example.com/v2/sheep": {200, `{"apiVersion": "example.com/v2", "kind": "SheepList", "items": [{"metadata": {"name": "other"}},
			{"metadata": {"name": "x"}, "spec": {"replicas": 1, "selector": {}, "template": {"spec": {"containers": [{"name": "c"}]}}}}]}`},
			"/apis/example.com/v2/secretives": refusal(403, "Forbidden", ""),
		}[r.URL.Path]
	})
	inv, err := Live(t.Context(), config, "default")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"Pod of-Sheep ", "Pod of-Secretive ", "Sheep x "}, slices.Concat(contents(inv), inv.AllWarnings())); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestLiveFailures(t *testing.T) {
	always := func(r reply) *rest.Config { return fakeAPIServer(t, func(*http.Request) reply { return r }) }
	silent := fakeAPIServer(t, func(r *http.Request) reply {
		<-r.Context().Done()
		return reply{}
	})
	impatient := *silent
	impatient.Timeout = 50 * time.Millisecond
	for want, config := range map[string]*rest.Config{
		"does not accept your credentials": always(refusal(401, "Unauthorized", "")),
		"is this the address of an API":    always(refusal(404, "NotFound", "")),
		"no reply within 50ms":             &impatient,
	} {
		if _, err := Live(t.Context(), config, "default"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := Live(ctx, silent, "default"); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestShippedRoleGrantsExactlyWhatIsListed(t *testing.T) {
	var role rbacv1.ClusterRole
	text, err := os.ReadFile("../../../deploy/reader.yaml")
	if err := errors.Join(err, yaml.UnmarshalStrict(text, &role)); err != nil {
		t.Fatal(err)
	}
	granted, needed := map[string][]string{}, map[string][]string{"configmaps.": {"get", autoscaling.StatusKey.Name}}
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			granted[resource+"."+strings.Join(rule.APIGroups, ",")] = slices.Concat(rule.Verbs, rule.ResourceNames)
		}
	}
	for _, kind := range slices.Concat(kube.Kinds, autoscaling.Kinds) {
		needed[kind.Resource()+"."+kind.GroupKind().Group] = []string{"list", "watch"}
	}
	if diff := cmp.Diff(needed, granted); diff != "" {
		t.Errorf("-needed +granted:\n%s", diff)
	}
}

func TestLiveGoesOnWithoutAnOptionalList(t *testing.T) {
	for _, c := range []struct {
		path  string
		reply reply
		want  string
	}{
		{"/nodepools", refusal(500, "InternalError", ""), "nodepools (500 Internal Server Error)"},
		{"/karpenter.sh/", refusal(503, "ServiceUnavailable", ""), "nodepools and nodeclaims (503 Service Unavailable)"},
		{"/events", reply{}, "events (no reply within 1s)"},
		{"/poddisruptionbudgets", reply{200, `{"kind": `}, "poddisruptionbudgets (a broken reply)"},
	} {
		config := fakeAPIServer(t, func(r *http.Request) reply {
			if !strings.Contains(r.URL.Path, c.path) {
				return map[string]reply{"/api/v1/pods": podPage("a", "")}[r.URL.Path]
			}
			if c.reply.code == 0 {
				<-r.Context().Done()
			}
			return c.reply
		})
		config.Timeout = time.Second
		inv, err := Live(t.Context(), config, "default")
		if err != nil {
			t.Fatalf("%s: %v", c.path, err)
		}
		want := []string{"Pod a ", "The answer is partial: the cluster failed to list " + c.want + "."}
		if diff := cmp.Diff(want, slices.Concat(contents(inv), inv.AllWarnings())); diff != "" || len(inv.Unseen) == 0 {
			t.Errorf("%s: unseen %v, -want +got:\n%s", c.path, inv.Unseen, diff)
		}
	}
}

func TestLiveNeedsNodesAndPods(t *testing.T) {
	for _, resource := range []string{"nodes", "pods"} {
		config := fakeAPIServer(t, func(r *http.Request) reply {
			return map[string]reply{"/api/v1/" + resource: refusal(500, "InternalError", "")}[r.URL.Path]
		})
		if _, err := Live(t.Context(), config, "default"); err == nil || !strings.Contains(err.Error(), "listing "+resource) {
			t.Errorf("%s: got %v", resource, err)
		}
	}
}

func TestLiveMissesNoKarpenterThatIsNotInstalled(t *testing.T) {
	config := fakeAPIServer(t, func(r *http.Request) reply {
		return map[string]reply{"/apis/karpenter.sh/v1/nodepools": refusal(403, "Forbidden", "")}[r.URL.Path]
	})
	if inv, err := Live(t.Context(), config, "default"); err != nil || len(inv.Unseen) > 0 {
		t.Errorf("got %+v, %v", inv, err)
	}
}
