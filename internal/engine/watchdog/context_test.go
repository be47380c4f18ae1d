package watchdog

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"
)

func startIn(t *testing.T, values context.Context, terms Terms) *holder {
	d, k := New(), &holder{}
	t.Cleanup(func() { d.Close(context.Canceled) })
	terms.Sent, terms.Granted = time.Now(), time.Hour
	d.Start(values, &k.Lease, k, terms)
	return k
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestWhatEndsAContext(t *testing.T) {
	lose, stop := func(k *holder) { k.Lose(ErrGone) }, func(k *holder) { k.Stop() }
	for name, c := range map[string]struct {
		outer, inner   func(*holder)
		own, untilLost error
	}{
		"nothing":                     {},
		"the lease is stopped":        {inner: stop, own: context.Canceled},
		"the lease is lost":           {inner: lose, own: ErrGone, untilLost: ErrGone},
		"an enclosing one is stopped": {outer: stop},
		"an enclosing one is lost":    {outer: lose, own: ErrGone, untilLost: ErrGone},
	} {
		t.Run(name, func(t *testing.T) {
			outer := startIn(t, t.Context(), Terms{})
			values := context.WithoutCancel(Bind(t.Context(), &outer.Lease))
			inner := startIn(t, values, Terms{Enclosing: Enclosing(values)})
			waitedOn, neverAsked := inner.UntilLost(), inner.UntilLost()
			ownDone, done := inner.Context().Done(), waitedOn.Done()
			if c.outer != nil {
				c.outer(outer)
			}
			if c.inner != nil {
				c.inner(inner)
			}
			if isClosed(ownDone) != (c.own != nil) || !errors.Is(context.Cause(inner.Context()), c.own) {
				t.Errorf("the lease's context says %v", context.Cause(inner.Context()))
			}
			if isClosed(done) != (c.untilLost != nil) || !errors.Is(context.Cause(neverAsked), c.untilLost) {
				t.Errorf("UntilLost says %v and %v", context.Cause(waitedOn), context.Cause(neverAsked))
			}
		})
	}
}

func TestEndedContextsAreForgotten(t *testing.T) {
	outer := startIn(t, t.Context(), Terms{})
	var wg sync.WaitGroup
	for range 200 {
		inner := startIn(t, t.Context(), Terms{Enclosing: Enclosing(outer.Context())})
		ctx := inner.UntilLost()
		wg.Go(func() { <-ctx.Done() })
		wg.Go(func() { <-inner.Context().Done() })
		wg.Go(func() { ctx.Cancel(nil) })
		wg.Go(func() { inner.Stop() })
	}
	wg.Wait()
	if len(outer.watchers) > 0 {
		t.Fatalf("the outer lease still has %d watchers", len(outer.watchers))
	}
}

func TestOnlyALiveLockIsHeld(t *testing.T) {
	lock := startIn(t, t.Context(), Terms{IsLock: true})
	inside, outside := startIn(t, lock.Context(), Terms{}), startIn(t, t.Context(), Terms{})
	if !HoldsLock(context.WithoutCancel(inside.Context())) || HoldsLock(outside.Context()) || HoldsLock(t.Context()) {
		t.Fatal("only the context that comes from the lock holds it")
	}
	if lock.Stop(); HoldsLock(inside.Context()) {
		t.Fatal("the lock is held after its end")
	}
}
