// Package service delivers webhooks and bills for them. Any number of processes can run it.
//
// It has no scheduling code: order, fairness, priority, limits, retries and the billing timer are
// all lines of store/rgen.yaml.
package service

import (
	"net/http"

	"github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/runtime/worker"
)

// Service is one process's share of the work.
type Service struct {
	Store *store.Store
	HTTP  *http.Client
}

// Worker returns the worker that runs the service.
func (s Service) Worker() *worker.Worker {
	w := worker.New(worker.Concurrency(10))
	worker.Consume(w, s.Store.Hooks, s.deliver, worker.Weight(4), worker.Limit(8))
	worker.Consume(w, s.Store.Billing, s.startRun)
	worker.Consume(w, s.Store.Bills, s.bill, worker.Limit(2))
	worker.Consume(w, s.Store.Bills.Batches(), s.summarise)
	return w
}
