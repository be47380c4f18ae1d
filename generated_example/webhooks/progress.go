package main

import (
	"context"
	"fmt"
	"io"

	"github.com/rgen/rgen/generated_example/webhooks/customers"
	"github.com/rgen/rgen/generated_example/webhooks/store"
)

// progress gathers what the customers received and what they were charged.
type progress struct {
	store   *store.Store
	tenants *customers.Customers

	requests  []customers.Request
	delivered map[string]int // by tenant
	runs      int
	cents     int64
}

// show prints what is new, and reports whether all is delivered and billed.
func (p *progress) show(ctx context.Context, out io.Writer) (done bool, err error) {
	if done, err = p.idle(ctx); err != nil {
		return false, err
	}
	if arrived := p.tenants.Drain(); len(arrived) > 0 {
		p.requests = append(p.requests, arrived...)
		for _, r := range arrived {
			if r.Accepted {
				p.delivered[r.Tenant]++
			}
		}
		fmt.Fprint(out, "delivered:")
		for _, tenant := range customers.Tenants {
			fmt.Fprintf(out, "  %s %3d", tenant, p.delivered[tenant])
		}
		fmt.Fprintln(out)
	}
	summaries, err := p.store.Summaries.Range(ctx, p.runs, -1)
	for _, s := range summaries {
		p.runs, p.cents = p.runs+1, p.cents+s.Cents
		fmt.Fprintf(out, "billing run %s:  invoices %d  failed %d  cents %d\n", s.Run, s.Invoices, s.Failed, s.Cents)
	}
	return done, err
}

// idle follows the way that an event takes, so that none can slip past it.
func (p *progress) idle(ctx context.Context) (bool, error) {
	if waiting, err := p.store.Hooks.Len(ctx); waiting > 0 || err != nil {
		return false, err
	}
	for owing, err := range p.store.Unbilled.All(ctx) {
		if owing.Value > 0 || err != nil {
			return false, err
		}
	}
	runs, err := p.store.Revenue.Len(ctx)
	return runs == 0, err
}
