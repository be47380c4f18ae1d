package lock

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

const (
	// gatherFor is the longest that a request for a place stays in its client.
	gatherFor = time.Millisecond

	// Requests stay only while the client has more than this many waiters in Redis for each of them.
	waitersPerRequest = 2
)

// line is one client's share of the queue of one lock. It is guarded by inbox.mu.
//
// A newcomer cannot enter before the waiters that its client has in Redis already. While those are many,
// newcomers gather for a moment and take their places in one step, which leaves Redis to the lock's holder.
type line struct {
	waiters  map[*ticket]struct{} // that have a place
	gathered *gathering
}

// gathering is the requests for places that will leave together.
type gathering struct {
	calls []*script.Call
	timer *time.Timer
	sent  chan struct{}
}

// joinLine notes that a ticket has a place, and returns what it sleeps on.
func (in *inbox) joinLine(t *ticket) notify.Signal {
	in.mu.Lock()
	defer in.mu.Unlock()
	l := in.lines[t.hold.obj.Key]
	if l == nil {
		l = &line{waiters: map[*ticket]struct{}{}}
		in.lines[t.hold.obj.Key] = l
	}
	l.waiters[t], t.line = struct{}{}, l
	return t.signal()
}

// leaveLine undoes joinLine, if there was one. It returns the requests to send now. The caller holds mu.
func (in *inbox) leaveLine(t *ticket) *gathering {
	l := t.line
	if l == nil {
		return nil
	}
	t.line = nil
	if delete(l.waiters, t); len(l.waiters) == 0 {
		delete(in.lines, t.hold.obj.Key)
	}
	return l.due()
}

// due takes the gathered requests out of the line if they may stay no longer.
func (l *line) due() (g *gathering) {
	if l.gathered != nil && len(l.waiters) <= waitersPerRequest*len(l.gathered.calls) {
		g, l.gathered = l.gathered, nil
	}
	return g
}

// request sends the call that asks for a lock, and returns its reply. If the ticket may wait and its client's
// line is long, it only asks for a place, together with others.
func (in *inbox) request(ctx context.Context, t *ticket, acquire *script.Call) (string, error) {
	in.mu.Lock()
	l := in.lines[t.hold.obj.Key]
	if l == nil || !t.mayWait || len(l.waiters) <= waitersPerRequest || ctx.Err() != nil {
		in.mu.Unlock()
		return t.hold.obj.Send(ctx, acquire)
	}
	g := l.gathered
	if g == nil {
		g = &gathering{sent: make(chan struct{})}
		g.timer, l.gathered = time.AfterFunc(in.gatherFor, func() { in.hurry(l, g) }), g
	}
	call := script.Joinable(script.Step{Op: queueOp, Keys: t.keys, Args: acquire.Step().Args[1:]}, 2)
	g.calls = append(g.calls, call.Undo(t.undo).WithValues(ctx))
	due := l.due()
	in.mu.Unlock()

	in.send(due)
	select {
	case <-g.sent:
	case <-ctx.Done():
		in.hurry(l, g)
		<-g.sent
	}
	return call.Wait(ctx)
}

// hurry sends gathered requests, unless another goroutine does.
func (in *inbox) hurry(l *line, g *gathering) {
	in.mu.Lock()
	if l.gathered == g {
		l.gathered = nil
	} else {
		g = nil
	}
	in.mu.Unlock()
	in.send(g)
}

// send starts the requests that were taken out of a line, if any.
func (in *inbox) send(g *gathering) {
	if g != nil {
		g.timer.Stop()
		in.client.Sender().Start(g.calls...)
		close(g.sent)
	}
}
