package queue_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func peek[V any](t *rig, q queue.Queue[V], state queue.State) (all []queue.Job[V]) {
	for job, err := range q.Peek(t.ctx, state) {
		all = append(all, must.Get(job, err))
	}
	return all
}

func TestPeekShowsEachStateAndChangesNothing(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey, FairBy: byTenant, PriorityBy: byPriority, Backoff: time.Hour})
		for _, id := range []string{"dead", "failed", "leased"} {
			must.Get(q.Offer(t.ctx, hook{"a b", id, -3, 1}, queue.ID(id)))
		}
		ds := must.Get(q.PollN(t.ctx, 3))
		t.ok(ds[0].Nack(t.ctx, queue.Permanent(errBoom)))
		t.ok(ds[1].Nack(t.ctx, fmt.Errorf("50%% off; a+b #1: %w", errBoom)))
		must.Get(q.Offer(t.ctx, hook{"a b", "leased", 7, 2}, queue.ID("blocked"), queue.Header("h", "v")))
		must.Get(q.Offer(t.ctx, hook{"", "", 0, 3}, queue.ID("ready")))
		must.Get(q.Schedule(t.ctx, hook{"a b", "leased", 0, 4}, 24*time.Hour, queue.ID("later")))

		before := t.counts(q)
		for state, want := range map[queue.State][]string{
			queue.StateReady:   {"ready 0  //0 3 map[]", "blocked 0  a b/leased/7 2 map[h:v]"},
			queue.StateDelayed: {"failed 1 50% off; a+b #1: boom a b/failed/-3 1 map[]", "later 0  a b/leased/0 4 map[]"},
			queue.StateLeased:  {"leased 1  a b/leased/-3 1 map[]"},
			queue.StateDead:    {"dead 1 boom a b/dead/-3 1 map[]"},
		} {
			var got []string
			for _, j := range peek(t, q.Queue, state) {
				t.equal(j.State, state)
				t.equal(j.Time.After(time.Now().Add(time.Minute)), state == queue.StateDelayed || state == queue.StateLeased)
				got = append(got, fmt.Sprintf("%s %d %s %s/%s/%d %d %v", j.ID, j.Attempt, j.LastError, j.Tenant, j.Key, j.Priority, j.Value.N, j.Headers))
			}
			t.equal(got, want)
		}
		t.equal(t.counts(q), before)
		for _, err := range q.Peek(t.ctx, "lost") {
			t.equal(strings.Contains(err.Error(), `not "lost"`), true)
		}
	})
}

func TestLastErrorShowsDuringTheNextAttempt(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: queue.NoBackoff})
		must.Get(q.Offer(t.ctx, 1))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
		t.ok(must.Get(q.Take(t.ctx)).Release(t.ctx))
		d := must.Get(q.Take(t.ctx))
		job := peek(t, q.Queue, queue.StateLeased)[0]
		t.equal(fmt.Sprint(job.Attempt, " ", job.LastError), "2 boom")
		t.ok(d.Ack(t.ctx))
		t.equal(t.keys(), []string{})
	})
}

func TestPeekYieldsEachMessageOnceThoughTheCallerRemovesThem(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		must.Get(q.OfferAll(t.ctx, upTo(300)))
		var got []int
		for job, err := range q.Peek(t.ctx, queue.StateReady) {
			if got = append(got, must.Get(job, err).Value); job.Value%16 == 15 {
				must.Get(q.Cancel(t.ctx, job.ID))
			}
		}
		t.equal(got, upTo(300))
	})
}

func TestAdminPagesAndCutsPayloads(t *testing.T) {
	each(t, func(t *rig) {
		q := queue.New(t.client, jobs, queue.Config[string]{Codec: codec.Raw[string](), Lease: time.Hour})
		for i := range 9 {
			must.Get(q.Offer(t.ctx, strconv.Itoa(i)+strings.Repeat("x", 30000), queue.Header("h", "v")))
		}
		read := func(state string) {
			t.Helper()
			var got []string
			for r := (queuestore.PageRequest{State: state, Skip: 4, Count: 2, CutAt: 2}); ; r.Skip = 0 {
				page := must.Get(storeOf(q).Page(t.ctx, r))
				for _, m := range page.Jobs {
					t.equal(fmt.Sprint(m.Size, m.Headers), "30001 map[h:v]")
					got = append(got, string(m.Payload))
				}
				if r.After = page.Next; r.After == "" {
					break
				}
			}
			t.equal(got, []string{"4x", "5x", "6x", "7x", "8x"})
		}
		read("ready")
		for _, d := range must.Get(q.PollN(t.ctx, 9)) {
			t.ok(d.Nack(t.ctx, queue.Permanent(errBoom)))
		}
		read("dead")
	})
}

func TestAdminFindsLargeTenantsAndLongLines(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey, FairBy: byTenant})
		holder := must.Get(q.Offer(t.ctx, hook{Tenant: "big one", Key: "slow"}))
		must.Get(q.OfferAll(t.ctx, slices.Repeat([]hook{{Tenant: "big one", Key: "slow"}}, 5)))
		must.Get(q.Take(t.ctx))
		must.Get(q.OfferAll(t.ctx, []hook{{Tenant: "small"}, {Tenant: "small"}, {Tenant: "tiny"}}))
		t.equal(must.Get(storeOf(q).Crowding(t.ctx, 2)), queuestore.Crowding{
			Tenants: []queuestore.Tenant{{Name: "big one", Waiting: 5, Active: 1}, {Name: "small", Waiting: 2}},
			Keys:    []queuestore.Key{{Tenant: "big one", Name: "slow", Waiting: 5, Holder: holder}},
		})

		must.Get(q.OfferAll(t.ctx, slices.Repeat([]hook{{Tenant: "flood"}}, 300)))
		c := must.Get(storeOf(q).Crowding(t.ctx, 1))
		t.equal(fmt.Sprint(c.Sampled, c.Tenants), "true [{flood 300 0}]")
	})
}

func TestAdminActsOnDeadLettersInSteps(t *testing.T) {
	each(t, func(t *rig) {
		q := queue.NewDelayed(t.client, jobs, queue.Config[string]{Codec: codec.Raw[string](), Lease: time.Hour})
		for i := range 8 {
			must.Get(q.Offer(t.ctx, strings.Repeat("x", 300<<10), queue.ID(strconv.Itoa(i))))
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		}
		must.Get(q.Schedule(t.ctx, "", time.Hour, queue.ID("0")))
		admin := storeOf(q)
		var steps []queuestore.Totals
		for totals, err := range admin.RemoveDead(t.ctx, queuestore.DiedBetween(time.Time{}, time.Time{}, []string{"6", "7", "none"}), false) {
			steps = append(steps[:0], must.Get(totals, err))
		}
		for totals, err := range admin.RemoveDead(t.ctx, queuestore.DiedBetween(time.Time{}, time.Unix(1, 0), nil), true) {
			steps = append(steps, must.Get(totals, err))
		}
		for totals, err := range admin.RemoveDead(t.ctx, queuestore.DiedBetween(time.Time{}, time.Time{}, nil), true) {
			steps = append(steps, must.Get(totals, err))
		}
		t.equal(steps, []queuestore.Totals{{Done: 2}, {}, {Done: 3, Kept: 1}, {Done: 5, Kept: 1}})
		t.equal(must.Get(admin.Found(t.ctx, "RunNow", admin.Reschedule("0", ""))), true)
		t.equal(t.counts(q), queue.Stats{Ready: 6, Dead: 1})
	})
}
