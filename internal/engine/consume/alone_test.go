package consume_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestASuspectDoesNotHoldUpItsStoreForEver(t *testing.T) {
	const key = "rgen:v1:queue:{Jobs}"
	*consume.AlonePatience = 50 * time.Millisecond
	ctx, rdb := t.Context(), redistest.Start(t).Client(t)
	process := func() queue.Queue[int] {
		c := must.Get(runtime.New(rdb))
		t.Cleanup(func() { _ = c.Close() })
		return queue.New(c, runtime.Name{Object: "Jobs"}, queue.Config[int]{MaxAttempts: 2, Lease: time.Hour})
	}
	crash := func(d *queue.Delivery[int]) {
		must.Do(rdb.ZAddXX(ctx, key+"/leased", redis.Z{Score: 1, Member: d.ID}).Err())
	}
	final := func(d *queue.Delivery[int]) bool {
		return strings.Contains(rdb.HGet(ctx, key+"/state", d.ID).Val(), ";f")
	}
	must.Get(process().OfferAll(ctx, []int{0, 1}))
	crash(must.Get(process().Take(ctx)))
	crash(must.Get(process().Take(ctx)))

	// It runs alone for too long, and so its attempt stops being final.
	q := process()
	suspect, next := must.Get(q.Take(ctx)), must.Get(q.Take(ctx))
	if suspect.Attempt != 3 || next.Value != 1 || final(suspect) {
		t.Fatalf("attempt %d, then message %d; final: %t", suspect.Attempt, next.Value, final(suspect))
	}

	// It waits for too long to be alone, and so runs beside the other.
	must.Do(next.Release(ctx))
	q = process()
	must.Get(q.Take(ctx))
	crash(suspect)
	if suspect = must.Get(q.Take(ctx)); suspect.Attempt != 4 || final(suspect) {
		t.Fatalf("attempt %d; final: %t", suspect.Attempt, final(suspect))
	}
}
