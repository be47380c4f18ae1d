package collection

import (
	"context"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// maxBlocks bounds a client's memory, however many counters it uses. Forgetting a block only leaves
// a gap in the ids.
const maxBlocks = 1024

// blocks holds the ids that one client has reserved, by the key of their counter.
type blocks struct {
	mu    sync.Mutex
	byKey map[string]*block
}

// block is the ids up to last, of which some are left.
type block struct {
	turn       chan struct{} // a lock whose wait can be cancelled
	last, left int64
}

func blocksOf(c *core.Client) *blocks {
	return core.Attach(c, func() *blocks { return &blocks{byKey: map[string]*block{}} })
}

func (bs *blocks) find(key string) *block {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.byKey[key]
	if b != nil {
		return b
	}
	for other := range bs.byKey {
		if len(bs.byKey) < maxBlocks {
			break
		}
		delete(bs.byKey, other)
	}
	b = &block{turn: make(chan struct{}, 1)}
	bs.byKey[key] = b
	return b
}

func (bs *blocks) drop(key string) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	delete(bs.byKey, key)
}

func (b *block) next(ctx context.Context, c Counter) (int64, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return 0, script.Cancelled(ctx)
	}
	if b.left == 0 {
		last, err := c.add(ctx, counterNextOp, c.block, nil)
		if err != nil {
			return 0, err
		}
		b.last, b.left = last, c.block
	}
	b.left--
	return b.last - b.left, nil
}
