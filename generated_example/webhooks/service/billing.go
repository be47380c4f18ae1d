package service

import (
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// CentsPerDelivery is the price list.
const CentsPerDelivery = 2

// startRun fans out one bill for each tenant that owes something. If it is cut short and runs
// again, the ids keep any tenant from being added twice.
func (s Service) startRun(ctx context.Context, tick *queue.Delivery[time.Time]) error {
	run := tick.Value.UTC().Format(time.RFC3339)
	batch := s.Store.Bills.Batch(run)
	for owing, err := range s.Store.Unbilled.All(ctx) {
		if err == nil && owing.Value > 0 {
			err = batch.Add(ctx, store.Bill{Run: run, Tenant: owing.Key}, queue.ID(run+"/"+owing.Key))
		}
		if errors.Is(err, queue.ErrSealed) {
			break // an earlier attempt got to the end
		}
		if err != nil {
			return err
		}
	}
	return batch.Seal(ctx)
}

// bill charges one tenant, and stores the invoice as the job's result.
func (s Service) bill(ctx context.Context, d *queue.Delivery[store.Bill]) error {
	deliveries, _, err := s.Store.Unbilled.Get(ctx, d.Value.Tenant)
	if err != nil {
		return err
	}
	invoice := store.Invoice{Deliveries: deliveries, Cents: deliveries * CentsPerDelivery}
	return s.Store.Atomic(ctx, func(tx *runtime.Tx) {
		s.Store.Unbilled.In(tx).Add(d.Value.Tenant, -deliveries)
		s.Store.Revenue.In(tx).Add(d.Value.Run, invoice.Cents)
		s.Store.Bills.In(tx).Complete(d, invoice)
	})
}

// summarise runs once all of a run's bills have ended, whether or not they succeeded.
func (s Service) summarise(ctx context.Context, d *queue.Delivery[queue.BatchStatus]) error {
	run := d.Value
	if run.Total == 0 {
		return nil
	}
	cents, _, err := s.Store.Revenue.Get(ctx, run.ID)
	if err != nil {
		return err
	}
	return s.Store.Atomic(ctx, func(tx *runtime.Tx) {
		s.Store.Summaries.In(tx).Append(store.Summary{Run: run.ID, Invoices: run.Done, Failed: run.Dead + run.Aborted, Cents: cents})
		s.Store.Revenue.In(tx).Delete(run.ID)
		d.In(tx).Ack()
	})
}
