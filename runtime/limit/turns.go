package limit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

const (
	// horizon is how long before its turn a waiter is charged.
	horizon = 500 * time.Millisecond

	// A request lists the first waiters of a line, fewer while it stands still, and some newcomers.
	mostListed, fewListed = 256, 16

	// maxPatience keeps times within the range that Lua's numbers hold exactly.
	maxPatience = 100 * 365 * 24 * time.Hour
)

var (
	waitOp  = script.Load(scripts, "limit_wait", script.Writes)
	clockOp = script.Load(scripts, "limit_clock", script.ReadOnly)
)

// progress is what a line's last request has shown.
type progress struct {
	noted bool          // Redis may have a note of the line
	still bool          // nobody got a turn
	turn  time.Duration // of the first waiter, on Redis's clock
	since time.Duration // that turn, if a test server's clock has jumped past it
	again time.Time     // when to ask
}

// serve asks for turns until the line is empty and Redis knows that.
func (ln *line) serve() {
	client := ln.obj.Client
	defer client.Exit()
	var p progress
	for jumped := client.Jumped(); ; {
		select {
		case <-jumped:
			jumped, p.since = client.Jumped(), p.turn
		default:
		}
		if !ln.ask(&p) {
			return
		}
		if pause := time.Until(p.again); pause > 0 {
			p.since = 0
			select {
			case <-ln.changed:
			case <-jumped:
			case <-time.After(pause):
			}
		}
	}
}

// ask makes one request and acts on its reply. It reports false, and drops the line, if there is no need.
func (ln *line) ask(p *progress) bool {
	ln.mu.Lock()
	if ln.backlog == 0 && !p.noted {
		delete(ln.byKey, ln.obj.Key)
		ln.mu.Unlock()
		return false
	}
	select {
	case <-ln.changed: // this request covers it
	default:
	}
	sent, backlog := time.Now(), ln.backlog
	listed, text := ln.list(sent, p.still && p.since == 0)
	call := script.Run(ln.step(waitOp, ln.obj.Client.ID(), backlog, horizon.Microseconds(), ln.clock.lead().Microseconds(), p.since.Microseconds(), text))
	if backlog == 0 {
		call.NoRetry() // the note expires in any case
	} else {
		call.WithValues(listed[0].ctx)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ln.call, ln.cancel = call, cancel
	ln.mu.Unlock()

	ln.obj.Client.Sender().Start(call)
	reply, err := call.Wait(ctx)
	fields := strings.Fields(reply)
	if err == nil && ln.clock.observe(sent, time.Now(), micros(fields[0])) {
		ln.readClock(ctx)
	}

	ln.mu.Lock()
	defer ln.mu.Unlock()
	ln.call = nil
	if err != nil {
		// After any other failure, a request to take the note back would fail too.
		*p = progress{noted: ctx.Err() != nil && (p.noted || errors.Is(err, script.ErrOutcomeUnknown))}
		if ctx.Err() == nil {
			ln.fail(sent, err)
		}
		return true
	}
	ln.apply(p, fields, listed, backlog)
	return true
}

// list returns the waiters to tell Redis of, also as lua/limit_wait.lua reads them. The caller holds mu.
func (ln *line) list(now time.Time, few bool) (listed []*waiter, text []byte) {
	add := func(w *waiter, skipped int) {
		patience, isNew := maxPatience, 0
		if deadline, ok := w.ctx.Deadline(); ok {
			if patience = min(max(deadline.Sub(now), 0), patience); !w.seen {
				isNew = 1
			}
		}
		listed = append(listed, w)
		text = fmt.Appendf(text, "%d %d %d %d %d %s;", w.cost, skipped, now.Sub(w.arrival).Microseconds(), patience.Microseconds(), isNew, w.limits)
	}
	most, skipped := mostListed, ln.backlog
	if few {
		most = fewListed
	}
	rest := ln.waiters.Front()
	for ; rest != nil && len(listed) < most; rest = rest.Next() {
		add(at(rest), 0)
		skipped -= at(rest).cost
	}
	if rest == nil {
		return listed, text
	}
	newcomer := rest.Prev()
	for e := ln.waiters.Back(); e != rest.Prev() && !at(e).seen; e = e.Prev() {
		newcomer, skipped = e, skipped-at(e).cost
	}
	if newcomer != rest.Prev() {
		for ; newcomer != nil && len(listed) < most+mostListed; newcomer, skipped = newcomer.Next(), 0 {
			add(at(newcomer), skipped)
		}
	}
	return listed, text
}

// apply acts on a reply. The caller holds mu.
func (ln *line) apply(p *progress, fields []string, listed []*waiter, backlog int) {
	zero, doubt := ln.clock.zero()
	now := micros(fields[0])
	p.still, p.turn, p.again = true, micros(fields[1]), zero.Add(now+micros(fields[2]))
	if p.since > 0 {
		p.since = p.turn
	}
	for i, w := range listed {
		w.seen = true
		turn := micros(fields[3+i])
		if turn == 0 {
			continue
		}
		if backlog -= w.cost; turn < 0 {
			ln.dismiss(w, verdict{tooFar: -turn})
			continue
		}
		p.still = false
		ln.dismiss(w, verdict{turn: zero.Add(max(turn, now)), doubt: doubt}) // only a jump puts a turn before now
	}
	if p.noted = backlog > 0; ln.backlog == 0 || !at(ln.waiters.Back()).seen {
		p.again = time.Time{}
	}
}

// readClock narrows down Redis's clock. If that fails, the first reading has to do.
func (ln *line) readClock(ctx context.Context) {
	sent := time.Now()
	if now, err := ln.obj.Send(ctx, script.Run(ln.step(clockOp)).NoRetry()); err == nil {
		ln.clock.observe(sent, time.Now(), micros(now))
	}
}

func (ln *line) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{ln.obj.Key}, Args: args}
}
