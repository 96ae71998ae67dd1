package ui

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/question/pools"
	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/simulation/steps"
)

// question is something that the page asks. A slow one gets a view of its own, and waits for its turn.
type question struct {
	slow bool
	ask  func(ctx context.Context, s *state, query url.Values) (any, error)
}

func quick(ask func(s *state, view *cluster.View, query url.Values) (any, error)) question {
	return question{ask: func(_ context.Context, s *state, query url.Values) (any, error) {
		return s.quickly(func(view *cluster.View) (any, error) { return ask(s, view, query) })
	}}
}

func (s *Server) questions() map[string]question {
	return map[string]question{
		"map": quick(s.askMap), "fit": quick(askFit), "node": quick(askNode), "taint": quick(askTaint),
		"pool": {true, askPool}, "troubles": {true, s.askTroubles}, "plan": {true, s.askPlan},
	}
}

func (s *Server) warnings(inv *inventory.Inventory, own []string) []string {
	return slices.Concat(s.Warnings, inv.Warnings, own)
}

func (s *Server) askMap(state *state, view *cluster.View, _ url.Values) (any, error) {
	return state.sheets.Map(pools.LayoutOf(view), s.warnings(state.inv, nil)), nil
}

func askFit(s *state, view *cluster.View, query url.Values) (any, error) {
	fit, err := why.FitOf(view, query.Get("workload"), query.Get("pod"))
	if err != nil {
		return nil, err
	}
	return s.sheets.Fit(fit), nil
}

func askNode(s *state, view *cluster.View, query url.Values) (any, error) {
	node := view.Engine().Node(query.Get("node"))
	if node == nil {
		return nil, fmt.Errorf("there is no node %s", query.Get("node"))
	}
	return s.sheets.Node(why.ExplainNode(view, node)), nil
}

func askTaint(s *state, view *cluster.View, query url.Values) (any, error) {
	answer, err := why.Taint(view, query.Get("taint"))
	if err != nil {
		return nil, err
	}
	return s.sheets.Taint(answer), nil
}

func askPool(ctx context.Context, s *state, query url.Values) (any, error) {
	if query.Get("pool") == "" {
		return nil, errors.New("name a pool")
	}
	result, err := pools.Survey(ctx, s.newView(), pools.Options{Name: query.Get("pool")})
	if err != nil {
		return nil, err
	}
	return s.sheets.Pool(result.Pools[0]), nil
}

func (s *Server) askTroubles(ctx context.Context, state *state, _ url.Values) (any, error) {
	view := state.newView()
	result, err := why.Everything(ctx, view, "", labels.Everything(), why.Options{Options: fix.Options{KubectlFlags: s.KubectlFlags}, Brief: true})
	if err != nil {
		return nil, err
	}
	result.Warnings = s.warnings(state.inv, result.Warnings)
	return state.sheets.Troubles(view, result), nil
}

func (s *Server) askPlan(ctx context.Context, state *state, query url.Values) (any, error) {
	view := state.newView()
	scope := steps.ScopeOf(state.inv, view, s.Namespace)
	scope.Manifests = func([]string, string) (*inventory.Inventory, error) {
		return nil, errors.New("the page reads no files: give a step with -f to berth plan")
	}
	list, err := steps.ParseRunbook(query.Get("steps"), "the runbook", scope)
	if err != nil {
		return nil, err
	}
	options := plan.Options{KubectlFlags: s.KubectlFlags, Timing: harm.Timing{ReadyAfter: harm.DefaultReadyAfter}, TrackNodes: true}
	result, err := plan.Run(ctx, view, list, options)
	if err != nil {
		return nil, err
	}
	result.Warnings = s.warnings(state.inv, result.Warnings)
	return state.sheets.Plan(result), nil
}
