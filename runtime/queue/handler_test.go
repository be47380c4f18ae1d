package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

// logLines receives what a client logs, as far as there is room.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func logged() (runtime.Option, logLines) {
	lines := make(logLines, 100)
	return runtime.Logger(slog.New(slog.NewTextHandler(lines, nil))), lines
}

func (t *rig) awaitLog(lines logLines, text string) {
	t.Helper()
	for !strings.Contains(await(t, lines), text) {
	}
}

func TestLossOfAnEnclosingLockEndsHandlersAndItsUnlockDoesNot(t *testing.T) {
	each(t, func(t *rig) {
		q, mutex := t.jobs(config{Backoff: time.Hour}), lock.NewMutex(t.client, jobs, lock.Config{})
		for _, lost := range []bool{true, false} {
			must.Get(q.OfferAll(t.ctx, upTo(2)))
			held := must.Get(mutex.Lock(t.ctx))
			taken := must.Get(q.Take(held.Context()))
			contexts, finish := make(chan context.Context), make(chan struct{})
			ended := start(func() error {
				return q.Consume(held.Context(), func(ctx context.Context, _ *delivery) error {
					contexts <- ctx
					<-finish
					return nil
				})
			})
			running := await(t, contexts)
			if lost {
				must.Get(mutex.ForceUnlock(t.ctx))
			} else {
				t.ok(held.Unlock(t.ctx))
			}
			for _, ctx := range []context.Context{running, taken.Context()} {
				if !lost {
					t.ok(ctx.Err())
					continue
				}
				await(t, ctx.Done())
				t.fails(context.Cause(ctx), lock.ErrLost)
			}
			close(finish)
			t.ok(errors.Join(await(t, ended), taken.Ack(t.ctx)))
			t.awaitCounts(q, queue.Stats{})
		}
	})
}

func TestHandlerGoesOnAfterItsAckAndItsErrorIsSeen(t *testing.T) {
	each(t, func(t *rig) {
		logger, lines := logged()
		observed, contexts := make(chan error, 1), make(chan context.Context, 1)
		c := t.newClient(t.rdb, logger, runtime.Observe(runtime.Hooks{
			Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
				if op.Name != "Handle" {
					return ctx, nil
				}
				return ctx, func(err error) { observed <- err }
			},
		}))
		q := queue.New(c, jobs, config{})
		id := must.Get(q.Offer(t.ctx, 1))
		stop := consume(t, q, func(ctx context.Context, d *delivery) error {
			contexts <- ctx
			if err := c.Atomic(ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }); err != nil {
				return err
			}
			if _, err := q.Len(ctx); err != nil || d.Context().Err() == nil {
				return fmt.Errorf("the wrong context has ended: %w", err)
			}
			return errBoom
		})
		t.fails(await(t, observed), errBoom)
		t.awaitLog(lines, "message "+id+", attempt 1: boom")
		t.fails(await(t, contexts).Err(), context.Canceled)
		t.ok(stop())
		t.equal(t.counts(q), queue.Stats{})
	})
}

func TestCloseEndsAHandlerThatHasAcknowledged(t *testing.T) {
	each(t, func(t *rig) {
		q, acked, cause := t.jobs(config{}), make(chan error), make(chan error, 1)
		must.Get(q.Offer(t.ctx, 1))
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			acked <- d.Ack(ctx)
			<-ctx.Done()
			cause <- context.Cause(ctx)
			return nil
		})
		t.ok(await(t, acked))
		t.ok(t.client.Close())
		t.fails(await(t, cause), runtime.ErrClosed)
		_ = stop() // nil or ErrClosed, whichever it noticed first
	})
}

func TestPanickingObserverOrphansNoMessage(t *testing.T) {
	each(t, func(t *rig) {
		c := t.newClient(t.rdb, runtime.Observe(runtime.Hooks{
			Start: func(ctx context.Context, _ runtime.Operation) (context.Context, func(error)) {
				return ctx, func(error) { panic("at the end") }
			},
			Event: func(runtime.Event) { panic("at an event") },
		}))
		q := queue.New(c, jobs, config{Lease: time.Hour})
		must.Get(q.OfferAll(t.ctx, upTo(4)))
		t.ok(must.Get(q.Take(t.ctx)).Ack(t.ctx))
		t.ok(must.Get(q.PollN(t.ctx, 1))[0].Nack(t.ctx, queue.Permanent(errBoom)))
		stop := consume(t, q, func(context.Context, *delivery) error { return nil })
		t.awaitCounts(q, queue.Stats{Dead: 1})
		t.ok(stop())
	})
}

func TestTimeoutFailsTheAttemptWhateverTheHandlerReturns(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Timeout: 20 * time.Millisecond, MaxAttempts: 1})
		endings := []func(*delivery) error{
			func(*delivery) error { return nil },
			func(*delivery) error { return errBoom },
			func(*delivery) error { return queue.Snooze(time.Hour) },
			func(d *delivery) error { return d.Release(t.ctx) },
			func(d *delivery) error { return d.Nack(t.ctx, queue.Snooze(time.Hour)) },
			func(d *delivery) error {
				if err := d.Ack(t.ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a late Ack gave %v", err)
				}
				return nil
			},
			func(d *delivery) error { return t.client.Atomic(t.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }) },
		}
		must.Get(q.OfferAll(t.ctx, upTo(len(endings))))
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			for _, ctx := range []context.Context{ctx, d.Context()} {
				<-ctx.Done()
				if _, ok := ctx.Deadline(); !ok || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
					t.Errorf("the context ended with %v", ctx.Err())
				}
			}
			return endings[d.Value](d)
		}, queue.Concurrency(len(endings)))
		t.awaitCounts(q, queue.Stats{Dead: len(endings)})
		t.ok(stop())
		for _, letter := range letters(t, q.Queue) {
			if !strings.Contains(letter.Reason, "timed out after 20ms") {
				t.Errorf("message %d died of %q", letter.Value, letter.Reason)
			}
		}
	})
}

