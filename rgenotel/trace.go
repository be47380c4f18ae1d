package rgenotel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const handle = "Handle"

var sends = []string{"Offer", "TryOffer", "OfferAll", "Schedule", "ScheduleAt", "Publish"}

func (t *Telemetry) start(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
	if ctx.Value(collecting{}) != nil {
		return ctx, func(error) {}
	}
	attributes := append(make([]attribute.KeyValue, 0, 4), kindKey.String(op.Kind), operationKey.String(op.Name))
	if op.Object != "" { // Atomic has none
		attributes = append(attributes, objectKey.String(op.Object))
	}
	kind := trace.SpanKindClient
	switch {
	case op.Name == handle:
		// The span that Consume was started under, if any, is not why this message is handled.
		ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
		ctx, kind = t.propagator.Extract(ctx, propagation.MapCarrier(op.Headers)), trace.SpanKindConsumer
	case slices.Contains(sends, op.Name):
		kind = trace.SpanKindProducer
	}
	began := time.Now()
	ctx, span := t.tracer.Start(ctx, strings.TrimSpace(op.Name+" "+op.Object), trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, func(err error) {
		if err != nil {
			c := classify(err)
			attributes = append(attributes, errorKey.String(c.name))
			span.SetAttributes(errorKey.String(c.name))
			if !c.answer || op.Name == handle {
				span.SetStatus(codes.Error, c.name)
			}
		}
		t.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(attributes...))
		span.End()
	}
}

func (t *Telemetry) inject(ctx context.Context, headers map[string]string) {
	t.propagator.Inject(ctx, propagation.MapCarrier(headers))
}

// A class stands for an error, whose text would name a key and so its params.
type class struct {
	err    error
	name   string
	answer bool // the call did its job, and its span is not marked as failed
}

// classes has the more telling error first where one can match several.
var classes = []class{
	{runtime.ErrNotReplicated, "not_replicated", false},
	{runtime.ErrOutcomeUnknown, "outcome_unknown", false},
	{runtime.ErrUnavailable, "unavailable", false},
	{runtime.ErrClosed, "closed", false},
	{runtime.ErrCrossSlot, "cross_slot", false},
	{runtime.ErrTooLarge, "too_large", false},
	{codec.ErrDecode, "decode", false},
	{lock.ErrBusy, "busy", true},
	{lock.ErrLost, "lost", false},
	{lock.ErrNotHeld, "not_held", false},
	{lock.ErrAlreadyHeld, "already_held", false},
	{lock.ErrExpired, "expired", false},
	{queue.ErrLost, "lost", false},
	{queue.ErrSettled, "settled", false},
	{queue.ErrNoGroup, "no_group", false},
	{queue.ErrDuplicate, "duplicate", true},
	{queue.ErrFull, "full", true},
	{queue.ErrNotFound, "not_found", true},
	{collection.ErrNotFound, "not_found", true},
	{collection.ErrExists, "exists", true},
	{collection.ErrChanged, "changed", true},
	{collection.ErrBelowMin, "below_min", true},
	{collection.ErrAboveMax, "above_max", true},
	{collection.ErrOverflow, "overflow", false},
	{collection.ErrOutOfRange, "out_of_range", false},
	{context.DeadlineExceeded, "timeout", false},
	{context.Canceled, "canceled", true},
}

func classify(err error) class {
	for _, c := range classes {
		if errors.Is(err, c.err) {
			return c
		}
	}
	return class{name: "_OTHER"} // as OpenTelemetry's conventions spell it
}
