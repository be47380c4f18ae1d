package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/generated_example/webhooks/customers"
	"github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/internal/redistest"
)

func TestDemoOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	demo(t, "", 5)
}

func TestDemoLeavesNoKeyOnAServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.AddReplicas(1)
	demo(t, "redis://"+server.Addr(), 25)
	if keys, err := server.Client(t).Keys(t.Context(), "*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("the keys are %q (%v)", keys, err)
	}
}

func TestDeliveriesOnACluster(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	addr := redistest.StartCluster(t, redistest.Unreplicated(3)).Endpoint().Addrs[0]
	if err := runOnCluster(t.Context(), &out, addr, len(customers.Tenants)); err != nil || !strings.Contains(out.String(), "100%") {
		t.Fatalf("%v\n%s", err, &out)
	}
	crowded := []customers.Request{{Running: tenantActive + 1}}
	if checkTenants(io.Discard, crowded, nil) == nil || checkTenants(io.Discard, []customers.Request{{Accepted: true}}, nil) == nil {
		t.Error("the audit of tenants misses a fault")
	}
}

func demo(t *testing.T, redisURL string, eventsEach int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var out strings.Builder
	if err := run(ctx, &out, redisURL, eventsEach); err != nil || !strings.Contains(out.String(), "Audit passed") {
		t.Fatalf("%v\n%s", err, &out)
	}
}

func TestAuditFindsEachFault(t *testing.T) {
	const events = 400
	for want, spoil := range map[string]func(r []customers.Request){
		"":                   func([]customers.Request) {},
		"when 2 was due":     func(r []customers.Request) { r[2].Number = 3 },
		"still answering":    func(r []customers.Request) { r[9].Overlaps = true },
		"399 of 400":         func(r []customers.Request) { r[events-1].Accepted = false },
		"arrived in one sec": func(r []customers.Request) { each(r[:200], func(q *customers.Request) { q.Arrived = r[0].Arrived }) },
		"median event": func(r []customers.Request) {
			each(r[:300], func(q *customers.Request) { q.Tenant = customers.Flooder })
		},
	} {
		var requests []customers.Request
		for i := range events {
			tenant := customers.Tenants[1-i%2]
			event := store.Event{Tenant: tenant, Endpoint: tenant, Number: i/2 + 1}
			requests = append(requests, customers.Request{Event: event, Arrived: time.UnixMilli(int64(10 * i)), Accepted: true})
		}
		spoil(requests)
		if err := audit(io.Discard, requests, events); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func each(requests []customers.Request, change func(*customers.Request)) {
	for i := range requests {
		change(&requests[i])
	}
}
