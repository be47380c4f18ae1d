package consume

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// Callers of Take that one reply has woken tend to make their next calls together. If the first to run sent
// its call at once, it would pay for a whole script. So it lets the others run first.

// gather yields for as long as count keeps growing.
func gather(count func() int) {
	for before, n := 0, count(); before < n; before, n = n, count() {
		runtime.Gosched()
	}
}

// gathering holds the calls that settle the messages of one claim.
type gathering struct {
	mu    sync.Mutex
	calls []*script.Call
	last  *lastAcks
}

// lastAcks is the latest of a client's gatherings to have been sent.
type lastAcks struct{ confirmed atomic.Pointer[chan struct{}] }

// await waits a moment for it. Those who sent it are likely to take again, and can then share the next
// claim, where otherwise two groups would each pay for their own for ever.
func (l *lastAcks) await() {
	if confirmed := l.confirmed.Swap(nil); confirmed != nil {
		select {
		case <-*confirmed:
		case <-time.After(ackDelay):
		}
	}
}

// send is core.Object.SendDetached, together with the like calls that are about to be made.
func (g *gathering) send(ctx context.Context, o *core.Object, call *script.Call) (string, error) {
	if g == nil {
		return o.SendDetached(ctx, call)
	}
	out := core.Detach(ctx, call)
	if g.add(call) == 1 {
		gather(func() int { return g.add() })
		g.mu.Lock()
		calls := g.calls
		g.calls = nil
		g.mu.Unlock()
		confirmed := make(chan struct{})
		defer close(confirmed)
		g.last.confirmed.Store(&confirmed)
		o.Client.Sender().Start(calls...)
	}
	return out.Wait(ctx)
}

func (g *gathering) add(calls ...*script.Call) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, calls...)
	return len(g.calls)
}
