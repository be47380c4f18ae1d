package rgenotel

import (
	"context"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

// The attributes of OpenTelemetry's conventions for messaging.
const (
	systemKey        = attribute.Key("messaging.system")
	operationNameKey = attribute.Key("messaging.operation.name")
	operationTypeKey = attribute.Key("messaging.operation.type")
	destinationKey   = attribute.Key("messaging.destination.name")
	groupKey         = attribute.Key("messaging.consumer.group.name")
)

// A role is what an operation does with messages, in the words of those conventions.
type role string

const (
	notMessaging role = ""
	send         role = "send"
	receive      role = "receive"
	process      role = "process"
	settle       role = "settle"
)

// roles are those of the calls on queues and topics, by name.
var roles = map[string]role{
	"Offer": send, "TryOffer": send, "OfferAll": send, "Schedule": send, "ScheduleAt": send, "Publish": send,
	"Batch.Add": send, "Batch.AddAll": send,
	"Take": receive, "Poll": receive, "PollN": receive,
	"Handle": process,
	"Start":  send, "Suspend": settle, "End": settle, // of a workflow
	"Ack": settle, "Nack": settle, "Release": settle, "Complete": settle,
}

func roleOf(op runtime.Operation) role {
	if op.Kind != keyspace.Queue && op.Kind != keyspace.Broadcast {
		return notMessaging
	}
	return roles[op.Name]
}

func (r role) spanKind() trace.SpanKind {
	switch r {
	case send:
		return trace.SpanKindProducer
	case process:
		return trace.SpanKindConsumer
	}
	return trace.SpanKindClient
}

func (r role) attributes(op runtime.Operation) []attribute.KeyValue {
	if r == notMessaging {
		return nil
	}
	all := []attribute.KeyValue{systemKey.String("rgen"), operationNameKey.String(op.Name), operationTypeKey.String(string(r))}
	object, group := label(op.Object), label(op.Group)
	if group == "" {
		return append(all, destinationKey.String(object))
	}
	return append(all, destinationKey.String(strings.TrimSuffix(object, "/"+group)), groupKey.String(group))
}

// messageCount is the key, in the context of a call that sends, of how many messages it has.
type messageCount struct{}

// withMessageCount returns a nil count unless op sends messages.
func withMessageCount(ctx context.Context, op runtime.Operation, r role) (context.Context, *atomic.Int64) {
	if r != send {
		return ctx, nil
	}
	count := new(atomic.Int64)
	if op.Kind == keyspace.Broadcast { // its one message has no headers to inject
		count.Store(1)
	}
	return context.WithValue(ctx, messageCount{}, count), count
}

func countMessage(ctx context.Context) {
	if count, ok := ctx.Value(messageCount{}).(*atomic.Int64); ok {
		count.Add(1)
	}
}

// countSent records the messages that a call, or the steps of a commit, tried to send.
func (t *Telemetry) countSent(ctx context.Context, op runtime.Operation, count *atomic.Int64, failure []attribute.KeyValue) {
	add := func(op runtime.Operation, n int64) {
		t.sent.Add(ctx, n, metric.WithAttributes(append(send.attributes(op), failure...)...))
	}
	if count != nil {
		add(op, count.Load())
	}
	for _, step := range op.Steps {
		if roleOf(step) == send {
			add(step, 1)
		}
	}
}

// countConsumed records a delivery, whether a handler or a call such as Take gets it.
func (t *Telemetry) countConsumed(ctx context.Context, e runtime.Event) {
	op := runtime.Operation{Name: "Deliver", Object: e.Object, Group: e.Group}
	t.consumed.Add(ctx, 1, metric.WithAttributes(receive.attributes(op)...))
}
