package consume

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Poll returns up to n of the messages that are ready.
func Poll(ctx context.Context, f *Feed, verb string, n int) (leases []*Lease, err error) {
	err = receive(ctx, f.Queue, verb, func(observed context.Context) error {
		if n < 1 {
			return fmt.Errorf("cannot take %d messages", n)
		}
		for gate := gateOf(f.Queue.Object.Client); !gate.shut.Load(); {
			p := poll{values: ctx, want: min(n, queuestore.MaxClaim)}
			var failed error
			for q, err := range p.promising(observed, f.Queue) {
				if err == nil {
					err = p.claim(observed, q)
				}
				if failed = cmp.Or(failed, err); len(p.leases) == p.want {
					break
				}
			}
			if leases, err = handOver(observed, f, p.leases); len(leases) > 0 {
				return nil
			}
			if err = cmp.Or(err, failed); err != nil || !p.more {
				return err
			}
		}
		return nil
	})
	return leases, err
}

// poll is one pass over the stored queues of a queue.
type poll struct {
	values context.Context // for its deliveries
	want   int
	leases []*Lease
	more   bool // it has left some
}

// claim adds the messages of one stored queue.
func (p *poll) claim(ctx context.Context, q *queuestore.Queue) error {
	for from := (claimer{queue: q}); ; {
		reply, c, err := from.send(ctx, p.want-len(p.leases))
		if err != nil {
			return err
		}
		enclosing := watchdog.Enclosing(p.values)
		for _, m := range reply.Messages {
			p.leases = append(p.leases, newLease(p.values, c, m, enclosing))
		}
		if len(reply.Messages) > 0 || reply.Again > 0 {
			p.more = p.more || reply.Again == 0
			return nil
		}
	}
}

// promising yields the stored queue whose turn it is. It then looks at all others at once, and yields those
// that have a message. With messages in hand it does not wait long for a primary that may be down.
func (p *poll) promising(ctx context.Context, q *queuestore.Queue) iter.Seq2[*queuestore.Queue, error] {
	type look struct {
		at    *queuestore.Queue
		reply queuestore.ClaimReply
		err   error
	}
	return func(yield func(*queuestore.Queue, error) bool) {
		first := q.Partition(q.Turn())
		if !yield(first, nil) || !q.Spread() {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		looks := make(chan look, q.Object.Partitions)
		for _, other := range q.Partitions() {
			if other != first {
				go func() {
					reply, _, err := (&claimer{queue: other}).send(ctx, 0)
					looks <- look{other, reply, err}
				}()
			}
		}
		for range q.Object.Partitions - 1 {
			var patience <-chan time.Time
			if len(p.leases) > 0 {
				patience = time.After(queuestore.StaleAfter)
			}
			select {
			case <-patience:
				return
			case l := <-looks:
				if l.reply.Again == 0 && !yield(l.at, l.err) {
					return
				}
			}
		}
	}
}
