package faults

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	crowdSize = 256

	// A run stops once it has passed its budget of 8,000 commands or 1 MiB, so it can overshoot by one call.
	mostCommands = 12_000
	mostBytes    = 2<<20 + 256<<10
)

// meter is a hook that sends commands one at a time to a server that nobody else uses, and checks
// what each script run costs it.
type meter struct {
	server *redis.Client

	mu              sync.Mutex
	runs            int
	commands, bytes int // the most of any run
	last            time.Time
}

func (m *meter) send(cmds []redis.Cmder, _ func() error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, cmd := range cmds {
		pipe := m.server.Pipeline()
		before := pipe.Info(ctx, "stats")
		_ = pipe.Process(ctx, cmd)
		after := pipe.Info(ctx, "stats")
		_, _ = pipe.Exec(ctx)
		if err == nil {
			err = cmd.Err()
		}
		if script, ok := cmd.(interface{ Val() any }); ok && redistest.Scripts(redistest.Command{cmd.Name()}) {
			m.runs++
			m.commands = max(m.commands, commandsProcessed(after)-commandsProcessed(before))
			m.bytes = max(m.bytes, bytesIn(cmd.Args())+bytesIn(script.Val()))
		}
	}
	m.last = time.Now()
	return err
}

func commandsProcessed(info *redis.StringCmd) int {
	_, rest, _ := strings.Cut(info.Val(), "total_commands_processed:")
	digits, _, _ := strings.Cut(rest, "\r")
	n, _ := strconv.Atoi(digits)
	return n
}

func bytesIn(value any) (n int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case []byte:
		return len(value)
	case []any:
		for _, item := range value {
			n += bytesIn(item)
		}
	}
	return n
}

// bounded checks the runs since it was last called.
func (m *meter) bounded(t *testing.T) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.commands == 0 || m.commands > mostCommands || m.bytes > mostBytes {
		t.Errorf("of %d script runs, one had %d commands and one %d bytes", m.runs, m.commands, m.bytes)
	}
	m.runs, m.commands, m.bytes = 0, 0, 0
}

// quiet reports whether the calls that have not returned seem to be waiting for something.
func (m *meter) quiet() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runs > 0 && time.Since(m.last) > 2*tick
}

func (m *meter) client(t *testing.T, top redistest.Topology) redis.UniversalClient {
	rdb := redistest.Direct(t, top)
	hookInto(rdb).set(m.send)
	return rdb
}

// lockingBeside takes and frees a lock on each client, over and over, until stop is called.
func lockingBeside(t *testing.T, clients ...*client) (stop func()) {
	var wg sync.WaitGroup
	stopped, end := context.WithCancel(ctx)
	for _, c := range clients {
		short := lock.NewMutex(c.Client, runtime.Name{Object: "Beside"}, lock.Config{Lease: keptLease})
		wg.Go(func() {
			for first := true; first || stopped.Err() == nil; first = false {
				if err := short.Do(ctx, func(context.Context) error { return nil }); err != nil {
					t.Errorf("the lock beside the crowd: %v", err)
				}
				select {
				case <-stopped.Done():
				case <-time.After(5 * tick):
				}
			}
		})
	}
	return func() {
		end()
		wg.Wait()
	}
}

// Most of the crowd is refused or has to wait, as all make the same call. None may fail for another reason.
func TestEveryWriteFromACrowdKeepsScriptsShort(t *testing.T) {
	server := redistest.Start(t)
	m := &meter{server: server.Client(t)}
	b := &bench{t: t, top: server, rdb: m.client(t, server), plain: redistest.Direct(t, server)}
	other := newSite(t, server, keptLease).over(m.client(t, server), nil)
	b.eachWrite(func(t *testing.T, w write, fresh func() *fixture) {
		f := fresh()
		waiting, cancel := context.WithCancel(f.ctx)
		defer cancel()
		f.ctx = waiting
		stop := lockingBeside(t, f.client, other)
		var wg sync.WaitGroup
		for range crowdSize {
			wg.Go(func() {
				defer report(t)
				err := w.call(f).err
				if _, fromRedis := errors.AsType[redis.Error](err); fromRedis || errors.Is(err, runtime.ErrUnavailable) {
					t.Errorf("got %v", err)
				}
			})
		}
		returned := make(chan struct{})
		go func() {
			wg.Wait()
			close(returned)
		}()
		for running := true; running; {
			select {
			case <-returned:
				running = false
			case <-time.After(tick):
				if m.quiet() {
					cancel()
				}
			}
		}
		stop()
		m.bounded(t)
	})
}

