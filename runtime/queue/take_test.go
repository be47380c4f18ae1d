package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

const idleKey = "rgen:v1:idle:{Jobs}"

// awaitIdleClients returns once Redis lists that many clients as waiting for the queue.
func (t *rig) awaitIdleClients(want int) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		if got := must.Get(t.rdb.ZCard(ctx, idleKey).Result()); got != int64(want) {
			return fmt.Errorf("%d clients wait, want %d", got, want)
		}
		return nil
	})
}

func TestImpatientTakersLoseAndDoubleNothing(t *testing.T) {
	each(t, func(t *rig) {
		var (
			q       = t.jobs(config{MaxAttempts: 1})
			taken   [400]atomic.Int32
			left    atomic.Int32
			workers sync.WaitGroup
		)
		left.Store(int32(len(taken)))
		for i := range 100 {
			workers.Go(func() {
				for left.Load() > 0 && t.ctx.Err() == nil {
					ctx, cancel := context.WithTimeout(t.ctx, rand.N(time.Duration(1+i)*3*time.Millisecond))
					d, err := q.Take(ctx)
					if cancel(); err == nil {
						taken[d.Value].Add(int32(d.Attempt))
						left.Add(-1)
						err = d.Ack(t.ctx)
					}
					if err != nil && !errors.Is(err, context.DeadlineExceeded) {
						t.Error(err)
					}
				}
			})
		}
		must.Get(q.OfferAll(t.ctx, upTo(len(taken))))
		workers.Wait()
		for i := range taken {
			t.equal([]int{i, int(taken[i].Load())}, []int{i, 1})
		}
		t.equal(t.counts(q), queue.Stats{})
	})
}

// The first in line has waited longest, so its deadline is always nearer than a round trip.
func TestClaimOutlivesTheTakerWhoSentIt(t *testing.T) {
	r, far, proxy := proxied(t)
	proxy.Delay(200 * time.Millisecond)
	var (
		q      = queue.New(far, jobs, config{Lease: time.Hour})
		offer  = sync.OnceFunc(func() { must.Get(r.jobs(config{}).Offer(r.ctx, 7)) })
		taken  = make(chan *delivery, 1)
		takers sync.WaitGroup
	)
	defer takers.Wait()
	for arrivals := time.Tick(20 * time.Millisecond); len(taken) == 0; <-arrivals {
		if r.ctx.Err() != nil {
			t.Fatal("no taker got the message")
		}
		takers.Go(func() {
			ctx, cancel := context.WithTimeout(r.ctx, 500*time.Millisecond)
			defer cancel()
			if d, err := q.Take(ctx); err == nil {
				taken <- d
			} else {
				offer()
			}
		})
	}
	r.equal((<-taken).Attempt, 1)
}

func TestTakersShareClaimsAndEachAckHasItsOwnResult(t *testing.T) {
	r, far, proxy := proxied(t)
	const n = 40
	var (
		q       = queue.New(far, jobs, config{Lease: time.Hour})
		taken   = make(chan *delivery, n)
		settled sync.WaitGroup
	)
	must.Get(q.PollN(r.ctx, 1)) // loads the script
	scripts, began := proxy.Count(redistest.Scripts), time.Now()
	for range n {
		go func() { taken <- must.Get(q.Take(r.ctx)) }()
	}
	r.awaitListener(jobsKey + "/wake")
	must.Get(r.jobs(config{}).OfferAll(r.ctx, upTo(n)))
	var ds []*delivery
	for range n {
		ds = append(ds, await(r, taken))
	}
	if got, most := scripts(), n/4+int(time.Since(began).Seconds()); got > most {
		t.Errorf("%d scripts ran, want at most %d", got, most)
	}

	for _, d := range ds {
		if d.Value%2 == 1 {
			r.expire(d.ID)
			must.Get(r.jobs(config{}).Take(r.ctx))
		}
	}
	proxy.Delay(10 * time.Millisecond) // so that acks gather
	for _, d := range ds {
		settled.Go(func() {
			if err := d.Ack(r.ctx); errors.Is(err, queue.ErrLost) != (d.Value%2 == 1) || err != nil && d.Value%2 == 0 {
				t.Errorf("the Ack of %d gave %v", d.Value, err)
			}
		})
	}
	settled.Wait()
	r.equal(r.counts(q), queue.Stats{Leased: n / 2})
}

func TestEveryTakerHearsOfAFailure(t *testing.T) {
	each(t, func(t *rig) {
		q, errs := t.jobs(config{}), make(chan error)
		for range 20 {
			go func() { errs <- errOf(q.Take(t.ctx)) }()
		}
		t.awaitListener(jobsKey + "/wake")
		t.ok(t.client.Close())
		for range 20 {
			t.fails(await(t, errs), runtime.ErrClosed)
		}
	})
}

