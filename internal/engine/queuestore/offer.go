package queuestore

import (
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
)

const (
	maxIDSize = 512

	// The bounds of one script call, counting a message once for each group.
	chunkMessages = 200
	chunkSize     = 1 << 20

	// offerSettings is the number of arguments of queue_offer.lua before the messages.
	offerSettings = 4

	// lastDue is the end of the year 9999 in milliseconds. Later times count as that.
	lastDue = 253402300799999
)

var offerOp = script.Load(lua, "queue_offer", script.Writes).Granting()

// When is a time on Redis's clock, as lua/lib/due.lua reads it. Its zero value is now.
type When string

// After returns the time that is d from now.
func After(d time.Duration) When {
	if d <= 0 {
		return ""
	}
	return When("+" + strconv.FormatInt(script.Millis(d), 10))
}

// At returns a fixed time.
func At(t time.Time) When {
	ms := min(max(t.Unix(), 0), lastDue/1000)*1000 + script.Millis(time.Duration(t.Nanosecond()))
	return When("@" + strconv.FormatInt(ms, 10))
}

// Taken says what it means if an id that was given is taken. It is empty for random ids.
type Taken string

// The meanings of a taken id.
const (
	Refuse  Taken = "refuse"
	Skip    Taken = "skip"
	Replace Taken = "replace"
)

// Offer is how messages are to be added.
type Offer struct {
	Taken Taken
	Wait  bool   // for room
	Batch string // of which they are members

	called bool   // see Call
	member string // of the batch, that is adding; see memberAmong
}

// Message is a message to add.
type Message struct {
	ID      string // see NewID
	When    When
	Payload []byte
	Headers map[string]string
	Placement

	// Context, if set, is what observers take this message's trace from. It cancels nothing.
	Context context.Context

	body []byte // any labels, then the envelope
}

// NewID returns 83 random bits in 14 characters, which Redis stores in 16 bytes.
func NewID() string {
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

// CheckID says why a message cannot have an id.
func CheckID(id string) error {
	if id == "" || len(id) > maxIDSize {
		return fmt.Errorf("an id has 1 to %d bytes, not %d", maxIDSize, len(id))
	}
	return nil
}

// seal checks a message and makes its body, with the headers that observers add under ctx.
func (q *Queue) seal(ctx context.Context, o Offer, m *Message) error {
	if err := CheckID(m.ID); err != nil {
		return err
	}
	headers := m.Headers
	if q.Object.Injects() {
		headers = make(map[string]string, len(headers)+1)
		maps.Copy(headers, m.Headers)
		q.Object.Inject(cmp.Or(m.Context, ctx), headers)
	}
	m.body = envelope.Seal(Limits{TellsDeath: q.TellsDeaths}.AddTo(headers), m.Payload)
	if err := q.Object.Fits(max(len(m.Payload), len(m.body)-len(m.Payload))); err != nil {
		return err
	}
	if labels := q.labels(m.Placement, o.Taken != "", o.owner()); labels != "" {
		m.body = append(append(make([]byte, 0, len(labels)+len(m.body)), labels...), m.body...)
	}
	return nil
}

// Add sends messages in order, in chunks, and returns how many are certain to have been added. It sends
// nothing unless all of them can be sent.
func (q *Queue) Add(ctx context.Context, o Offer, messages []Message) (added int, err error) {
	for i := range messages {
		if err := q.seal(ctx, o, &messages[i]); err != nil {
			return 0, err
		}
	}
	if q.Spread() {
		return q.addAcross(ctx, o, messages)
	}
	return q.addSealed(ctx, o, messages)
}

func (q *Queue) addSealed(ctx context.Context, o Offer, messages []Message) (added int, err error) {
	for stale := 0; added < len(messages); {
		to, err := q.targets(ctx)
		if err != nil {
			return added, err
		}
		chunk := q.chunk(messages[added:], to.count())
		err = q.addChunk(ctx, o, to, chunk)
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

// chunk returns the first messages, as far as one call can take them.
func (q *Queue) chunk(messages []Message, copies int) []Message {
	most := min(len(messages), max(chunkMessages/copies, 1))
	if q.Capacity > 0 {
		most = min(most, (q.Capacity+1)/2) // so that it fits long before the queue runs dry
	}
	n := 0
	for size := 0; n < most && size < chunkSize && messages[n].When == messages[0].When; n++ {
		size += copies * len(messages[n].body)
	}
	return messages[:n]
}

func (q *Queue) addChunk(ctx context.Context, o Offer, to targets, messages []Message) error {
	add := func(place string) error {
		settings := 0
		if len(messages) == 1 && o.Taken == "" && o.Batch == "" && q.Capacity == 0 {
			settings = offerSettings
		}
		_, err := q.Object.Send(ctx, script.Joinable(q.offerStep(o, to, place, messages), settings))
		if reason, refused := core.Refused(err); refused {
			return q.explainOffer(reason)
		}
		return err
	}
	if q.Capacity == 0 || !o.Wait {
		return add("")
	}
	// A taken id, a sealed batch and an offer that replaces another are answered without room.
	return q.withRoom(ctx, len(messages), o.Taken == "" && o.Batch == "" && q.DebounceFor == 0, add)
}

// offerStep adds messages. Place is that of a producer which would wait for room, or else empty.
func (q *Queue) offerStep(o Offer, to targets, place string, messages []Message) script.Step {
	if o.Batch != "" {
		return q.batchAddStep(o, place, messages)
	}
	if q.DebounceFor > 0 && !q.Topic {
		return q.debounceStep(o, place, messages)
	}
	keys, settings, standing := to.narrow, q.encoded.narrow, to.groups
	if q.Mask != 0 || o.Taken == Replace || o.Taken != "" && q.Dedupe > 0 {
		keys, settings = to.wide, q.encoded.wide
	}
	if place != "" { // a queue with a capacity has no groups
		keys, standing = slices.Concat(keys, q.producerKeys()), place
	}
	if settings = settings.flag("topic", q.Topic); to.history {
		settings = q.retaining(settings.flag("history", true))
	}
	return step(offerOp, keys, withItems(messages, string(settings), string(messages[0].When), string(o.Taken), standing)...)
}

// withItems returns some arguments, followed by messages as lua/lib/store.lua takes them.
func withItems(messages []Message, first ...any) []any {
	args := append(make([]any, 0, len(first)+2*len(messages)), first...)
	for i := range messages {
		args = append(args, messages[i].ID, messages[i].body)
	}
	return args
}

// Stage returns Add for one message as a step of a commit.
func (q *Queue) Stage(verb string, o Offer, m Message) core.TxStep {
	m.Payload = slices.Clone(m.Payload) // it may be the caller's buffer, and is sent only later
	if q.Spread() {
		return q.stageAcross(verb, o, m)
	}
	return core.TxStep{
		Object: q.Object, Verb: verb, Explain: q.explainOffer,
		Build: func(ctx context.Context) ([]script.Step, error) {
			if err := q.seal(ctx, o, &m); err != nil {
				return nil, err
			}
			to, err := q.targets(ctx)
			return []script.Step{q.offerStep(o, to, "", []Message{m})}, err
		},
	}
}
