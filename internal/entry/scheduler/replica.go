// Package scheduler runs the engine against a real API server.
//
// A replica that wins the Lease serves one session: it reads the cluster afresh, and one goroutine then owns the
// engine, the queue and all that is known. Watches and writes run beside it and report to its inbox.
//
// Invariants:
//   - Nothing is written once the Lease may have passed to another replica.
//   - A binding names the version of the pod that it was decided for, and so cannot land on any other.
//   - A pod keeps its assumed place until its binding is known to have landed, or can no longer land.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/engine/schedconfig"
)

// Options say what a replica does.
type Options struct {
	Config *schedconfig.Config
	API    *rest.Config
	Log    *slog.Logger
	// Shadow only judges the bindings that others make. It writes nothing.
	Shadow        bool
	TaintEviction bool
	// DetailedEvents lets diagnoses name taints and other namespaces' pods.
	DetailedEvents bool
	// Release is the API server's, as far as it is not set.
	Release kube.Release
}

// Replica is one scheduler process.
type Replica struct {
	Options
	host    string
	http    *http.Client
	metrics *metrics

	// judged counts a shadow's verdicts.
	judged map[string]int

	session atomic.Pointer[leaderSession]
	// seesLease says whether the last request for the Lease was answered.
	seesLease atomic.Bool
	// established is set once the cluster has been read. Until then, a lack of rights is taken for a faulty install.
	established atomic.Bool
}

// New returns a replica that has not contacted the cluster yet.
func New(options Options) (*Replica, error) {
	if options.Shadow && options.TaintEviction {
		return nil, errors.New("a shadow writes nothing, so it cannot evict")
	}
	options.API = rest.CopyConfig(options.API)
	options.API.ContentType, options.API.AcceptContentTypes = options.Config.Client.ContentType, options.Config.Client.AcceptContentTypes
	options.API.UserAgent = kube.BerthScheduler
	options.API.QPS = -1 // a session paces its own writes
	client, err := rest.HTTPClientFor(options.API)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	return &Replica{Options: options, host: host, http: client, metrics: newMetrics(), judged: map[string]int{}}, nil
}

// release asks the API server anew for each session, as that may have been upgraded. Only the end of ctx stops it.
func (r *Replica) release(ctx context.Context) (kube.Release, bool) {
	inv := &inventory.Inventory{}
	for r.Release.Minor == 0 {
		var err error
		if inv.ServerVersion, err = source.ServerVersion(ctx, r.API); err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			break
		}
		r.Log.Warn("Cannot ask the API server for its release", "error", err)
		if sleep(ctx, time.Second); ctx.Err() != nil {
			return kube.Release{}, false
		}
	}
	release, caveats := cluster.ReleaseOf(inv, r.Release)
	for _, caveat := range caveats {
		r.Log.Warn(caveat.Message)
	}
	r.Log.Info("Scheduling as Kubernetes does", "release", release.String())
	// No pod has Gt or Lt unless those are on, and the API asks for tolerations in an allocation, though 1.34 leaves them out.
	return release.With(kube.ComparisonOperators).With(kube.TolerationsAllocated), true
}

// Run schedules until ctx ends, then lets the writes under way finish and gives up the Lease.
func (r *Replica) Run(ctx context.Context) error {
	ctx = klog.NewContext(ctx, logr.FromSlogHandler(r.Log.Handler()))
	for _, note := range r.Config.Notes {
		r.Log.Info(note)
	}
	if err := r.checkRights(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if r.Shadow {
		for _, verdict := range verdicts {
			r.metrics.shadowed.WithLabelValues(verdict) // an alert needs the zero
		}
		defer r.logVerdicts()
	}
	if r.Shadow || !r.Config.Election.Enabled {
		return r.serve(ctx, context.WithoutCancel(ctx), func() bool { return !r.Shadow })
	}
	for ctx.Err() == nil {
		if err := r.campaign(ctx); err != nil {
			return err
		}
	}
	return nil
}
