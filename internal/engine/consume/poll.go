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

// promising yields the stored queues that have a message. It looks first at one partition, and then at all others at
// once. It does not wait long for a primary that may be down, unless no other has a message.
func (p *poll) promising(ctx context.Context, q *queuestore.Queue) iter.Seq2[*queuestore.Queue, error] {
	type look struct {
		at    *queuestore.Queue
		reply queuestore.ClaimReply
		err   error
	}
	return func(yield func(*queuestore.Queue, error) bool) {
		if !q.Spread() {
			yield(q, nil)
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		n, first, asked := q.Object.Partitions, q.Turn(), 0
		looks := make(chan look, n)
		ask := func(upTo int) {
			for ; asked < upTo; asked++ {
				at := q.Partition((first + asked) % n)
				go func() {
					reply, _, err := (&claimer{queue: at}).send(ctx, 0)
					looks <- look{at, reply, err}
				}()
			}
		}
		ask(1)
		for answered := 0; answered < n; ask(n) {
			var patience <-chan time.Time
			if asked < n {
				patience = time.After(lateAfter)
			} else if len(p.leases) > 0 {
				patience = time.After(queuestore.StaleAfter)
			}
			select {
			case <-patience:
				if asked == n {
					return
				}
			case l := <-looks:
				if answered++; l.reply.Again == 0 && !yield(l.at, l.err) {
					return
				}
			}
		}
	}
}
