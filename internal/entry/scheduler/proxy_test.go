//go:build reference

package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// proxy stands between a replica and the API server, and lets a test come between them.
type proxy struct {
	kubeconfig string
	forward    http.Handler
	// onBinding is told how many bindings have come, and returns true if it has answered this one.
	onBinding func(n int64, w http.ResponseWriter, request *http.Request) bool
	bindings  atomic.Int64
	// expiring is how many of the next watches that resume on pods are told that they come too late.
	expiring, expired atomic.Int64
	// blind, while it is locked, keeps new watches waiting.
	blind   sync.RWMutex
	watches sync.Map
}

func (c *controlPlane) startProxy() *proxy {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Config.Host)))
	forward.Transport = must(rest.TransportFor(&rest.Config{TLSClientConfig: c.Config.TLSClientConfig}))
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	p := &proxy{forward: forward, kubeconfig: c.file("")}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, forward.ErrorLog
	server.StartTLS()
	c.t.Cleanup(server.Close)
	config := must(clientcmd.LoadFromFile(c.kubeconfig))
	config.Clusters[config.CurrentContext].Server = server.URL
	if err := clientcmd.WriteToFile(*config, p.kubeconfig); err != nil {
		c.t.Fatal(err)
	}
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if query := request.URL.Query(); query.Has("watch") {
		p.blind.RLock()
		ctx, cut := context.WithCancel(request.Context())
		p.watches.Store(&cut, nil)
		p.blind.RUnlock()
		defer p.watches.Delete(&cut)
		request = request.WithContext(ctx)
		if strings.HasSuffix(request.URL.Path, "/pods") && !query.Has("sendInitialEvents") && p.expired.Load() < p.expiring.Load() {
			p.expired.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
			return
		}
	}
	if strings.HasSuffix(request.URL.Path, "/binding") && p.onBinding(p.bindings.Add(1), w, request) {
		return
	}
	p.forward.ServeHTTP(w, request)
}

func (p *proxy) cutWatches() {
	for cut := range p.watches.Range {
		(*cut.(*context.CancelFunc))()
	}
}

func answer(w http.ResponseWriter, code int) bool {
	status := apierrors.NewGenericServerResponse(code, "POST", schema.GroupResource{Resource: "pods"}, "", "a test's fault", 0, false).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	return json.NewEncoder(w).Encode(status) == nil
}
