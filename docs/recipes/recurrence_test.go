package recipes_test

import (
	"context"
	"fmt"
	"time"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func digestID(user int64) string { return fmt.Sprint("user-", user) }

// subscribe starts a user's digests, or moves the next one.
func subscribe(ctx context.Context, s *store.Store, user int64, first time.Time) error {
	_, err := s.Digests.ScheduleAt(ctx, store.Digest{User: user, Due: first}, first, queue.Replace(digestID(user)))
	return err
}

func unsubscribe(ctx context.Context, s *store.Store, user int64) error {
	_, err := s.Digests.Abort(ctx, digestID(user))
	return err
}

// sendDigests ends each digest and schedules the next in one commit, so a crash cannot break the chain.
func sendDigests(ctx context.Context, s *store.Store, send func(store.Digest) error) error {
	return s.Digests.Consume(ctx, func(ctx context.Context, d *queue.Delivery[store.Digest]) error {
		if err := send(d.Value); err != nil {
			return err
		}
		next := store.Digest{User: d.Value.User, Due: d.Value.Due.AddDate(0, 0, 7)}
		return s.Atomic(ctx, func(tx *runtime.Tx) {
			d.In(tx).Ack()
			s.Digests.In(tx).ScheduleAt(next, next.Due, queue.ID(d.ID))
		})
	})
}

func Example_recurrence() {
	s, server, closeAll := open()
	defer closeAll()
	ctx, start := context.Background(), time.Now().UTC()
	const day = 24 * time.Hour
	sendOne := func() {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		must.Do(sendDigests(ctx, s, func(d store.Digest) error {
			fmt.Println("user", d.User, "on day", int(d.Due.Sub(start)/day))
			stop()
			return nil
		}))
	}

	must.Do(subscribe(ctx, s, 7, start.Add(day)))
	for range 3 {
		server.Advance(7 * day)
		sendOne()
	}
	must.Do(unsubscribe(ctx, s, 7))
	fmt.Println(must.Get(s.Digests.Len(ctx)), "left")
	// Output:
	// user 7 on day 1
	// user 7 on day 8
	// user 7 on day 15
	// 0 left
}
