package queue_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func TestMessagePassesThroughAndLeavesNothing(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		if _, ok, err := q.Poll(t.ctx); ok || err != nil {
			t.Fatalf("an empty queue gave %v, %v", ok, err)
		}
		headers := map[string]string{"trace": "\x00\xff", "": ""}
		id := must.Get(q.Offer(t.ctx, 7, queue.Header("trace", "\x00\xff"), queue.Header("", ""), queue.Option{}))
		t.equal(t.counts(q), queue.Stats{Ready: 1})

		d := must.Get(q.Take(t.ctx))
		t.equal([]any{d.Value, d.ID, d.Attempt, d.Headers}, []any{7, id, 1, headers})
		t.equal(t.counts(q), queue.Stats{Leased: 1})
		t.equal(must.Get(q.Len(t.ctx)), 1)
		t.ok(d.Context().Err())
		t.ok(d.Ack(t.ctx))
		t.fails(d.Context().Err(), context.Canceled)
		t.equal(t.keys(), []string{})
	})
}

func TestBulkOfferKeepsOrderAcrossChunks(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		t.equal(len(must.Get(q.OfferAll(t.ctx, nil))), 0)
		if errOf(q.OfferAll(t.ctx, upTo(2), queue.ID("x"))) == nil {
			t.Fatal("two messages got one id")
		}
		ids := must.Get(q.OfferAll(t.ctx, upTo(450), queue.Header("k", "v")))
		ds := must.Get(q.PollN(t.ctx, 1000))
		t.equal(len(ds), 256)
		for i, d := range append(ds, must.Get(q.PollN(t.ctx, 1000))...) {
			t.equal([]any{d.Value, d.ID, d.Headers["k"]}, []any{i, ids[i], "v"})
		}
		t.equal(t.counts(q), queue.Stats{Leased: 450})
	})
}

func TestConcurrentOffersKeepEachProducersOrder(t *testing.T) {
	each(t, func(t *rig) {
		const producers, apiece = 16, 15
		q := t.jobs(config{})
		var wg sync.WaitGroup
		for p := range producers {
			wg.Go(func() {
				for i := range apiece {
					must.Get(q.Offer(t.ctx, p*apiece+i))
				}
			})
		}
		wg.Wait()
		got := drain(t, q.Queue)
		slices.SortStableFunc(got, func(a, b int) int { return a/apiece - b/apiece })
		t.equal(got, upTo(producers*apiece))
	})
}

func TestIDIsTakenUntilItsMessageIsGone(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		for _, id := range []string{"x", "1", "a b\x00{}", strings.Repeat("x", 512)} {
			t.equal(must.Get(q.Schedule(t.ctx, 1, time.Hour, queue.ID(id))), id)
			t.fails(errOf(q.Offer(t.ctx, 2, queue.ID(id))), queue.ErrDuplicate)
			t.equal(must.Get(q.Cancel(t.ctx, id)), true)

			must.Get(q.Offer(t.ctx, 3, queue.ID(id)))
			d := must.Get(q.Take(t.ctx))
			t.fails(errOf(q.Offer(t.ctx, 4, queue.ID(id))), queue.ErrDuplicate)
			t.fails(errOf(q.Offer(t.ctx, 4, queue.Replace(id))), queue.ErrDuplicate)
			t.ok(d.Nack(t.ctx, queue.Permanent(errBoom)))

			must.Get(q.Offer(t.ctx, 5, queue.ID(id)))
			t.equal(drain(t, q.Queue), []int{5})
		}
		for _, id := range []string{"", strings.Repeat("x", 513)} {
			if errOf(q.Offer(t.ctx, 1, queue.ID(id))) == nil {
				t.Fatalf("an id of %d bytes was accepted", len(id))
			}
		}
	})
}

