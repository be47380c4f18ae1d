package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

const (
	maxIDSize = 512

	// The bounds of one script call, counting a message once for each group.
	chunkMessages = 200
	chunkSize     = 1 << 20

	// offerSettings is the number of arguments of queue_offer.lua before the messages.
	offerSettings = 6

	// lastDue is the end of the year 9999 in milliseconds. Later times count as that.
	lastDue = 253402300799999
)

// Option changes a message that is being sent.
type Option struct{ apply func(*offer) }

// ID gives the message an id of 1 to 512 bytes. While a message with that id is ready, delayed or
// leased, the call fails with ErrDuplicate.
func ID(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, "refuse" }}
}

// Ensure is ID, except that a taken id is no error: the call or step succeeds and adds nothing. So a
// commit can be run again, and still apply its other steps.
func Ensure(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, "skip" }}
}

// Replace is ID, except that a message with that id is replaced unless a consumer holds it.
func Replace(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, "replace" }}
}

// Header adds a header, which travels outside the value.
func Header(name, value string) Option {
	return Option{func(o *offer) {
		if o.headers == nil {
			o.headers = map[string]string{}
		}
		o.headers[name] = value
	}}
}

// offer is how messages are to be added.
type offer struct {
	when    string // see lua/lib/due.lua
	id      string
	taken   string // what it means if the id is taken
	headers map[string]string
	wait    bool // for room
	bulk    bool
	batch   string // of which they are members
}

// item is a message that is ready to send.
type item struct {
	id   string
	body []byte // any labels, then the envelope
}

func (e *engine) newItem(ctx context.Context, o *offer, id, placement string, payload []byte) (item, error) {
	body, err := wrap(ctx, &e.obj, o.headers, payload)
	if labels := e.labels(placement, o.taken != "", o.batch); labels != "" {
		body = append(append(make([]byte, 0, len(labels)+len(body)), labels...), body...)
	}
	return item{id, body}, err
}

func encodeItem[V any](ctx context.Context, e *engine, c codec.Codec[V], o *offer, id string, value V) (item, error) {
	payload, err := c.Marshal(value)
	if err != nil {
		return item{}, err
	}
	placement, err := placementFor(e, value, payload)
	if err != nil {
		return item{}, err
	}
	return e.newItem(ctx, o, id, placement, payload)
}

func after(d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return "+" + strconv.FormatInt(script.Millis(d), 10)
}

func at(t time.Time) string {
	ms := min(max(t.Unix(), 0), lastDue/1000)*1000 + script.Millis(time.Duration(t.Nanosecond()))
	return "@" + strconv.FormatInt(ms, 10)
}

func (o *offer) configure(opts []Option) error {
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(o)
		}
	}
	switch {
	case o.taken != "" && o.bulk:
		return errors.New("one id cannot name many messages")
	case o.taken != "" && (o.id == "" || len(o.id) > maxIDSize):
		return fmt.Errorf("an id has 1 to %d bytes, not %d", maxIDSize, len(o.id))
	}
	return nil
}

// nextID returns the given id, or 83 random bits in 14 characters, which Redis stores in 16 bytes.
func (o *offer) nextID() string {
	if o.id != "" {
		return o.id
	}
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var (
		id   [14]byte
		bits uint64
	)
	for i := range id {
		if i%7 == 0 {
			bits = rand.Uint64()
		}
		id[i], bits = digits[bits%62], bits/62
	}
	return string(id[:])
}

// send encodes values and adds them. Nothing is sent unless all of them can be.
func send[V any](ctx context.Context, e *engine, verb string, c codec.Codec[V], o offer, opts []Option, values ...V) (ids []string, err error) {
	err = e.obj.Do(ctx, verb, func(ctx context.Context) error {
		if err := o.configure(opts); err != nil {
			return err
		}
		items := make([]item, len(values))
		for i, value := range values {
			if items[i], err = encodeItem(ctx, e, c, &o, o.nextID(), value); err != nil {
				return err
			}
		}
		added, err := e.add(ctx, &o, items)
		if !o.bulk && errors.Is(err, runtime.ErrOutcomeUnknown) {
			added = 1
		}
		for _, item := range items[:added] {
			ids = append(ids, item.id)
		}
		return err
	})
	return ids, err
}

