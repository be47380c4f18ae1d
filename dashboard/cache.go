package dashboard

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// refresh is how often a page asks for itself again.
const refresh = 2 * time.Second

// abandoned is how long a read goes on after the last request for it.
const abandoned = 15 * time.Second

// A policy says how the results of one kind of read are shared.
type policy struct {
	entries int           // how many are kept
	fresh   time.Duration // for how long one is served before it is read again
	rest    int           // or that many times as long as the read took, if that is longer
	wait    time.Duration // for how long after its start a request waits for a read
}

var (
	pagePolicy    = policy{entries: 64, fresh: refresh, rest: 3, wait: 4 * time.Second}
	searchPolicy  = policy{entries: 16, fresh: refresh, rest: 10, wait: 700 * time.Millisecond}
	checkupPolicy = policy{entries: 1, fresh: 2 * refresh, rest: 20, wait: time.Second}
	warningPolicy = policy{entries: 1, fresh: 5 * refresh, rest: 20, wait: 500 * time.Millisecond}
)

// A cache lets any number of viewers share one read. Reads run in the background, so that neither a
// slow Redis nor a viewer who leaves affects the others.
type cache[T any] struct {
	policy
	ctx context.Context

	mu   sync.Mutex
	kept map[string]*entry[T]
}

// A result is what a cache knows.
type result[T any] struct {
	value T         // of the last read that worked
	at    time.Time // when that ended; zero if none has
	err   error     // of the last read
	late  bool      // a read is taking longer than a request waits
}

type entry[T any] struct {
	result[T]
	asked, expires time.Time
	running        *run
}

type run struct {
	started time.Time
	done    chan struct{}
	cancel  context.CancelFunc
	idle    *time.Timer // cancels it
}

// A read gives a value. If it is the first, it can show a value that is still being filled in.
type read[T any] func(ctx context.Context, show func(T)) (T, error)

func newCache[T any](ctx context.Context, p policy) *cache[T] {
	return &cache[T]{policy: p, ctx: ctx, kept: map[string]*entry[T]{}}
}

// get returns the result for a key, and starts to read it unless that is fresh or under way.
func (c *cache[T]) get(ctx context.Context, key string, read read[T]) result[T] {
	e, r := c.ask(key, read)
	if r != nil {
		timer := time.NewTimer(time.Until(r.started.Add(c.wait)))
		defer timer.Stop()
		select {
		case <-r.done:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known := e.result
	known.late = r != nil && e.running == r
	return known
}

func (c *cache[T]) ask(key string, read read[T]) (*entry[T], *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.kept[key]
	if e == nil {
		c.makeRoom()
		e = new(entry[T])
		c.kept[key] = e
	}
	switch e.asked = time.Now(); {
	case e.running != nil:
		e.running.idle.Reset(abandoned)
	case e.asked.After(e.expires):
		ctx, cancel := context.WithCancel(c.ctx)
		e.running = &run{e.asked, make(chan struct{}), cancel, time.AfterFunc(abandoned, cancel)}
		go c.fill(ctx, e, e.running, read)
	}
	return e, e.running
}

func (c *cache[T]) fill(ctx context.Context, e *entry[T], r *run, read read[T]) {
	defer close(r.done)
	defer r.cancel()
	defer r.idle.Stop()
	value, err := recovering(func() (T, error) {
		return read(ctx, func(partial T) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if e.at.IsZero() {
				e.value = partial
			}
		})
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	switch e.running = nil; {
	case err == nil:
		e.result, e.expires = result[T]{value: value, at: now}, now.Add(max(c.fresh, time.Duration(c.rest)*now.Sub(r.started)))
	case ctx.Err() == nil:
		e.err, e.expires = err, now.Add(refresh)
	}
}

// makeRoom drops the entry that was asked for longest ago, if the cache is full. The caller holds mu.
func (c *cache[T]) makeRoom() {
	if len(c.kept) < c.entries {
		return
	}
	var oldest string
	var found *entry[T]
	for key, e := range c.kept {
		if found == nil || e.asked.Before(found.asked) {
			oldest, found = key, e
		}
	}
	if delete(c.kept, oldest); found.running != nil {
		found.running.cancel()
	}
}

// forget makes the next request for any key start a read of its own.
func (c *cache[T]) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.kept)
}

// recovering turns a panic into an error. The HTTP server would do so on a request's own goroutine,
// and the application that mounts a dashboard must not end with it.
func recovering[T any](f func() (T, error)) (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the dashboard failed: %v", p)
		}
	}()
	return f()
}
