package queue_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// The stored format is a promise to running systems. See docs/internals/format.md before changing this.
const stored = `rgen:v1:queue:{Jobs} hash
  "later" "000000000005e677d21fd818\x01\x02\x01a\x00\x02bb\x03xyz42"
  "leased" "000000000003TIME\x01\x003"
  "retried" "000000000002TIME\x01\x002"
  "waiting" "000000000004TIME\x01\x004"
rgen:v1:queue:{Jobs}/dead stream
  TIME [id dead attempts 1 reason boom envelope ` + "\x01\x00" + `1]
rgen:v1:queue:{Jobs}/leased zset
  "leased" TIME
rgen:v1:queue:{Jobs}/pending zset
  "000000000004swaiting" TIME
  "000000000002sretried" TIME
  "000000000005slater" 253402300799000
rgen:v1:queue:{Jobs}/state hash
  "" "5"
  "leased" "1 TICKET"
  "retried" "1;eboom"
rgen:v1:queue:{Paid}/group:a%2Cb hash
  "x" "000000000001TIME\x01\x007"
rgen:v1:queue:{Paid}/group:a%2Cb/pending zset
  "000000000001sx" TIME
rgen:v1:queue:{Paid}/group:a%2Cb/state hash
  "" "1"
rgen:v1:queue:{Paid}/groups string
  "a%2Cb,"
`

func TestStoredFormat(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: time.Hour})
		for i, id := range []string{"dead", "retried", "leased", "waiting"} {
			must.Get(q.Offer(t.ctx, i+1, queue.ID(id)))
		}
		must.Get(q.ScheduleAt(t.ctx, 42, time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), queue.ID("later"), queue.Header("bb", "xyz"), queue.Header("a", "")))
		ds := must.Get(q.PollN(t.ctx, 3))
		t.ok(ds[0].Nack(t.ctx, queue.Permanent(errBoom)))
		t.ok(ds[1].Nack(t.ctx, errBoom))
		t.ok(queue.NewTopic(t.client, runtime.Name{Object: "Paid"}, config{Groups: []string{"a,b"}}).Publish(t.ctx, 7, queue.ID("x")))

		t.equal(dump(t), stored)
	})
}

func TestStoredFormatIsRead(t *testing.T) {
	each(t, func(t *rig) {
		t.ok(t.rdb.HSet(t.ctx, jobsKey, "x", "00000000000a0000000003e8\x01\x01\x01k\x01v42", "y", "00000000000b0000000003e8\x01\x0043").Err())
		t.ok(t.rdb.ZAdd(t.ctx, jobsKey+"/pending", redis.Z{Score: 1000, Member: "00000000000aLx"}).Err())
		t.ok(t.rdb.ZAdd(t.ctx, jobsKey+"/leased", redis.Z{Score: 2000, Member: "y"}).Err())
		t.ok(t.rdb.HSet(t.ctx, jobsKey+"/state", "", "11", "x", "2!", "y", "1 GONE").Err())
		for _, want := range []string{"x 42 3 map[k:v]", "y 43 2 map[]"} {
			d := must.Get(t.jobs(config{}).Take(t.ctx))
			t.equal(fmt.Sprint(d.ID, " ", d.Value, d.Attempt, d.Headers), want)
		}
	})
}

// dump returns what the queues hold, without the times and tickets.
func dump(t *rig) string {
	var b strings.Builder
	for _, key := range slices.Sorted(slices.Values(t.keys())) {
		kind := must.Get(t.rdb.Type(t.ctx, key).Result())
		fmt.Fprintln(&b, key, kind)
		if must.Get(t.rdb.PTTL(t.ctx, key).Result()) > 0 {
			fmt.Fprintln(&b, "  expires")
		}
		switch kind {
		case "hash":
			for _, field := range slices.Sorted(slices.Values(must.Get(t.rdb.HKeys(t.ctx, key).Result()))) {
				fmt.Fprintf(&b, "  %q %q\n", field, t.rdb.HGet(t.ctx, key, field).Val())
			}
		case "zset":
			for _, z := range must.Get(t.rdb.ZRangeWithScores(t.ctx, key, 0, -1).Result()) {
				fmt.Fprintf(&b, "  %q %.0f\n", z.Member, z.Score)
			}
		case "stream":
			for _, entry := range must.Get(t.rdb.Do(t.ctx, "xrange", key, "-", "+").Slice()) {
				fmt.Fprintln(&b, append([]any{" "}, entry.([]any)...)...)
			}
		default:
			fmt.Fprintf(&b, "  %q\n", t.rdb.Get(t.ctx, key).Val())
		}
	}
	got := regexp.MustCompile(`\b\d{13}(-0)?\b`).ReplaceAllString(b.String(), "TIME")
	got = regexp.MustCompile(`("\d{12})0[0-9a-f]{11}`).ReplaceAllString(got, "${1}TIME")
	got = regexp.MustCompile(`01[0-9a-f]{10}(0{11}\d|")`).ReplaceAllString(got, "TIME$1")
	got = regexp.MustCompile(`[A-Z2-7]{16}[0-9a-z]+`).ReplaceAllString(got, "TICKET")
	return got
}

const storedScheduled = `rgen:v1:queue:{Jobs} hash
  "behind" "000000000002TIME#7a+b,3,Oeb,,3600000,;\x01\x0031"
  "leased" "000000000001TIME#7a+b,3,Oec,,3600000,;\x01\x0030"
  "ready" "000000000003TIME#7a+b,0,b1,,3600000,;\x01\x009"
rgen:v1:queue:{Jobs}/dead stream
  TIME [id dead attempts 1 reason boom envelope ` + "\x01\x00" + `11 labels #7a+b,1,Q,,3600000,;]
rgen:v1:queue:{Jobs}/expiry zset
  expires
  "ddead" TIME
rgen:v1:queue:{Jobs}/holders hash
  "a+b,0" "r7a+b,b1TIME000000000003,ready"
  "a+b,3" "r7a+b,OecTIME000000000001,leased"
rgen:v1:queue:{Jobs}/leased zset
  "leased" TIME
rgen:v1:queue:{Jobs}/lines zset
  "a7a+b,leased" 0
  "r7a+b,b1TIME000000000003,ready" 0
  "wa+b,3,TIME0000000000027Oeb,behind" 0
rgen:v1:queue:{Jobs}/paused string
  "TIME"
rgen:v1:queue:{Jobs}/records hash
  expires
  "ddead" "TIME"
rgen:v1:queue:{Jobs}/state hash
  "" "3"
  "leased" "1 TICKET#7a+b,3,Oec,,3600000,;"
rgen:v1:queue:{Jobs}/turns zset
  "7a+b" 4503599627370496
`

func TestStoredFormatOfAScheduledQueue(t *testing.T) {
	each(t, func(t *rig) {
		tenant, key := func(int) any { return "a b" }, func(n int) any { return n / 10 }
		q := t.jobs(config{
			OrderBy: key, FairBy: tenant, PriorityBy: func(n int) int64 { return int64(n - 11) },
			TenantMaxActive: 1, Dedupe: time.Hour,
		})
		must.Get(q.Offer(t.ctx, 11, queue.ID("dead")))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		must.Get(q.Offer(t.ctx, 30, queue.ID("leased")))
		must.Get(q.Offer(t.ctx, 31, queue.ID("behind")))
		must.Get(q.Offer(t.ctx, 9, queue.ID("ready")))
		must.Get(q.Take(t.ctx))
		t.ok(q.Pause(t.ctx))
		t.equal(dump(t), storedScheduled)
	})
}
