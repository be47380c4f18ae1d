package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rgen/rgen/generated_example/webhooks/customers"
)

// What the schema promises of Hooks.
const (
	ratePerSecond = 150
	maxActive     = 12
	tenantActive  = 4
)

// audit checks the service by what its customers received.
func audit(out io.Writer, requests []customers.Request, events int) error {
	return errors.Join(checkOrder(out, requests, events), checkRate(out, requests), checkFairness(out, requests))
}

func checkOrder(out io.Writer, requests []customers.Request, events int) error {
	last, accepted := map[string]int{}, 0
	for _, r := range requests {
		next := last[r.Endpoint] + 1
		switch {
		case r.Overlaps:
			return fmt.Errorf("%s got event %d while it was still answering another", r.Endpoint, r.Number)
		case r.Number != next && r.Number != next-1: // delivery is at least once
			return fmt.Errorf("%s got event %d when %d was due", r.Endpoint, r.Number, next)
		case r.Number == next && r.Accepted:
			last[r.Endpoint]++
			accepted++
		}
	}
	if accepted != events {
		return fmt.Errorf("%d of %d events arrived", accepted, events)
	}
	fmt.Fprintf(out, "Order:    %d endpoints got their %d events one at a time and in order, through %d retries.\n", len(last), events, len(requests)-events)
	return nil
}

// checkRate allows for the requests that had started before a second began, and arrived within it.
func checkRate(out io.Writer, requests []customers.Request) error {
	most, first := 0, 0
	for i, r := range requests {
		for r.Arrived.Sub(requests[first].Arrived) >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	if most > ratePerSecond+maxActive {
		return fmt.Errorf("%d requests arrived in one second, and the rate is %d", most, ratePerSecond)
	}
	fmt.Fprintf(out, "Rate:     the busiest second had %d requests; %d may start in one, with %d already under way.\n", most, ratePerSecond, maxActive)
	return nil
}

// checkFairness would fail a plain queue, which serves all of the flood before anyone behind it.
func checkFairness(out io.Writer, requests []customers.Request) error {
	var flood int
	var behind []int // for each event of the others, how much of the flood went before it
	for _, r := range requests {
		switch {
		case !r.Accepted:
		case r.Tenant == customers.Flooder:
			flood++
		default:
			behind = append(behind, flood)
		}
	}
	if len(behind) == 0 {
		return errors.New("only the flood arrived")
	}
	median := behind[len(behind)/2]
	if median > flood/2 {
		return fmt.Errorf("the other tenants' median event waited for %d of the flood's %d", median, flood)
	}
	fmt.Fprintf(out, "Fairness: the other tenants came last, and were done after %d of the flood's %d events.\n", behind[len(behind)-1], flood)
	return nil
}

// checkTenants checks what partitions keep exact: each tenant's limit, and the count that is committed with each ack.
func checkTenants(out io.Writer, requests []customers.Request, counted map[string]int64) error {
	accepted, most := map[string]int64{}, 0
	for _, r := range requests {
		if most = max(most, r.Running); most > tenantActive {
			return fmt.Errorf("%s had %d requests at once, and the limit is %d", r.Tenant, most, tenantActive)
		}
		if r.Accepted {
			accepted[r.Tenant]++
		}
	}
	for tenant, n := range accepted {
		if counted[tenant] != n {
			return fmt.Errorf("%s got %d events, and %d were counted", tenant, n, counted[tenant])
		}
	}
	fmt.Fprintf(out, "Tenants:  none of %d had more than %d requests at once, and each delivery was counted once.\n", len(accepted), most)
	return nil
}
