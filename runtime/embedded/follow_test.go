package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

func ExampleServer_Advance_delayedQueue() {
	server, err := embedded.Start() // in a test: embedded.ForTest(t)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client, _ := runtime.New(server.Client())
	defer func() { _ = client.Close() }()

	ctx := context.Background()
	unpaid := queue.NewDelayed(client, runtime.Name{Object: "Unpaid"}, queue.Config[int64]{})
	_, _ = unpaid.Schedule(ctx, 7, 15*time.Minute)

	server.Advance(14 * time.Minute)
	_, due, _ := unpaid.Poll(ctx)
	fmt.Println("due after 14 minutes:", due)

	server.Advance(time.Minute)
	d, _ := unpaid.Take(ctx)
	fmt.Println("order", d.Value, "has timed out")
	// Output:
	// due after 14 minutes: false
	// order 7 has timed out
}

func follower(t *testing.T) (*embedded.Server, *runtime.Client) {
	server := embedded.ForTest(t)
	client, err := runtime.New(server.Client())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return server, client
}

func granted[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAdvanceKeepsRenewedLeasesAndAgesFixedOnes(t *testing.T) {
	ctx := t.Context()
	server, client := follower(t)
	renewed := lock.NewMutex(client, runtime.Name{Object: "A"}, lock.Config{})
	fixed := lock.NewMutex(client, runtime.Name{Object: "B"}, lock.Config{})
	q := queue.New(client, runtime.Name{Object: "Q"}, queue.Config[int]{})
	granted(q.Offer(ctx, 1))
	a, b, d := granted(renewed.Lock(ctx)), granted(fixed.Lock(ctx, lock.Fixed(time.Minute))), granted(q.Take(ctx))

	server.Advance(time.Hour)
	if _, again, err := q.Poll(ctx); again || err != nil {
		t.Errorf("the held message came again: %v", err)
	}
	if err := errors.Join(a.Unlock(ctx), d.Ack(ctx)); err != nil {
		t.Error(err)
	}
	if cause := context.Cause(b.Context()); !errors.Is(cause, lock.ErrLost) {
		t.Errorf("the fixed hold ended with %v", cause)
	}
	granted(fixed.TryLock(ctx))
}

func TestWaiterOutlastsAdvance(t *testing.T) {
	ctx := t.Context()
	server, client := follower(t)
	m := lock.NewMutex(client, runtime.Name{Object: "A"}, lock.Config{})
	first, served := granted(m.Lock(ctx)), make(chan error)
	go func() { served <- m.Do(ctx, func(context.Context) error { return nil }, lock.Wait(30*time.Second)) }()
	for range 2 {
		for granted(m.Info(ctx)).Waiters == 0 {
			select {
			case err := <-served:
				t.Fatalf("the waiter has no place, and ended with %v", err)
			default:
			}
		}
		server.Advance(time.Hour)
	}
	if err := errors.Join(first.Unlock(ctx), <-served); err != nil {
		t.Fatal(err)
	}
}

func TestLoseLeasesTellsTheHolder(t *testing.T) {
	server, client := follower(t)
	m := lock.NewMutex(client, runtime.Name{Object: "A"}, lock.Config{})
	err := m.Do(t.Context(), func(ctx context.Context) error {
		server.LoseLeases()
		if ctx.Err() == nil {
			t.Error("the holder's context is alive")
		}
		return nil
	})
	if !errors.Is(err, lock.ErrLost) {
		t.Fatalf("Do returned %v", err)
	}
	granted(m.Lock(t.Context()))
}

func TestRemovingDuringAScanSkipsNothing(t *testing.T) {
	ctx := t.Context()
	_, client := follower(t)
	set := collection.NewSet[int](client, runtime.Name{Object: "S"}, collection.SetConfig{})
	granted(set.AddAll(ctx, rand.Perm(600)...))
	for member, err := range set.All(ctx) {
		granted(set.Remove(ctx, granted(member, err)))
	}
	if left := granted(set.Len(ctx)); left != 0 {
		t.Fatalf("%d members were skipped", left)
	}
}
