// Package ui serves the page of `berth ui` on loopback. It only ever reads a cluster.
//
// Its routes are private to the page, and may change with any release. Scripts should use the commands' JSON.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/report"
)

// Options say what is shown, and how the commands on the page reach it.
type Options struct {
	Cluster Cluster
	Name    string
	// Settings returns those for one view of these objects.
	Settings func(*inventory.Inventory) cluster.Settings
	// Now is the cluster's time, if that is not ours.
	Now func() time.Time
	// Namespace is that of the steps which name none.
	Namespace string
	// Warnings go with every answer.
	Warnings                             []string
	SourceFlags, PlanFlags, KubectlFlags []string
	// Port is 0 for any that is free.
	Port int
}

// Server is a page that is being served.
type Server struct {
	Options
	// URL leads to the page, and holds its token.
	URL string

	token  string
	server *http.Server
	// slow has a place for each slow question that may be under way. Each takes as much memory as the cluster.
	slow chan struct{}

	mu        sync.Mutex
	latest    *state
	restUntil time.Time
}

// Start serves the page until [Server.Stop].
func Start(options Options) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: options.Port})
	if err != nil {
		return nil, err
	}
	s := &Server{Options: options, token: rand.Text(), slow: make(chan struct{}, 1)}
	s.URL = "http://" + listener.Addr().String() + "/" + s.token + "/"
	s.server = &http.Server{Handler: s.guard(http.StripPrefix("/"+s.token, s.routes())), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // until Stop
	return s, nil
}

// Stop drops all connections.
func (s *Server) Stop() { _ = s.server.Close() }

// guard keeps out other users of the machine, who lack the token, and other sites, even one whose name resolves to loopback.
// The token is in the path, as a cookie would be sent to every other port too.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		for name, value := range map[string]string{
			"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
			"Content-Security-Policy": "frame-ancestors 'none'", "Cross-Origin-Resource-Policy": "same-origin",
			"Berth-Routes": "private to the page; they may change with any release",
		} {
			w.Header().Set(name, value)
		}
		host, _, _ := net.SplitHostPort(req.Host) // any port will do, as a tunnel may change it
		token, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
		switch origin := req.Header.Get("Origin"); {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "Berth answers only at 127.0.0.1 and localhost.", http.StatusMisdirectedRequest)
		case origin != "" && origin != "http://"+req.Host:
			http.Error(w, "Berth answers only its own page.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
			http.Error(w, "This address lacks the token, or has an old one. Open the one that Berth printed when it started.", http.StatusUnauthorized)
		case req.URL.Path == "/"+s.token:
			http.Redirect(w, req, req.URL.Path+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, req)
		}
	})
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = report.LivePage(w, s.Name) // it fails only if the browser has gone
	})
	mux.HandleFunc("GET /private/status", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.awaitChange(req.Context(), req.URL.Query().Get("seen")))
	})
	for name, q := range s.questions() {
		mux.HandleFunc("GET /private/"+name, func(w http.ResponseWriter, req *http.Request) { s.answer(w, req, q) })
	}
	return mux
}

// status is how current the cluster is. Tag changes whenever the rest does.
type status struct {
	Tag     string `json:"tag"`
	Version int64  `json:"version"`
	Live    bool   `json:"live"`
	Polled  bool   `json:"polled"`
	Lost    string `json:"lost,omitempty"`
	Since   string `json:"since,omitempty"`
}

func statusOf(from source.Status, live bool) status {
	s := status{Tag: fmt.Sprint(from.Version, from.Polled, from.Lost != nil), Version: from.Version, Live: live, Polled: from.Polled}
	if from.Lost != nil {
		s.Lost, s.Since = report.Safe(from.Lost.Error()), report.Source{At: from.Since}.AsOf()
	}
	return s
}

// reply is one line of a response. Any number tell of progress, and the last has the answer or the error.
type reply struct {
	Progress string `json:"progress,omitempty"`
	Answer   any    `json:"answer,omitempty"`
	Error    string `json:"error,omitempty"`
	Version  int64  `json:"version"`
	AsOf     string `json:"asOf,omitempty"`
}

// answer ends its work if the page stops waiting for it.
func (s *Server) answer(w http.ResponseWriter, req *http.Request, q question) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	send := func(r reply) {
		_ = json.NewEncoder(w).Encode(r) // it fails only if the browser has gone
		_ = http.NewResponseController(w).Flush()
	}
	var latest atomic.Pointer[progress.Count]
	ctx, done := progress.With(req.Context(), func(count progress.Count) { latest.Store(&count) }), make(chan reply, 1)
	go func() { done <- s.workOut(ctx, req, q) }()
	for tick := time.Tick(300 * time.Millisecond); ; {
		select {
		case r := <-done:
			send(r)
			return
		case <-tick:
			if count := latest.Load(); count != nil {
				send(reply{Progress: count.String()})
			}
		}
	}
}

func (s *Server) workOut(ctx context.Context, req *http.Request, q question) (r reply) {
	defer func() {
		if fault := recover(); fault != nil { // one question must not take the page away, nor leave a what-if open for the next
			s.mu.Lock()
			s.latest, r = nil, reply{Error: fmt.Sprint("Berth has a fault: ", fault)}
			s.mu.Unlock()
		}
	}()
	if q.slow {
		select {
		case s.slow <- struct{}{}:
			defer func() { <-s.slow }()
		case <-ctx.Done():
			return reply{Error: ctx.Err().Error()}
		}
	}
	state := s.present()
	answer, err := q.ask(ctx, state, req.URL.Query())
	if err != nil {
		lines := strings.Split(err.Error(), "\n")
		for i := range lines {
			lines[i] = report.Safe(lines[i])
		}
		return reply{Error: strings.Join(lines, "\n"), Version: state.version}
	}
	return reply{Answer: answer, Version: state.version, AsOf: state.sheets.AsOf()}
}