func TestCrowdWithLargeValuesKeepsScriptsShort(t *testing.T) {
	defer report(t)
	server := redistest.Start(t)
	m, s := &meter{server: server.Client(t)}, newSite(t, server, longLease)
	c, other := s.over(m.client(t, server), nil), s.over(m.client(t, server), nil)

	value := strings.Repeat("x", 32<<10)
	texts := collection.Config[string]{}
	plain := collection.NewMap[int](c.Client, c.name("Plain"), texts)
	timed := collection.NewMap[int](c.Client, c.name("Timed"), collection.Config[string]{TTL: time.Hour})
	bucket := func(i int) collection.Bucket[string] { return collection.NewBucket(c.Client, numbered(i), texts) }
	list := collection.NewList(c.Client, c.name("Texts"), collection.ListConfig[string]{})
	set := collection.NewSet[string](c.Client, c.name("Members"), collection.SetConfig{})
	jobs := queue.New(c.Client, c.name("Jobs"), queue.Config[string]{Lease: longLease})
	topic := queue.NewTopic(c.Client, c.name("News"), queue.Config[string]{Lease: longLease, Groups: []string{"a", "b", "c", "d"}})
	whole := func(got string, ok bool, err error) error {
		if err == nil && (!ok || got != value) {
			return fmt.Errorf("got %d bytes", len(got))
		}
		return err
	}
	take := func(q queue.Queue[string]) error {
		d := must(q.Take(patient(t)))
		return whole(d.Value, true, d.Ack(ctx))
	}

	for _, step := range []struct {
		name string
		call func(i int) error
	}{
		{"Map.Put", func(i int) error { return errors.Join(plain.Put(ctx, i, value), timed.Put(ctx, i, value)) }},
		{"Map.Get", func(i int) error { return errors.Join(whole(plain.Get(ctx, i)), whole(timed.Get(ctx, i))) }},
		{"Map.GetAll", func(i int) error { return whole(must(timed.GetAll(ctx, i, i/2))[i], true, nil) }},
		{"Map.CompareAndSwap", func(i int) error { return done(plain.CompareAndSwap(ctx, i, value, value)).err }},
		{"Map.GetOrLoad", func(i int) error {
			return done(timed.GetOrLoad(ctx, i+i%2*crowdSize, func(context.Context) (string, error) { return value, nil })).err
		}},
		{"Map.GetAndDelete", func(i int) error { return whole(plain.GetAndDelete(ctx, i)) }},
		{"Bucket.Set", func(i int) error { return bucket(i).Set(ctx, value) }},
		{"Bucket.GetAndDelete", func(i int) error { return whole(bucket(i).GetAndDelete(ctx)) }},
		{"List.Append", func(int) error { return list.Append(ctx, value) }},
		{"List.RemoveAt", func(int) error { return whole(must(list.RemoveAt(ctx, 0)), true, nil) }},
		{"Set.Add", func(i int) error { return done(set.Add(ctx, value+strconv.Itoa(i))).err }},
		{"Queue.Offer", func(int) error { return done(jobs.Offer(ctx, value)).err }},
		{"Queue.Take", func(int) error { return take(jobs) }},
		{"Topic.Publish", func(int) error { return topic.Publish(ctx, value) }},
		{"Topic.Group.Take", func(int) error { return take(topic.Group("a")) }},
		{"Atomic", func(i int) error {
			return c.Atomic(ctx, func(tx *runtime.Tx) {
				plain.In(tx).Put(i, value)
				jobs.In(tx).Offer(value)
			})
		}},
	} {
		run(t, step.name, func(t *testing.T) {
			stop := lockingBeside(t, c, other)
			var wg sync.WaitGroup
			for i := range crowdSize {
				wg.Go(func() {
					defer report(t)
					check(step.call(i))
				})
			}
			wg.Wait()
			stop()
			m.bounded(t)
		})
	}
}
