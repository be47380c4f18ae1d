package consume

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
)

// Timed is a Companion that has work at times of its own.
type Timed interface {
	// Due returns how long it will have nothing to do.
	Due(ctx context.Context) (time.Duration, error)
}

// Clock is that of a test server.
type Clock interface {
	Now() time.Time
	Advance(d time.Duration)
}

// A queue loops without end once its handler has had this many messages, and some more for each that waited at first.
var endlessAfter = 5000

const attemptsOfWaiting = 10

// Drain runs the plan, and moves the clock from one due time to the next, until nothing is due within span.
func (p *Plan) Drain(ctx context.Context, clock Clock, span time.Duration) error {
	pool, err := p.begin()
	if err != nil {
		return err
	}
	defer p.end()
	allowed := make([]int, len(pool.subs))
	for i, s := range pool.subs {
		stats, err := s.Feed.Queue.Stats(ctx, "Drain")
		if err != nil {
			return err
		}
		s.Wait, allowed[i] = 0, endlessAfter+attemptsOfWaiting*(stats.Ready+stats.Delayed)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	drained := make(chan error, 1)
	go func() {
		defer stop()
		drained <- pool.drain(running, clock, clock.Now().Add(span), allowed)
	}()
	err = pool.Run(running, p.Grace)
	if stop(); err != nil {
		<-drained
		return err
	}
	return <-drained
}

func (p *Pool) drain(ctx context.Context, clock Clock, end time.Time, allowed []int) error {
	for ctx.Err() == nil {
		before, quiet := p.handled()
		for i, n := range before {
			if n > allowed[i] {
				return fmt.Errorf("%s seems to loop without end: its handler has had %d messages", p.subs[i].Feed.Queue.Object.Name, n)
			}
		}
		var next time.Duration
		asked := clock.Now()
		if quiet {
			var err error
			if next, err = p.nextDue(ctx); err != nil {
				return err
			}
		}
		switch after, quiet := p.handled(); {
		case next <= 0 || !quiet || !slices.Equal(before, after):
			time.Sleep(100 * time.Microsecond)
		case asked.Add(next).After(end):
			return nil
		default:
			clock.Advance(asked.Add(next).Sub(clock.Now()))
		}
	}
	return context.Cause(ctx)
}

// handled returns how many messages each subscription has finished, and whether none has any in hand.
func (p *Pool) handled() (counts []int, quiet bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	quiet = p.begun
	for _, s := range p.subs {
		counts = append(counts, s.handled)
		quiet = quiet && s.running+len(s.ready) == 0 && s.Feed.Queue.Object.Client.Quiet()
	}
	return counts, quiet
}

// nextDue asks Redis how long the pool will have nothing to do. It wakes the sources that have something now.
func (p *Pool) nextDue(ctx context.Context) (time.Duration, error) {
	next := queuestore.Never
	for _, s := range p.subs {
		if timed, ok := s.companion.(Timed); ok {
			due, err := timed.Due(ctx)
			if err != nil {
				return 0, err
			}
			next = min(next, due)
		}
		for _, src := range s.sources {
			reply, _, err := (&claimer{queue: src.queue}).send(ctx, 0)
			if err != nil {
				return 0, src.queue.Object.Fail("Drain", err)
			}
			if next = min(next, reply.Again); reply.Again == 0 {
				src.Subscribed()
			}
		}
	}
	return next, nil
}
