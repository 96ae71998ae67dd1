package scheduler

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// livenessPatience is how long the loop may take to answer before it counts as stuck.
const livenessPatience = 20 * time.Second

// Handler serves /healthz, /livez, /readyz and /metrics.
func (r *Replica) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.metrics.registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(r.stuck))
	mux.Handle("GET /livez", probe(r.stuck))
	mux.Handle("GET /readyz", probe(r.unready))
	if r.Config.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return mux
}

// probe returns what is wrong, or nothing.
type probe func(context.Context) string

func (p probe) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if fault := p(request.Context()); fault != "" {
		http.Error(w, fault, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// stuck does not depend on the API server: a restart would not bring that back.
func (r *Replica) stuck(ctx context.Context) string {
	t := r.session.Load()
	if t == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, livenessPatience)
	defer cancel()
	answered := make(chan struct{})
	go t.post(func() { close(answered) })
	select {
	case <-answered:
	case <-t.ctx.Done():
	case <-ctx.Done():
		return "the scheduling loop does not answer"
	}
	return ""
}

// unready counts a replica that stands by as ready, or a rollout could never finish.
func (r *Replica) unready(context.Context) string {
	switch t := r.session.Load(); {
	case t != nil && !t.ready.Load():
		return "reading the cluster, or stopping"
	case t == nil && !r.seesLease.Load():
		return "not in touch with the API server"
	}
	return ""
}