func TestOneMessageWakesFewOfManyIdleConsumers(t *testing.T) {
	r, _, _ := proxied(t)
	rdb, proxy := redistest.Connect(t, redistest.Endpoint{Addrs: []string{r.rdb.(*redis.Client).Options().Addr}})
	const consumers, messages = 40, 20
	handled, stops := make(chan int, messages), []func() error(nil)
	for i := range consumers {
		stops = append(stops, consume(r, queue.New(r.newClient(rdb), jobs, config{}), func(context.Context, *delivery) error {
			handled <- i
			return nil
		}, queue.Concurrency(1+i%2)))
	}
	r.awaitIdleClients(consumers)
	scripts, began, busy := proxy.Count(redistest.Scripts), time.Now(), map[int]bool{}
	for i := range messages {
		must.Get(r.jobs(config{}).Offer(r.ctx, i))
		busy[await(r, handled)] = true
		r.awaitCounts(r.jobs(config{}), queue.Stats{})
	}
	// Each also looks once when it has subscribed, and then once a second.
	if got, most := scripts(), 6*messages+int(consumers*(2+time.Since(began).Seconds())); got > most {
		t.Errorf("%d scripts ran, want at most %d", got, most)
	}
	if len(busy) < messages/2 {
		t.Errorf("only %d consumers had a turn", len(busy))
	}
	for _, stop := range stops {
		r.ok(stop())
	}
	r.awaitIdleClients(0)
}

// At one message for each fallback period, these would outlast the test's patience.
func TestTurnPassesOnAtOnceFromAConsumerThatIsBusyOrGone(t *testing.T) {
	r, far, _ := proxied(t)
	q := r.jobs(config{})
	for i := range 150 {
		ctx, cancel := context.WithCancel(r.ctx)
		first := start(func() *delivery { d, _ := q.Take(ctx); return d })
		r.awaitIdleClients(1)
		second := start(func() *delivery { return must.Get(queue.New(far, jobs, config{}).Take(r.ctx)) })
		r.awaitIdleClients(2)
		if i%2 == 0 {
			cancel()
			await(r, first)
			must.Get(q.Offer(r.ctx, i))
		} else {
			must.Get(q.OfferAll(r.ctx, upTo(2)))
			r.ok(await(r, first).Ack(r.ctx))
		}
		r.ok(await(r, second).Ack(r.ctx))
		cancel()
		r.awaitIdleClients(0)
	}
}

func TestDeadWatcherSwallowsNoMessage(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		forever := -float64(must.Get(t.rdb.Time(t.ctx).Result()).Add(time.Hour).UnixMilli())
		t.ok(t.rdb.ZAdd(t.ctx, idleKey, redis.Z{Score: forever, Member: "dead"}).Err())
		taken := start(func() *delivery { return must.Get(q.Take(t.ctx)) })
		t.awaitIdleClients(2)
		must.Get(q.Offer(t.ctx, 1))
		t.equal(await(t, taken).Value, 1)
		t.awaitIdleClients(0)
	})
}

// blobLease is shorter than the transfers of the slow-link tests.
const blobLease = 3 * time.Second

func blobs(c *runtime.Client) queue.Queue[[]byte] {
	return queue.New(c, jobs, queue.Config[[]byte]{Lease: blobLease, MaxAttempts: 1, Codec: codec.Raw[[]byte]()})
}

func blob(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

func TestManyTakersOnASlowLinkKillNoMessage(t *testing.T) {
	for _, size := range []int{150 << 10, 300 << 10} { // with its claim, and after it
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r, far, proxy := proxied(t)
			var (
				n      = (20 << 20) / size
				data   = blob(size)
				takers sync.WaitGroup
			)
			for range n {
				must.Get(blobs(r.client).Offer(r.ctx, data))
			}
			proxy.Bandwidth(4 << 20)
			for range n {
				takers.Go(func() {
					d, err := blobs(far).Take(r.ctx)
					if err != nil || !bytes.Equal(d.Value, data) || d.Ack(r.ctx) != nil {
						t.Errorf("a message was not handled: %v", err)
					}
				})
			}
			takers.Wait()
			r.equal(r.counts(r.jobs(config{})), queue.Stats{})
		})
	}
}

func TestMessageThatTakesLongerThanItsLeaseOrAReadTimeoutArrives(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRig(t, server.Client(t))
	rdb, proxy := redistest.Connect(t, server, func(o *redis.UniversalOptions) { o.ReadTimeout = blobLease })
	large, q := blob(4<<20), blobs(r.client)
	must.Get(q.OfferAll(r.ctx, [][]byte{large, {1}, {2}, {3}}))
	proxy.Bandwidth(1 << 20)
	values := make(chan []byte, 4)
	stop := consume(r, blobs(r.newClient(rdb)), func(_ context.Context, d *queue.Delivery[[]byte]) error {
		values <- d.Value
		return nil
	}, queue.Concurrency(2))
	for _, want := range [][]byte{{1}, {2}, {3}, large} {
		r.equal(bytes.Equal(await(r, values), want), true)
	}
	r.awaitCounts(q, queue.Stats{})
	r.ok(stop())
}

func TestTakerBehindAnotherLearnsOfAnOutage(t *testing.T) {
	r, client, proxy := proxied(t, runtime.RetryFor(time.Minute))
	q := queue.New(client, jobs, config{})
	waiting, stop := context.WithCancel(r.ctx)
	first := start(func() error { return errOf(q.Take(waiting)) })
	r.awaitIdleClients(1)
	behind := func(ctx context.Context) error {
		brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		return errOf(q.Take(brief))
	}
	r.equal(errors.Is(behind(r.ctx), runtime.ErrUnavailable), false)
	proxy.Refuse()
	redistest.Eventually(t, func(ctx context.Context) error {
		if err := behind(ctx); !errors.Is(err, runtime.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the second taker got: %w", err)
		}
		return nil
	})
	proxy.Heal()
	stop()
	r.fails(await(r, first), context.Canceled)
}
