package queue

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// Goroutines that one reply has woken tend to make their next calls together. If the first to run sent
// its call at once, it would pay for a whole script. So it lets the others run first.

// gather yields while more calls keep coming, until there are as many as expected. It returns their number.
func gather(expected int, count func() int) int {
	n := count()
	for before := 0; before < n && n < expected; before, n = n, count() {
		runtime.Gosched()
	}
	return n
}

// ackBatch holds the calls that settle deliveries of one claim, while they gather.
type ackBatch struct {
	mu    sync.Mutex
	calls []*script.Call
	left  int // deliveries from Take that have sent no such call

	last *lastAcks
}

// lastAcks is the latest batch that a client's takers have sent.
type lastAcks struct{ confirmed atomic.Pointer[chan struct{}] }

// await waits a moment for the batch. Those who sent it are likely to take again, and can then share
// the next claim, where otherwise two groups would each pay for their own for ever.
func (l *lastAcks) await() {
	confirmed := l.confirmed.Swap(nil)
	if confirmed == nil {
		return
	}
	select {
	case <-*confirmed:
		return
	default:
	}
	select {
	case <-*confirmed:
	case <-time.After(ackDelay):
	}
}

// sendSettling is core.Object.SendDetached, together with the like calls of the claim's other takers.
func (c *claim) sendSettling(ctx context.Context, call *script.Call) (string, error) {
	o, b := &c.engine.obj, c.acks
	if b == nil {
		return o.SendDetached(ctx, call)
	}
	var (
		reply string
		err   error
		done  = make(chan struct{})
	)
	call.WithValues(ctx).Then(func(r string, e error) {
		reply, err = r, e
		close(done)
	})
	if first, expected := b.add(call); first {
		gather(expected, b.len)
		confirmed := make(chan struct{})
		defer close(confirmed)
		b.last.confirmed.Store(&confirmed)
		o.Client.Sender().Start(b.take()...)
	}
	if late := core.WaitBriefly(ctx, done); late != nil {
		return "", late
	}
	return reply, err
}

func (b *ackBatch) add(call *script.Call) (first bool, expected int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls = append(b.calls, call)
	return len(b.calls) == 1, b.left
}

func (b *ackBatch) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.calls)
}

func (b *ackBatch) take() (calls []*script.Call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls, b.calls, b.left = b.calls, nil, b.left-len(b.calls)
	return calls
}