func first(ids []string, err error) (string, error) { return cmp.Or(ids...), err }

// add sends items in chunks, and returns how many are certain to have been added.
func (e *engine) add(ctx context.Context, o *offer, items []item) (added int, err error) {
	for stale := 0; added < len(items); {
		to, err := e.targets(ctx)
		if err != nil {
			return added, err
		}
		chunk := e.chunk(items[added:], to.count())
		err = e.addChunk(ctx, o, to, chunk)
		if errors.Is(err, core.ErrStale) && stale < maxGroups {
			stale++
			continue
		}
		if err != nil {
			return added, err
		}
		added += len(chunk)
	}
	return added, nil
}

func (e *engine) chunk(items []item, copies int) []item {
	most := min(len(items), max(chunkMessages/copies, 1))
	if e.capacity > 0 {
		most = min(most, (e.capacity+1)/2) // so that it fits long before the queue runs dry
	}
	n := 0
	for size := 0; n < most && size < chunkSize; n++ {
		size += copies * len(items[n].body)
	}
	return items[:n]
}

func (e *engine) addChunk(ctx context.Context, o *offer, to targets, items []item) error {
	add := func(place string) error {
		step, settings := e.offerStep(o, to, place, items), 0
		if len(items) == 1 && o.taken == "" && e.capacity == 0 {
			settings = len(step.Args) - 2
		}
		_, err := e.obj.Send(ctx, script.Joinable(step, settings))
		if reason, refused := core.Refused(err); refused {
			return e.explainOffer(reason)
		}
		return err
	}
	if e.capacity == 0 || !o.wait {
		return add("")
	}
	// A taken id and a sealed batch are answered without room.
	return e.withRoom(ctx, len(items), o.taken == "" && o.batch == "", add)
}

// offerStep adds items. Place is that of a producer which would wait for room, or else empty.
func (e *engine) offerStep(o *offer, to targets, place string, items []item) script.Step {
	if o.batch != "" {
		return e.batchAddStep(o, place, items)
	}
	keys, width, policy := to.narrow, upToState, any("")
	if o.taken == "replace" {
		policy = e.policy()
	}
	if e.mask != 0 || o.taken == "replace" || o.taken != "" && e.dedupe > 0 {
		keys, width = to.wide, allKeys
	}
	known := to.groups
	if place != "" { // a queue with a capacity has no groups
		keys, known = slices.Concat(keys, e.producerKeys()), place
	}
	args := append(make([]any, 0, offerSettings+2*len(items)), o.when, e.capacity, o.taken, known, width, policy)
	for _, item := range items {
		args = append(args, item.id, item.body)
	}
	return script.Step{Op: offerOp, Keys: keys, Args: args}
}

// stage is send for a step of an atomic commit.
func stage[V any](tx *core.Tx, e *engine, verb string, c codec.Codec[V], o offer, opts []Option, value V) (id string) {
	var (
		payload   []byte
		placement string
	)
	err := cmp.Or(e.obj.Check(), o.configure(opts))
	if err == nil {
		payload, err = c.Marshal(value)
		payload = bytes.Clone(payload) // it may be the caller's buffer, and is sent only later
	}
	if err == nil {
		placement, err = placementFor(e, value, payload)
	}
	id = o.nextID()
	tx.Add(core.TxStep{
		Object:  e.obj,
		Verb:    verb,
		Explain: e.explainOffer,
		Build: func(ctx context.Context) ([]script.Step, error) {
			one, err := e.newItem(ctx, &o, id, placement, payload)
			if err != nil {
				return nil, err
			}
			to, err := e.targets(ctx)
			return []script.Step{e.offerStep(&o, to, "", []item{one})}, err
		},
	}, err)
	return id
}

// wrap returns the envelope of a message that is sent under ctx, with the headers that the observer
// adds. It refuses a payload, or a head, that is over the client's limit.
func wrap(ctx context.Context, o *core.Object, headers map[string]string, payload []byte) ([]byte, error) {
	if o.Injects() {
		all := make(map[string]string, len(headers)+1)
		maps.Copy(all, headers)
		o.Inject(ctx, all)
		headers = all
	}
	sealed := envelope.Seal(headers, payload)
	return sealed, o.Fits(max(len(payload), len(sealed)-len(payload)))
}