func TestMessageThatTimedOutKeepsItsPlaceForALeaseAndThenGoes(t *testing.T) {
	each(t, func(t *rig) {
		const lease = time.Second
		q := t.jobs(config{Lease: lease, Timeout: time.Millisecond, MaxActive: 1})
		must.Get(q.OfferAll(t.ctx, upTo(2)))
		began := time.Now()
		stuck := must.Get(q.Take(t.ctx))
		await(t, stuck.Context().Done())
		again := must.Get(q.Take(t.ctx))
		t.equal([]any{again.Value, again.Attempt, time.Since(began) >= lease}, []any{0, 2, true})
		await(t, stuck.Done())
		t.fails(stuck.Ack(t.ctx), queue.ErrLost)
	})
}

func TestSnoozeCostsNoAttemptAndIsNoFailure(t *testing.T) {
	each(t, func(t *rig) {
		logger, lines := logged()
		q := queue.NewDelayed(t.newClient(t.rdb, logger), jobs, config{MaxAttempts: 1, Lease: time.Hour})
		id := must.Get(q.Offer(t.ctx, 1))
		attempts := make(chan int, 1)
		stop := consume(t, q.Queue, func(_ context.Context, d *delivery) error {
			attempts <- d.Attempt
			return fmt.Errorf("not yet: %w", queue.Snooze(time.Hour))
		})
		for range 3 {
			must.Get(q.Reschedule(t.ctx, id, 0))
			t.equal(await(t, attempts), 1)
			t.awaitCounts(q, queue.Stats{Delayed: 1})
		}
		t.ok(stop())
		t.equal(len(lines), 0)
	})
}

func TestNackIsAStepOfACommit(t *testing.T) {
	each(t, func(t *rig) {
		q, other := t.jobs(config{MaxAttempts: 2, Backoff: queue.NoBackoff}), queue.New(t.client, runtime.Name{Object: "Other"}, config{})
		nack := func(d *delivery, id string) error {
			return t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
				d.In(tx).Nack(errBoom)
				other.In(tx).Offer(d.Attempt, queue.ID(id))
			})
		}
		must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		d.Headers = map[string]string{"tried": "once"}
		t.ok(nack(d, "a"))
		t.fails(nack(d, "b"), queue.ErrSettled)

		d = must.Get(q.Take(t.ctx))
		t.fails(nack(d, "a"), queue.ErrDuplicate)
		t.equal([]any{d.Headers["tried"], t.counts(q)}, []any{"once", queue.Stats{Leased: 1}})
		t.ok(nack(d, "b"))
		t.equal([]any{letters(t, q.Queue)[0].Reason, drain(t, other)}, []any{"boom", []int{1, 2}})
	})
}

func TestConcurrencyCanBeUnbounded(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		stop := consume(t, q.Queue, func(context.Context, *delivery) error { return nil },
			queue.Concurrency(math.MaxInt), queue.ClaimAhead(math.MaxInt))
		must.Get(q.OfferAll(t.ctx, upTo(600)))
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
	})
}

func TestConsumerThatHasWorkedOutlastsRefusals(t *testing.T) {
	logger, lines := logged()
	r, far, _ := proxied(t, logger)
	q, handler := queue.New(far, jobs, config{}), func(context.Context, *delivery) error { return nil }
	allow := func(rule string) { r.ok(r.rdb.Do(r.ctx, "acl", "setuser", "default", rule).Err()) }
	stop := consume(r, q, handler)
	must.Get(q.Offer(r.ctx, 1))
	r.awaitCounts(q, queue.Stats{})

	allow("-@scripting")
	r.awaitLog(lines, "claim failed")
	if err := q.Consume(r.ctx, handler); !strings.Contains(fmt.Sprint(err), "NOPERM") {
		t.Errorf("a consumer that is refused from the start gave %v", err)
	}
	allow("+@all")
	must.Get(q.Offer(r.ctx, 2))
	r.awaitCounts(q, queue.Stats{})
	r.ok(stop())
}

func TestClaimingAheadDefeatsNoPriorityOrPause(t *testing.T) {
	each(t, func(t *rig) {
		const urgent = -1
		q := t.jobs(config{PriorityBy: func(n int) int64 { return queue.Rank(n == urgent) }})
		must.Get(q.OfferAll(t.ctx, upTo(40)))
		var order []int
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			if order = append(order, d.Value); d.Value == 30 {
				return errOf(q.Offer(ctx, urgent))
			}
			return nil
		})
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
		t.equal(order[30:33], []int{30, urgent, 31})

		q = t.jobs(config{})
		must.Get(q.OfferAll(t.ctx, upTo(300)))
		stop = consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			if d.Value == 200 {
				return q.Pause(ctx)
			}
			return nil
		})
		t.awaitCounts(q, queue.Stats{Ready: 99, Paused: true})
		t.ok(q.Resume(t.ctx))
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
	})
}
