package ui

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/report"
)

// Cluster is what the page shows. [source.Follower] is one.
type Cluster interface {
	Status() (source.Status, <-chan struct{})
	Inventory() (*inventory.Inventory, int64)
}

// Dump returns a cluster that never changes.
func Dump(inv *inventory.Inventory) Cluster { return dump{inv} }

type dump struct{ inv *inventory.Inventory }

func (dump) Status() (source.Status, <-chan struct{})   { return source.Status{}, nil }
func (d dump) Inventory() (*inventory.Inventory, int64) { return d.inv, 0 }

// state is the cluster at one moment. Each question is answered from one, whatever happens meanwhile.
type state struct {
	version int64
	takenAt time.Time
	inv     *inventory.Inventory
	sheets  report.Sheets
	// newView returns a view that nothing else uses.
	newView func() *cluster.View

	// shared is for the quick questions, which take turns, so that its indexes are built once.
	turn   sync.Mutex
	shared *cluster.View
}

func (s *state) quickly(ask func(*cluster.View) (any, error)) (any, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.shared == nil {
		s.shared = s.newView()
	}
	return ask(s.shared)
}

// A live state is taken anew after maxAge even if nothing has changed, as ages and deadlines have.
const maxAge = 10 * time.Second

// present returns the latest state. While a large cluster keeps changing, that is one which has had the time to pay for itself.
func (s *Server) present() *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, changes := s.Cluster.Status()
	if last := s.latest; last != nil && (changes == nil || status.Version == last.version && time.Since(last.takenAt) < maxAge || time.Now().Before(s.restUntil)) {
		return last
	}
	began := time.Now()
	inv, version := s.Cluster.Inventory()
	if s.Now != nil {
		inv.Now = s.Now()
	}
	s.latest = &state{
		version: version, takenAt: began, inv: inv, newView: func() *cluster.View { return cluster.New(inv, s.Settings(inv)) },
		sheets: report.Sheets{Source: report.Source{Cluster: s.Name, At: inv.Now}, NodeNames: kube.ShortNamesOf(inv.Nodes), SourceFlags: s.SourceFlags, PlanFlags: s.PlanFlags},
	}
	s.restUntil = time.Now().Add(leastRest + restFactor*time.Since(began))
	return s.latest
}

// Taking a state is about a fifth of the work that the page then asks for.
const (
	leastRest  = 100 * time.Millisecond
	restFactor = 25
)

// awaitChange returns once the cluster is no longer as the page last saw it, or after a while.
func (s *Server) awaitChange(ctx context.Context, seen string) status {
	ctx, stop := context.WithTimeout(ctx, 25*time.Second)
	defer stop()
	for {
		present, changed := s.Cluster.Status()
		if now := statusOf(present, changed != nil); now.Tag != seen || ctx.Err() != nil {
			s.mu.Lock()
			rest := time.Until(s.restUntil)
			s.mu.Unlock()
			time.Sleep(rest) // or the page would get the state that it has
			return now
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
