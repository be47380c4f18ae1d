package service

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/rgentest"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestEventsArriveInOrderThroughFailuresAndAreBilledOnce(t *testing.T) {
	ctx, server := t.Context(), embedded.ForTest(t)
	s := must.Get(store.New(server.Client(), rgentest.ClusterSlots()))
	defer func() { _ = s.Close() }()

	answers := []int{http.StatusBadGateway, http.StatusTooManyRequests, http.StatusOK, http.StatusOK}
	posted := make(chan int, 2*len(answers))
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event store.Event
		must.Do(json.NewDecoder(r.Body).Decode(&event))
		w.WriteHeader(answers[len(posted)])
		posted <- event.Number
	}))
	defer endpoint.Close()
	must.Do(s.Endpoints.Put(ctx, "main", endpoint.URL))
	must.Get(s.Hooks.OfferAll(ctx, []store.Event{{Tenant: "acme", Endpoint: "main", Number: 1}, {Tenant: "acme", Endpoint: "main", Number: 2}}))

	rgentest.Drain(t, server, Service{Store: s, HTTP: endpoint.Client()}.Worker(), 30*time.Second)

	close(posted)
	var numbers []int
	for number := range posted {
		numbers = append(numbers, number)
	}
	if !slices.Equal(numbers, []int{1, 1, 1, 2}) {
		t.Errorf("the endpoint got the events %v", numbers)
	}
	var cents int64
	for summary, err := range s.Summaries.All(ctx) {
		cents += must.Get(summary, err).Cents
	}
	if cents != 2*CentsPerDelivery {
		t.Errorf("two deliveries were billed at %d cents", cents)
	}
}
