// Package customers plays the tenants of the webhook service: their events, and the flaky server
// that receives them.
package customers

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/generated_example/webhooks/store"
)

// The first tenant floods the service, with ten times the events and endpoints of each other.
const (
	Flooder    = "megacorp"
	floodRatio = 10
)

// Tenants starts with the flooder.
var Tenants = []string{Flooder, "bakery", "florist", "garage"}

const (
	endpointsEach = 6
	failChance    = 0.07
	busyChance    = 0.03
	urgentChance  = 0.1
	answerWithin  = 10 * time.Millisecond
)

// A Request is what the server saw of one attempt.
type Request struct {
	store.Event
	Arrived  time.Time
	Accepted bool
	Overlaps bool // another request to its endpoint had not been answered yet
	Running  int  // the unanswered requests of its tenant, itself included
}

// Customers is safe for concurrent use.
type Customers struct {
	Names []string // of the tenants; more can be added before the first Send

	server *httptest.Server

	mu       sync.Mutex
	sent     map[string]int // by endpoint
	open     map[string]int // unanswered requests, by endpoint and by tenant
	requests []Request
}

// Start starts the customers' server on a loopback port. The caller must close it.
func Start() *Customers {
	c := &Customers{Names: slices.Clone(Tenants), sent: map[string]int{}, open: map[string]int{}}
	c.server = httptest.NewServer(http.HandlerFunc(c.receive))
	return c
}

// Close stops the server.
func (c *Customers) Close() { c.server.Close() }

// Client returns an HTTP client for the server.
func (c *Customers) Client() *http.Client { return c.server.Client() }

// Send offers a flood of events, and behind it n for each other tenant. It returns how many that made.
func (c *Customers) Send(ctx context.Context, s *store.Store, n int) (int, error) {
	events, urls := c.next(n)
	if err := s.Endpoints.PutAll(ctx, urls); err != nil {
		return 0, err
	}
	ids, err := s.Hooks.OfferAll(ctx, events)
	return len(ids), err
}

// next numbers each endpoint's events from 1.
func (c *Customers) next(n int) (events []store.Event, urls map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	urls = map[string]string{}
	for _, tenant := range c.Names {
		size := 1
		if tenant == Flooder {
			size = floodRatio
		}
		for i := range n * size {
			endpoint := fmt.Sprintf("%s/%d", tenant, i%(endpointsEach*size))
			c.sent[endpoint]++
			urls[endpoint] = c.server.URL + "/" + endpoint
			events = append(events, store.Event{Tenant: tenant, Endpoint: endpoint, Number: c.sent[endpoint], Urgent: rand.Float64() < urgentChance})
		}
	}
	return events, urls
}

// Drain returns the requests since the last call, in order of arrival.
func (c *Customers) Drain() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	requests := c.requests
	c.requests = nil
	return requests
}

func (c *Customers) receive(w http.ResponseWriter, r *http.Request) {
	var event store.Event
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status := http.StatusNoContent
	switch luck := rand.Float64(); {
	case luck < failChance:
		status = http.StatusServiceUnavailable
	case luck < failChance+busyChance:
		status = http.StatusTooManyRequests
	}

	c.mu.Lock()
	c.open[event.Tenant]++
	c.requests = append(c.requests, Request{event, time.Now(), status == http.StatusNoContent, c.open[event.Endpoint] > 0, c.open[event.Tenant]})
	c.open[event.Endpoint]++
	c.mu.Unlock()

	time.Sleep(rand.N(answerWithin))

	c.mu.Lock()
	c.open[event.Endpoint]--
	c.open[event.Tenant]--
	c.mu.Unlock()
	w.WriteHeader(status)
}
