package scheduler

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine/schedconfig"
)

// agreeableAPI has nothing to list, accepts every write, and passes on the bindings.
type agreeableAPI chan *corev1.Binding

func (a agreeableAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, "{}"
	switch query := request.URL.Query(); {
	case query.Has("sendInitialEvents"):
		status = http.StatusBadRequest
	case query.Has("watch"):
		<-request.Context().Done()
		return nil, request.Context().Err()
	case path.Base(request.URL.Path) == "binding":
		a <- must(apiruntime.Decode(scheme.Codecs.UniversalDeserializer(), must(io.ReadAll(request.Body)))).(*corev1.Binding)
	case path.Base(request.URL.Path) == "selfsubjectaccessreviews":
		body = `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": true}}`
	case request.Method == http.MethodGet:
		body = `{"apiVersion": "v1", "kind": "PodList"}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// This is the quick form of TestReferenceMemoryIsFlatUnderChurn: the test itself plays the watches.
func TestChurnLeavesNothingBehind(t *testing.T) {
	const batch = 1000
	pods := 30_000
	if testing.Short() {
		pods = 2 * batch
	} else if os.Getenv("BERTH_LONG") != "" {
		pods = 100_000
	}
	api, config := make(agreeableAPI, batch), schedconfig.Default(kube.BerthScheduler)
	config.Election.Enabled = false
	r := must(New(Options{Config: config, API: &rest.Config{Host: "127.0.0.1", Transport: api}, Log: slog.New(slog.DiscardHandler), TaintEviction: true}))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	for r.session.Load() == nil || !r.session.Load().ready.Load() {
		time.Sleep(time.Millisecond)
	}
	session := r.session.Load()
	nodeFeed, podFeed := &feed{session: session, kind: kube.Node, version: "v1"}, &feed{session: session, kind: kube.Pod, version: "v1"}
	for i := range 100 {
		_ = nodeFeed.Add(newNode(fmt.Sprint("node-", i), "churn", "64"))
	}
	version := func(n int, node string) *corev1.Pod {
		pod := novelPod(n)
		pod.UID, pod.ResourceVersion, pod.Spec.NodeName = types.UID(pod.Name), "on-"+node, node
		return pod
	}

	var settled uint64
	for done := batch; done <= pods; done += batch {
		numbers := map[string]int{}
		for n := done; n < done+batch; n++ {
			pod := version(n, "")
			numbers[pod.Name] = n
			_ = podFeed.Add(pod)
		}
		for range batch - batch/hopelessEvery {
			binding := <-api
			_ = podFeed.Update(version(numbers[binding.Name], binding.Target.Name))
		}
		for name := range numbers {
			_ = podFeed.Delete(newPod("default", name, "1"))
		}
		if done%10_000 != 0 {
			continue
		}
		drained := make(chan struct{})
		session.post(func() { close(drained) })
		for <-drained; len(session.events.backlog) > 0; {
			time.Sleep(time.Millisecond)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		t.Logf("%6d pods: %.1f MiB of heap", done, float64(memory.HeapAlloc)/(1<<20))
		if done <= 20_000 {
			settled = max(settled, memory.HeapAlloc)
		} else if memory.HeapAlloc > settled+4<<20 {
			t.Errorf("the heap has grown from %d to %d bytes", settled, memory.HeapAlloc)
		}
	}
	if stop(); <-ended != nil {
		t.Error("the replica did not stop cleanly")
	}
}
