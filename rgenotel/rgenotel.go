// Package rgenotel reports what a runtime.Client does to OpenTelemetry: a span for each call and
// each run of a handler, trace context from the sender of a message to its handler, and metrics
// for locks, queues, limiters and local caches. Messaging follows OpenTelemetry's conventions.
//
// Names and attributes say which object of the schema is meant, and never carry its params, keys
// or values. For that reason errors appear by their type and not by their text.
package rgenotel

import (
	"fmt"
	"strings"
	"unicode"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/runtime"
)

const scope = "github.com/rgen/rgen/rgenotel"

const (
	kindKey      = attribute.Key("rgen.kind")
	objectKey    = attribute.Key("rgen.object")
	operationKey = attribute.Key("rgen.operation")
	stateKey     = attribute.Key("rgen.state")
	errorKey     = attribute.Key("error.type")
)

// Config says where telemetry goes. The zero value has the defaults.
type Config struct {
	// TracerProvider and MeterProvider default to the global ones of package otel.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	// Propagator writes and reads the headers of messages. The default is the global one, or W3C
	// Trace Context and Baggage while the global one has no fields.
	Propagator propagation.TextMapPropagator
}

// Telemetry holds the tracer and the instruments. It is safe for concurrent use, and any number of
// clients can share one.
type Telemetry struct {
	tracer     trace.Tracer
	meter      metric.Meter
	configured propagation.TextMapPropagator // nil for the default
	instruments
}

// New creates the instruments.
func New(config Config) (*Telemetry, error) {
	if config.TracerProvider == nil {
		config.TracerProvider = otel.GetTracerProvider()
	}
	if config.MeterProvider == nil {
		config.MeterProvider = otel.GetMeterProvider()
	}
	t := &Telemetry{
		tracer:     config.TracerProvider.Tracer(scope),
		meter:      config.MeterProvider.Meter(scope),
		configured: config.Propagator,
	}
	if err := t.create(t.meter); err != nil {
		return nil, fmt.Errorf("rgenotel: %w", err)
	}
	return t, nil
}

// Hooks returns what to pass to runtime.Observe.
func (t *Telemetry) Hooks() runtime.Hooks {
	return runtime.Hooks{Start: t.start, Inject: t.inject, Event: t.event}
}

var w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// propagator looks the global one up each time, since a program may set it after New.
func (t *Telemetry) propagator() propagation.TextMapPropagator {
	if t.configured != nil {
		return t.configured
	}
	if global := otel.GetTextMapPropagator(); len(global.Fields()) > 0 {
		return global
	}
	return w3c
}

// label makes a name fit for an attribute. OTLP refuses a whole export for one string that is not UTF-8.
func label(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r // Map has replaced what is not UTF-8
	}, name)
}
