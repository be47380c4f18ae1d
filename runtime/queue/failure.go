package queue

import (
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/codec"
)

// Failure tells of one death of a message, by an error or by a crash.
type Failure[V any] struct {
	ID       string // of the message that died
	Value    V      // the zero value if Err is set
	Err      error  // why the value cannot be decoded, or nil
	Headers  map[string]string
	Reason   string
	Attempts int
}

// FailuresOf returns the queue that gets one message for each death in q, at that moment. It has q's lease and
// backoff, and at least the default attempts. Generated code calls it, for a queue whose config has Failures.
func FailuresOf[V any](q Queue[V]) Queue[Failure[V]] {
	return newQueue(q.store().Failures(), &Config[Failure[V]]{Codec: failureCodec[V]{q.Codec()}})
}

// failureCodec has the format in which Redis itself writes a failure.
type failureCodec[V any] struct{ values codec.Codec[V] }

func (c failureCodec[V]) Unmarshal(data []byte) (Failure[V], error) {
	dead, err := queuestore.ParseFailure(data)
	if err != nil {
		return Failure[V]{}, err
	}
	f := Failure[V]{ID: dead.ID, Err: dead.Err, Headers: dead.Headers, Reason: dead.LastError, Attempts: dead.Attempt}
	if f.Err == nil {
		f.Value, f.Err = decode(c.values, dead.Payload)
	}
	return f, nil
}

func (c failureCodec[V]) Marshal(f Failure[V]) ([]byte, error) {
	payload, err := c.values.Marshal(f.Value)
	if err != nil {
		return nil, err
	}
	return queuestore.EncodeFailure(queuestore.Job{ID: f.ID, Attempt: f.Attempts, LastError: f.Reason, Headers: f.Headers, Payload: payload}), nil
}
