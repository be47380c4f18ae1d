package rgenotel

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/runtime"
)

func (t *Telemetry) start(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
	if ctx.Value(collecting{}) != nil {
		return ctx, func(error) {}
	}
	op.Object = label(op.Object)
	own := []attribute.KeyValue{kindKey.String(op.Kind), operationKey.String(op.Name)}
	if op.Object != "" { // a commit may have no step
		own = append(own, objectKey.String(op.Object))
	}
	role := roleOf(op)
	messaging := role.attributes(op)
	options := []trace.SpanStartOption{trace.WithSpanKind(role.spanKind()), trace.WithAttributes(own...), trace.WithAttributes(messaging...)}
	if role == process {
		// The span that Consume was started under, if any, is not why this message is handled.
		ctx = t.propagator().Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.MapCarrier(op.Headers))
		if sender := trace.LinkFromContext(ctx); sender.SpanContext.IsValid() {
			options = append(options, trace.WithLinks(sender))
		}
	}

	ctx, sent := withMessageCount(ctx, op, role)
	began := time.Now()
	ctx, span := t.tracer.Start(ctx, strings.TrimSpace(op.Name+" "+op.Object), options...)
	return ctx, func(err error) {
		var failure []attribute.KeyValue
		if err != nil {
			kind := typeOf(err)
			failure = append(failure, errorKey.String(kind.name))
			span.SetAttributes(failure...)
			if !kind.expected || role == process {
				span.SetStatus(codes.Error, kind.name)
			}
		}
		took := time.Since(began).Seconds()
		t.duration.Record(ctx, took, metric.WithAttributes(append(own, failure...)...))
		switch role {
		case notMessaging:
		case process:
			t.processDuration.Record(ctx, took, metric.WithAttributes(append(messaging, failure...)...))
		default:
			t.clientDuration.Record(ctx, took, metric.WithAttributes(append(messaging, failure...)...))
		}
		t.countSent(ctx, op, sent, failure)
		span.End()
	}
}

// inject gives a message the trace context and baggage of ctx. A message that has a trace context
// already, such as one from an outbox, keeps its headers, and the sender's span links to that trace.
func (t *Telemetry) inject(ctx context.Context, headers map[string]string) {
	countMessage(ctx)
	propagator := t.propagator()
	origin := trace.SpanContextFromContext(propagator.Extract(context.Background(), propagation.MapCarrier(headers)))
	if !origin.IsValid() {
		propagator.Inject(ctx, propagation.MapCarrier(headers))
		return
	}
	trace.SpanFromContext(ctx).AddLink(trace.Link{SpanContext: origin})
	offered := propagation.MapCarrier{}
	propagator.Inject(trace.ContextWithSpanContext(ctx, origin), offered)
	for name, value := range offered {
		if _, has := headers[name]; !has {
			headers[name] = value
		}
	}
}
