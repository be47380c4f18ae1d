package dashboard

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

func (r *rig) expectStats(q queue.Queue[string], want queue.Stats) {
	r.t.Helper()
	got := must(q.Stats(r.t.Context()))
	if got.Age = 0; got != want {
		r.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestChangesToMessages(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb, Config{AllowChanges: true}), t.Context()
		r.fill()
		mail := r.queue("Mail")
		r.post("object=Mail", do("pause"), "Messages are still accepted")
		r.post("object=Mail", do("run", "mail-1"), `"mail-1" is due now.`)
		r.expectStats(mail, queue.Stats{Ready: 1, Paused: true})
		r.post("object=Mail", do("resume"), "Resumed Mail.")

		d := must(mail.Take(ctx))
		yes := r.ask("object=Mail", do("abort", "mail-1"), `Abort "mail-1"?`)
		r.expectStats(mail, queue.Stats{Leased: 1})
		r.post("object=Mail", yes, `Aborted "mail-1".`)
		if err := d.Ack(ctx); !errors.Is(err, queue.ErrAborted) {
			t.Errorf("the ack gave %v", err)
		}
		r.post("object=Mail", yes, "that is waiting or running")

		r.post("object=Bills", r.ask("object=Bills", do("abort-batch", "may"), "Abort the batch"), "Aborted the batch")
		if status := must(r.bills().Batch("may").Status(ctx)); !status.Sealed || status.Aborted == 0 {
			t.Errorf("the batch is %+v", status)
		}

		r.post("object=Paid&group=email", do("pause"), "Paused Paid, group email.")
		r.expectStats(queue.NewTopic(r.client, named("Paid"), queue.Config[string]{}).Group("ledger"), queue.Stats{Ready: 1})
		r.post("object=Sweep", do("trigger"), "Offered the tick")
		r.expectStats(r.queue("Sweep"), queue.Stats{Ready: 2})
	})
}

func TestAYesCoversOnlyWhatWasAskedAbout(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, redistest.Start(t).Client(t), Config{AllowChanges: true}), t.Context()
	const dead = "object=Mail&state=dead"
	mail := r.queue("Mail")
	killLater := func(id string) {
		time.Sleep(2 * time.Millisecond) // the time of a death is in milliseconds
		r.kill(mail, id, "no")
	}
	killLater("a\r\nb")
	killLater("a\r\nb")
	killLater("c")
	one := formIn(r.see(dead), `<ul class="messages">`)
	one.Set("do", "purge")
	r.post(dead, r.ask(dead, one, "Delete the dead letter"), `Deleted the dead letter "a\r\nb".`)

	yes := r.ask(dead, do("purge"), "Delete 2 dead letters for good?")
	r.expectStats(mail, queue.Stats{Dead: 2})
	killLater("d")
	r.post(dead, yes, "Deleted 2 dead letters.")

	yes = r.ask(dead, do("requeue"), "Deliver 1 dead letter again?")
	killLater("e")
	r.post(dead, yes, "Requeued 1 dead letter.")
	r.expectStats(mail, queue.Stats{Ready: 1, Dead: 1})

	const order = "object=Orders&p.id=7"
	first := must(r.order().Lock(ctx))
	yes = r.ask(order, do("unlock"), "Force Orders id=7 open?")
	must(0, first.Unlock(ctx))
	second := must(r.order().Lock(ctx))
	r.post(order, yes, "has a new holder by now")
	r.post(order, r.ask(order, do("unlock"), "open?"), "Unlocked Orders id=7.")
	if <-second.Context().Done(); !errors.Is(context.Cause(second.Context()), lock.ErrLost) {
		t.Errorf("the holder was told: %v", context.Cause(second.Context()))
	}
}

func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t), Config{AllowChanges: true})
	trigger := formIn(r.see("object=Sweep"), `<form class="actions"`)
	trigger.Set("do", "trigger")
	const order = "object=Orders&p.id=7"
	must(r.order().Lock(t.Context()))
	unlock := formIn(r.see(order), `<form class="actions"`)
	unlock.Set("do", "unlock")
	yes := r.ask(order, unlock, "open?")
	for range 2 {
		r.post("object=Sweep", trigger, "Offered the tick")
		r.post(order, yes, "Unlocked Orders id=7.")
	}
	r.expectStats(r.queue("Sweep"), queue.Stats{Ready: 1})
}
