package watchdog

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const term = 30 * time.Second

// holder answers each renewal as its test says.
type holder struct {
	Lease
	answer   func(done func(error))
	renewals atomic.Int32
	drops    atomic.Int32
}

func (k *holder) Renew(_ *Batch, _ time.Duration, done func(error)) {
	k.renewals.Add(1)
	k.answer(done)
}
func (k *holder) Loss(reason error) error { return reason }
func (k *holder) Drop(*Batch, error)      { k.drops.Add(1) }

func start(d *Renewer, answer func(done func(error))) *holder {
	k := &holder{answer: answer}
	d.Start(context.Background(), &k.Lease, k, Terms{Sent: time.Now(), Granted: term, Renewal: term})
	return k
}

func TestLeaseIsRenewedEveryThirdUntilStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(New(), func(done func(error)) { done(nil) })
		time.Sleep(10*term + time.Second)
		if n := k.renewals.Load(); !k.Stop() || n != 30 {
			t.Fatalf("%d renewals, lost with %v", n, k.Lost())
		}
		time.Sleep(term)
		if k.renewals.Load() != 30 || k.drops.Load() != 0 || k.Lost() != nil {
			t.Fatal("a stopped lease was renewed or lost")
		}
	})
}

func TestLossIsCountedFromWhenTheLastConfirmedRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answered atomic.Bool
		began := time.Now()
		k := start(New(), func(done func(error)) {
			if !answered.Swap(true) {
				time.AfterFunc(term/2, func() { done(nil) })
			}
		})
		<-k.Context().Done()
		synctest.Wait()
		if after, expiry := time.Since(began), term/3+term; after >= expiry || after < expiry-time.Second {
			t.Fatalf("lost after %v, and Redis lets go after %v", after, expiry)
		}
		if k.Stop() || k.drops.Load() != 1 || !errors.Is(context.Cause(k.Context()), errRanOut) {
			t.Fatalf("%d drops, cause %v", k.drops.Load(), context.Cause(k.Context()))
		}
	})
}

func TestFailedRenewalsAreRetriedAndRefusalsAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := New(), time.Now()
		flaky := start(d, func(done func(error)) {
			if time.Since(began) < term-time.Second {
				done(errors.New("down"))
			} else {
				done(nil)
			}
		})
		refused := start(d, func(done func(error)) { done(ErrGone) })
		time.Sleep(2 * term)
		if !flaky.Stop() || !errors.Is(refused.Lost(), ErrGone) || refused.renewals.Load() != 1 {
			t.Fatalf("lost with %v and %v", flaky.Lost(), refused.Lost())
		}
	})
}

func TestContextsEndWithoutTheTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New()
		k := start(d, func(func(error)) {})
		joined := Bind(context.Background(), &k.Lease)
		d.timer.Stop() // as in a process that has just been thawed
		time.Sleep(term)
		if joined.Err() == nil || !errors.Is(context.Cause(joined), errRanOut) {
			t.Fatalf("the context says %v", context.Cause(joined))
		}
	})
}

// slowHolder is told of its loss until released is closed, as one with a slow observer is.
type slowHolder struct {
	holder
	released chan struct{}
}

func (k *slowHolder) Drop(b *Batch, cause error) {
	k.holder.Drop(b, cause)
	b.After(func() { <-k.released })
}

func TestASlowDropDelaysNoContextWhenNestedLeasesRunOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, released := New(), make(chan struct{})
		defer close(released)
		var (
			holders []*slowHolder
			ends    []<-chan struct{}
		)
		for i := range 8 {
			k, terms := &slowHolder{released: released}, Terms{Sent: time.Now(), Granted: term}
			if i%2 == 1 {
				terms.Within = []*Lease{&holders[i-1].Lease}
			}
			d.Start(context.Background(), &k.Lease, k, terms)
			holders, ends = append(holders, k), append(ends, k.Context().Done())
		}
		time.Sleep(term)
		for i, end := range ends {
			select {
			case <-end:
			default:
				t.Errorf("context %d outlives its lease", i)
			}
			if n := holders[i].drops.Load(); n != 1 {
				t.Errorf("lease %d was dropped %d times", i, n)
			}
		}
	})
}

func TestAContextThatIsFirstAskedAfterItsLeaseEndedKnowsWhy(t *testing.T) {
	type name struct{}
	questions := map[string]func(context.Context) error{
		"Err":   func(ctx context.Context) error { _ = ctx.Err(); return context.Cause(ctx) },
		"Done":  func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) },
		"Cause": context.Cause,
		"a child": func(ctx context.Context) error {
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			return context.Cause(child)
		},
	}
	synctest.Test(t, func(t *testing.T) {
		values, cancel := context.WithCancel(context.WithValue(t.Context(), name{}, "Ada"))
		cancel()
		for question, ask := range questions {
			k := &holder{}
			New().Start(values, &k.Lease, k, Terms{Sent: time.Now(), Granted: term})
			if err := k.Context().Err(); err != nil {
				t.Fatalf("the lease ended with the context of its values: %v", err)
			}
			k.Lose(ErrGone)
			if cause := ask(k.Context()); !errors.Is(cause, ErrGone) || k.Context().Value(name{}) != "Ada" {
				t.Errorf("%s: cause %v, value %v", question, cause, k.Context().Value(name{}))
			}
		}
	})
}

func TestCloseEndsPresentAndLaterLeases(t *testing.T) {
	d, closed := New(), errors.New("closed")
	before := start(d, func(func(error)) {})
	d.Close(closed)
	for _, k := range []*holder{before, start(d, func(func(error)) {})} {
		if !errors.Is(k.Lost(), closed) || k.drops.Load() != 1 {
			t.Fatalf("lost with %v after %d drops", k.Lost(), k.drops.Load())
		}
	}
}

func TestCloseDropsALeaseOnlyOnceItsUserHasLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const brief = 300 * time.Millisecond
		d, closed := New(), errors.New("closed")
		enter := func(user User) *holder {
			k := &holder{answer: func(done func(error)) { done(nil) }}
			d.Start(context.Background(), &k.Lease, k, Terms{Sent: time.Now(), Granted: brief, Renewal: brief})
			k.Enter(user)
			return k
		}
		slow, stuck, idle := enter(Function), enter(Function), enter(Caller)
		go func() {
			<-slow.Context().Done()
			time.Sleep(time.Second)
			if slow.drops.Load() != 0 || slow.ranOut() {
				t.Error("the lease was given up while its function ran")
			}
			if slow.Stop() || slow.drops.Load() != 1 {
				t.Errorf("%d drops after the function returned", slow.drops.Load())
			}
		}()
		if left := d.Close(closed); left != 2 || stuck.drops.Load()+idle.drops.Load() != 0 {
			t.Fatalf("%d leases were left, and %d and %d dropped", left, stuck.drops.Load(), idle.drops.Load())
		}
		renewals := stuck.renewals.Load()
		time.Sleep(term)
		if stuck.renewals.Load() != renewals || !errors.Is(idle.Lost(), closed) || slow.Enter(Function) {
			t.Fatal("a lease outlives Close")
		}
	})
}

func TestARefusedRenewalWaitsForTheOutcomeOfACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(New(), func(done func(error)) { done(ErrGone) })
		k.Committing(+1)
		time.Sleep(term / 2)
		if k.renewals.Load() == 0 || !k.Live() {
			t.Fatalf("lost with %v during the commit", k.Lost())
		}
		k.Committing(-1)
		time.Sleep(time.Second)
		if !errors.Is(k.Lost(), ErrGone) {
			t.Fatalf("lost with %v after the commit", k.Lost())
		}
	})
}
