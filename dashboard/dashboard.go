// Package dashboard serves web pages that show the locks, queues, schedules, rate limiters and
// collections of a schema, with their values decoded.
//
// The handler works under any path, with or without [http.StripPrefix]. It serves the requests
// that its Authorize accepts, and by default only reads. It uses Redis only while somebody is looking.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/schema"
)

// Config says what a dashboard shows, and to whom. Schema, Redis and Authorize are required.
type Config struct {
	// Schema is the content of rgen.yaml.
	Schema []byte

	// Redis is borrowed, and never closed.
	Redis redis.UniversalClient

	// Prefix, Quorum and OneSlotPerScript repeat the runtime options of those names, if the
	// application has them.
	Prefix           string
	Quorum           []redis.UniversalClient
	OneSlotPerScript bool

	// AllowChanges adds the buttons that pause, abort, requeue, purge, trigger and unlock.
	AllowChanges bool

	// Authorize reports whether a request may be served. Every change is a POST, so the method tells
	// looking from changing. Do not trust a loopback address: behind a proxy, every request has one.
	Authorize func(*http.Request) bool

	// Hosts are the host names, without ports, under which the dashboard is reached besides localhost.
	// An empty list allows any. Give it if Authorize trusts a network or an address.
	Hosts []string
}

// Handler serves a dashboard. It is safe for concurrent use.
type Handler struct {
	guard        guard
	schema       *model.Schema
	session      *oncall.Session
	allowChanges bool

	// What all viewers share.
	pages      *cache[any]
	searches   *cache[*oncall.Search]
	checkups   *cache[*oncall.Diagnosis]
	warnings   *cache[string]
	scans      chan struct{} // bounds the searches that run at once
	history    *history
	outcomes   *outcomes
	throughput *oncall.Throughput

	stop context.CancelFunc
}

// New returns the handler of a dashboard. It does not contact Redis.
func New(config Config) (*Handler, error) {
	if config.Authorize == nil {
		return nil, errors.New("dashboard: Config.Authorize is required, because the pages show stored values")
	}
	parsed, err := schema.Parse("rgen.yaml", config.Schema)
	if err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	s := model.Of(parsed)
	place := oncall.Config{Schema: s, Prefix: cmp.Or(config.Prefix, s.Prefix), Redis: oncall.Borrow(config.Redis), OneSlot: config.OneSlotPerScript}
	for _, rdb := range config.Quorum {
		place.Quorum = append(place.Quorum, oncall.Borrow(rdb))
	}
	session, err := oncall.New(place)
	if err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Handler{
		guard:        guard{authorize: config.Authorize, hosts: slices.Clone(config.Hosts)},
		schema:       s,
		session:      session,
		allowChanges: config.AllowChanges,
		pages:        newCache[any](ctx, pagePolicy),
		searches:     newCache[*oncall.Search](ctx, searchPolicy),
		checkups:     newCache[*oncall.Diagnosis](ctx, checkupPolicy),
		warnings:     newCache[string](ctx, warningPolicy),
		scans:        make(chan struct{}, 2),
		history:      newHistory(),
		outcomes:     newOutcomes(),
		throughput:   session.NewThroughput(),
		stop:         stop,
	}, nil
}

// ServeHTTP implements http.Handler. The query says which page is wanted, and the path is ignored.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.guard.admit(w, r) {
		return
	}
	switch query := r.URL.Query(); {
	case r.Method == http.MethodPost:
		h.serveChange(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD, POST")
		http.Error(w, "The method is not allowed.", http.StatusMethodNotAllowed)
	case query.Has("asset"):
		serveAsset(w, r, query.Get("asset"))
	default:
		h.load(r.Context(), query).write(w)
	}
}

// Close ends what the handler is reading from Redis. Without Close that ends by itself, about a
// minute after the last request.
func (h *Handler) Close() error {
	h.stop()
	h.throughput.Close()
	h.session.Close()
	return nil
}
