package notify

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	tick = time.Second

	// After this many ticks without a word from Redis the hub pings, and after that many it gives
	// the connection up. go-redis's own health check notices only a failed write.
	pingAfter = 3
	deadAfter = 6

	firstPause = 20 * time.Millisecond
)

var errSilent = errors.New("the subscriber connection went silent")

// run keeps a connection until the hub is closed.
func (h *Hub) run() {
	defer close(h.done)
	defer h.closeShards()
	for pause := firstPause; h.ctx.Err() == nil; pause = min(2*pause, tick) {
		began := time.Now()
		h.report(h.serve())
		if time.Since(began) > tick {
			pause = firstPause
		}
		h.sweep()
		select {
		case <-time.After(pause):
		case <-h.ctx.Done():
		}
		h.awaitChannel()
	}
}

// awaitChannel returns once there is something to subscribe to, so that an idle hub does not keep
// dialling a server that is gone.
func (h *Hub) awaitChannel() {
	for h.ctx.Err() == nil {
		h.mu.Lock()
		idle := len(h.channels) == 0
		h.mu.Unlock()
		if !idle {
			return
		}
		select {
		case <-h.changed:
		case <-h.ctx.Done():
		}
	}
}

// serve subscribes and unsubscribes on one connection, until that fails.
func (h *Hub) serve() error {
	var (
		pubsub  = h.rdb.Subscribe(h.ctx)
		silence atomic.Int32
		failed  = make(chan error, 1)
		ticker  = time.NewTicker(tick)
	)
	h.mu.Lock()
	h.wanted = slices.Collect(maps.Keys(h.channels))
	h.mu.Unlock()
	signal(h.changed)
	go func() {
		defer close(failed)
		failed <- h.receive(pubsub, &silence)
	}()
	defer func() {
		ticker.Stop()
		_ = pubsub.Close() // it has failed, or nobody listens any more
		for range failed {
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, c := range h.channels {
			c.subscribed = time.Time{}
		}
	}()

	for {
		var err error
		select {
		case <-h.ctx.Done():
			return nil
		case err = <-failed:
		case <-h.changed:
			err = h.subscribe(pubsub)
		case <-ticker.C:
			err = h.unsubscribe(pubsub, h.sweep())
			switch ticks := silence.Add(1); {
			case ticks >= deadAfter:
				err = errSilent
			case ticks == pingAfter && err == nil:
				err = pubsub.Ping(h.ctx)
			}
		}
		if err != nil {
			return err
		}
	}
}

// subscribe asks for each new channel by itself, so that one which an ACL denies spoils no other.
func (h *Hub) subscribe(pubsub *redis.PubSub) error {
	h.mu.Lock()
	wanted := h.wanted
	h.wanted = nil
	h.mu.Unlock()
	subscribe := pubsub.Subscribe
	if h.parent != nil {
		subscribe = pubsub.SSubscribe
	}
	for _, name := range wanted {
		if err := subscribe(h.ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// unsubscribe drops each channel by itself, since sharded ones may be in different slots.
func (h *Hub) unsubscribe(pubsub *redis.PubSub, names []string) error {
	unsubscribe := pubsub.Unsubscribe
	if h.parent != nil {
		unsubscribe = pubsub.SUnsubscribe
	}
	for _, name := range names {
		if err := unsubscribe(h.ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// sweep drops and returns the channels that have had no listener since the sweep before, or are no
// longer kept. A shard's hub also asks again for those that it was refused, or lost, while their slot was elsewhere.
func (h *Hub) sweep() (unused []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, c := range h.channels {
		if c.unused || !c.keptUntil.IsZero() && time.Now().After(c.keptUntil) {
			delete(h.channels, name)
			unused = append(unused, name)
		} else if h.parent != nil && h.parent.Sharded() && c.subscribed.IsZero() && len(c.listeners) > 0 {
			h.wanted = append(h.wanted, name)
			signal(h.changed)
		}
		c.unused = len(c.listeners) == 0
	}
	h.wanted = slices.DeleteFunc(h.wanted, func(name string) bool { return h.channels[name] == nil })
	return unused
}

func (h *Hub) receive(pubsub *redis.PubSub, silence *atomic.Int32) error {
	for {
		event, err := pubsub.Receive(h.ctx)
		if err != nil {
			if !h.tolerates(err) {
				return err
			}
			h.refused(err)
			time.Sleep(firstPause) // the refusal may be of the connection itself, and come again at once
		}
		silence.Store(0)
		h.dispatch(event)
	}
}

func (h *Hub) dispatch(event any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch event := event.(type) {
	case *redis.Message:
		if c := h.channels[event.Channel]; c != nil {
			c.deliver(event.Payload)
		}
	case *redis.Subscription:
		c := h.channels[event.Channel]
		switch {
		case c == nil:
		case event.Kind == "subscribe" || event.Kind == "ssubscribe":
			c.subscribed = time.Now()
			c.wake()
		case event.Kind == "sunsubscribe": // which a server sends by itself when a slot leaves it
			c.subscribed = time.Time{}
		}
	}
}

// refused tells those who are not subscribed yet that they may never be. Redis does not say who it is.
func (h *Hub) refused(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastErr = err
	for _, c := range h.channels {
		for l := range c.listeners {
			if l, ok := l.(DenialListener); ok && c.subscribed.IsZero() {
				l.Denied()
			}
		}
	}
}

func (h *Hub) report(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastErr = err
}
