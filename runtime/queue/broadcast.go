package queue

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// What a subscriber may fall behind by.
const (
	backlogMessages = 1024
	backlogSize     = 64 << 20
)

const databaseHeader = "db"

//go:embed lua
var lua embed.FS

var broadcastOp = script.Load(lua, "broadcast_publish", script.Writes)

// Broadcast is a live topic: a message reaches those who are subscribed when it is published, at
// most once each. Nothing is stored.
type Broadcast[V any] struct {
	obj   core.Object
	name  core.Name
	codec codec.Codec[V]
}

// BroadcastConfig holds a live topic's options from the schema.
type BroadcastConfig[V any] struct {
	// Codec turns values into bytes. The default is codec.Msgpack.
	Codec codec.Codec[V]

	// Params names the params that Of takes.
	Params []string
}

// NewBroadcast returns the handle of a live topic.
func NewBroadcast[V any](c *runtime.Client, name runtime.Name, config BroadcastConfig[V]) Broadcast[V] {
	if len(name.Params) == 0 {
		queuestore.DeclareLive((*core.Client)(c), name.Object)
	}
	return Broadcast[V]{core.NewObject((*core.Client)(c), keyspace.Broadcast, core.Name(name)), core.Name(name), core.OrMsgpack(config.Codec)}
}

func (b Broadcast[V]) of(params []runtime.Param) Broadcast[V] {
	b.name.Params = params
	b.obj = core.NewObject(b.obj.Client, keyspace.Broadcast, b.name)
	return b
}

// Publish sends a message to the present subscribers.
func (b Broadcast[V]) Publish(ctx context.Context, value V) error {
	return b.obj.Do(ctx, "Publish", func(ctx context.Context) error {
		payload, err := core.Encode(&b.obj, b.codec, value)
		if err == nil {
			step := script.Step{Op: broadcastOp, Keys: []string{b.obj.Key}, Args: []any{b.seal(payload)}}
			_, err = b.obj.Send(ctx, script.Run(step))
		}
		return err
	})
}

// seal returns the envelope of a message. All databases of a server share its channels, so a header
// names the one that the message is for.
func (b Broadcast[V]) seal(payload []byte) []byte {
	return envelope.Seal(map[string]string{databaseHeader: b.database()}, payload)
}

// database is the number of a client's database, as text.
type database string

func (b Broadcast[V]) database() string {
	c := b.obj.Client
	return string(*core.Attach(c, func() *database { return new(database(strconv.Itoa(c.Sender().Database()))) }))
}

// MissedError tells a subscriber of a gap at this point in its messages.
type MissedError struct {
	// Count is how many messages were dropped because the subscriber was slow.
	Count int

	// Disconnected says that the connection was lost, and with it any number of messages.
	Disconnected bool
}

func (e *MissedError) Error() string {
	if e.Disconnected {
		return "messages may have been missed while the connection was down"
	}
	return fmt.Sprintf("missed %d messages by being too slow", e.Count)
}

// Subscribe returns once Redis has confirmed the subscription, so a message that is published
// afterwards is not missed. The iterator can be used once, and ends when ctx does.
//
// It carries on after two kinds of error: a *MissedError, if the subscriber falls behind by over
// 1,024 messages or loses its connection, and codec.ErrDecode. Any other error is its last item.
func (b Broadcast[V]) Subscribe(ctx context.Context) iter.Seq2[V, error] {
	s := &subscription{signal: notify.NewSignal()}
	stop := func() {}
	failure := b.obj.Do(ctx, "Subscribe", func(observed context.Context) error {
		hub := b.obj.Client.Broadcasts()
		s.database = b.database()
		hub.Listen(b.obj.Key, s)
		unhook := context.AfterFunc(ctx, func() { hub.Forget(b.obj.Key, s) })
		stop = func() {
			unhook()
			hub.Forget(b.obj.Key, s)
		}
		err := b.obj.Client.Sleep(observed, s.signal, max(b.obj.Client.Settings().RetryFor, notify.Fallback))
		if err == nil && !s.confirmed() {
			err = fmt.Errorf("%w: %w", runtime.ErrUnavailable, cmp.Or(hub.LastError(), errors.New("no confirmation")))
		}
		return err
	})
	if failure != nil {
		stop()
	}
	return func(yield func(V, error) bool) {
		defer stop()
		var zero V
		for failure == nil && ctx.Err() == nil {
			next, ok := s.pop()
			if !ok {
				failure = b.obj.Fail("Subscribe", b.obj.Client.Sleep(ctx, s.signal, notify.Fallback))
				continue
			}
			value, err := b.read(next)
			if !yield(value, b.obj.Fail("Subscribe", err)) {
				failure = b.obj.Fail("Subscribe", errors.New("the iterator has been used"))
				return
			}
		}
		if ctx.Err() == nil {
			yield(zero, failure)
		}
	}
}

func (b Broadcast[V]) read(item backlogItem) (value V, err error) {
	if item.err != nil {
		return value, item.err
	}
	return core.Decode(b.codec, item.payload)
}

// subscription buffers messages, so that the hub never waits for a subscriber.
type subscription struct {
	database string
	signal   notify.Signal

	mu         sync.Mutex
	subscribed bool
	backlog    []backlogItem
	size       int
}

// backlogItem is a message, or an error in its place.
type backlogItem struct {
	payload []byte
	err     error
}

func (s *subscription) Message(sealed string) {
	headers, _, payload, err := envelope.Open(sealed)
	if err == nil && headers[databaseHeader] != s.database {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.subscribed {
		return // from a subscription that is ending; Subscribe has not returned yet
	}
	if len(s.backlog) < backlogMessages && s.size < backlogSize {
		s.backlog, s.size = append(s.backlog, backlogItem{payload, err}), s.size+len(payload)
	} else {
		s.gap().Count++
	}
	s.signal.Notify()
}

func (s *subscription) Subscribed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscribed {
		s.gap().Disconnected = true
	}
	s.subscribed = true
	s.signal.Notify()
}

// gap returns the gap at the end of the backlog, which it adds if need be. The caller holds mu.
func (s *subscription) gap() *MissedError {
	if n := len(s.backlog); n > 0 {
		if gap, ok := errors.AsType[*MissedError](s.backlog[n-1].err); ok {
			return gap
		}
	}
	gap := new(MissedError)
	s.backlog = append(s.backlog, backlogItem{err: gap})
	return gap
}

func (s *subscription) confirmed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscribed
}

func (s *subscription) pop() (next backlogItem, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) == 0 {
		return backlogItem{}, false
	}
	next, s.backlog[0], s.backlog = s.backlog[0], backlogItem{}, s.backlog[1:]
	s.size -= len(next.payload)
	return next, true
}