func TestReplaceStartsAfresh(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 2, Backoff: time.Hour})
		must.Get(q.Offer(t.ctx, 1, queue.Replace("x")))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
		must.Get(q.Offer(t.ctx, 2))
		must.Get(q.TryOffer(t.ctx, 3, queue.Replace("x")))
		ds := must.Get(q.PollN(t.ctx, 5))
		t.equal([]int{len(ds), ds[0].Value, ds[1].Value, ds[1].Attempt}, []int{2, 2, 3, 1})
	})
}

func TestCapacityCountsEveryLiveMessage(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 3})
		must.Get(q.Schedule(t.ctx, 0, time.Hour, queue.ID("later")))
		must.Get(q.OfferAll(t.ctx, []int{1, 2}))
		ds := must.Get(q.PollN(t.ctx, 2))
		t.fails(errOf(q.TryOffer(t.ctx, 3)), queue.ErrFull)

		for i, makeRoom := range []func() error{
			func() error { return ds[0].Ack(t.ctx) },
			func() error { return ds[1].Nack(t.ctx, queue.Permanent(errBoom)) },
			func() error { return errOf(q.Cancel(t.ctx, "later")) },
		} {
			offered := start(func() error { return errOf(q.Offer(t.ctx, 10+i)) })
			t.awaitListener(jobsKey + "/room")
			t.equal(must.Get(q.Len(t.ctx)), 3)
			t.ok(makeRoom())
			t.ok(await(t, offered))
		}
		t.equal(drain(t, q.Queue), []int{10, 11, 12})
	})
}

func TestWaitForRoomEndsWithItsContext(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 1})
		must.Get(q.Offer(t.ctx, 1))
		// A deadline that falls while a request is under way has an unknown outcome instead.
		redistest.Eventually(t, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			_, err := q.Offer(ctx, 2)
			if t.fails(err, context.DeadlineExceeded); errors.Is(err, queue.ErrFull) {
				return nil
			}
			return err
		})
		t.equal(drain(t, q.Queue), []int{1})
	})
}

func TestBulkOfferStreamsThroughASmallQueue(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 5})
		offered := start(func() error { return errOf(q.OfferAll(t.ctx, upTo(30))) })
		for i := range 30 {
			d := must.Get(q.Take(t.ctx))
			if n := must.Get(q.Len(t.ctx)); d.Value != i || n > 5 {
				t.Fatalf("message %d is %d, of %d in the queue", i, d.Value, n)
			}
			t.ok(d.Ack(t.ctx))
		}
		t.ok(await(t, offered))
	})
}

func TestOversizeIsRefusedBeforeAnythingIsSent(t *testing.T) {
	each(t, func(t *rig) {
		c := t.newClient(t.rdb, runtime.MaxValueSize(100))
		q, big := queue.New(c, jobs, queue.Config[string]{}), strings.Repeat("x", 101)
		t.fails(errOf(q.Offer(t.ctx, big)), runtime.ErrTooLarge)
		t.fails(errOf(q.Offer(t.ctx, "", queue.Header("k", big))), runtime.ErrTooLarge)
		t.fails(errOf(q.OfferAll(t.ctx, append(make([]string, 300), big))), runtime.ErrTooLarge)
		t.fails(c.Atomic(t.ctx, func(tx *runtime.Tx) {
			q.In(tx).Offer("")
			q.In(tx).Offer(big)
		}), runtime.ErrTooLarge)
		t.fails(queue.NewBroadcast(c, jobs, queue.BroadcastConfig[string]{}).Publish(t.ctx, big), runtime.ErrTooLarge)
		t.equal(t.keys(), []string{})
		must.Get(q.Offer(t.ctx, big[1:]))
	})
}

func TestLargeMessagesComeFewAtATime(t *testing.T) {
	each(t, func(t *rig) {
		q := queue.New(t.client, jobs, queue.Config[string]{Lease: time.Hour})
		var values []string
		for i := range 5 {
			values = append(values, strings.Repeat(strconv.Itoa(i), 600<<10))
		}
		must.Get(q.OfferAll(t.ctx, values))
		ds := must.Get(q.PollN(t.ctx, 5))
		t.equal(len(ds), 2)
		t.ok(ds[1].Nack(t.ctx, queue.Permanent(errBoom)))
		t.ok(ds[0].Release(t.ctx))
		if !slices.Equal(drain(t, q), slices.Delete(slices.Clone(values), 1, 2)) || letters(t, q)[0].Value != values[1] {
			t.Fatal("the messages changed")
		}
	})
}

// hexCodec has no negative numbers, and panics when it reads 13.
type hexCodec struct{}

func (hexCodec) Marshal(n int) ([]byte, error) {
	if n < 0 {
		return nil, errBoom
	}
	return strconv.AppendInt(nil, int64(n), 16), nil
}

func (hexCodec) Unmarshal(data []byte) (int, error) {
	n, err := strconv.ParseInt(string(data), 16, 64)
	if n == 13 {
		panic("unlucky")
	}
	return int(n), err
}

func TestOwnCodec(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Codec: hexCodec{}})
		t.equal(q.Codec(), hexCodec{})
		t.fails(errOf(q.OfferAll(t.ctx, []int{1, -1})), errBoom)
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { q.In(tx).Offer(-1) }), errBoom)
		must.Get(q.OfferAll(t.ctx, []int{13, 255}))
		t.equal(drain(t, q.Queue), []int{255})
		dead := letters(t, q.Queue)
		t.equal([]any{len(dead), string(dead[0].Payload)}, []any{1, "d"})
		t.fails(dead[0].Err, codec.ErrDecode)
	})
}

func TestBadHandlesFailEveryCall(t *testing.T) {
	each(t, func(t *rig) {
		closed := t.newClient(t.rdb)
		t.ok(closed.Close())
		for want, q := range map[string]queue.Delayed[int]{
			"no client":      {},
			"is closed":      queue.NewDelayed(closed, jobs, config{}),
			"at least 100ms": t.jobs(config{Lease: time.Millisecond}),
			"MaxAttempts":    t.jobs(config{MaxAttempts: -2}),
			"a backoff":      t.jobs(config{Backoff: -time.Second}),
			"a capacity":     t.jobs(config{Capacity: -1}),
		} {
			errs := []error{
				errOf(q.Offer(t.ctx, 1)), errOf(q.Take(t.ctx)), errOf(q.PollN(t.ctx, 1)), errOf(q.Len(t.ctx)),
				errOf(q.Cancel(t.ctx, "x")), errOf(q.PurgeDead(t.ctx)),
				q.Consume(t.ctx, func(context.Context, *delivery) error { return nil }),
				t.client.Atomic(t.ctx, func(tx *runtime.Tx) { q.In(tx).Offer(1) }),
				t.client.Atomic(t.ctx, func(tx *runtime.Tx) { q.In(tx).Cancel("x") }),
			}
			for _, err := range q.DeadLetters(t.ctx) {
				errs = append(errs, err)
			}
			t.equal(len(errs), 10)
			for i, err := range errs {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("call %d: got %v, want %q", i, err, want)
				}
			}
		}
		q, handler := t.jobs(config{}), func(context.Context, *delivery) error { return nil }
		for i, err := range []error{
			errOf(q.PollN(t.ctx, 0)), q.Consume(t.ctx, nil),
			q.Consume(t.ctx, handler, queue.Concurrency(0)), q.Consume(t.ctx, handler, queue.ClaimAhead(-1)),
			errOf(q.DeleteDead(t.ctx, queue.DeadLetter[int]{})),
			queue.Topic[int]{}.Publish(t.ctx, 1), errOf(queue.Topic[int]{}.Group("a").Take(t.ctx)),
			queue.Broadcast[int]{}.Publish(t.ctx, 1),
		} {
			if err == nil {
				t.Errorf("bad call %d succeeded", i)
			}
		}
		t.ok(t.ctx.Err())
		t.equal(t.keys(), []string{})
	})
}
