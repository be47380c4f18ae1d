package rgenotel_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/rgenotel"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const secret = "s3cr3t"

type rig struct {
	*testing.T
	telemetry *rgenotel.Telemetry
	client    *runtime.Client
	tracer    trace.Tracer
	spans     *tracetest.InMemoryExporter
	reader    *sdkmetric.ManualReader
}

// newRig also makes the test fail if a param of one of its objects gets into the telemetry.
func newRig(t *testing.T, rdb redis.UniversalClient) *rig {
	r := &rig{T: t, spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans))
	var err error
	r.tracer = traces.Tracer("test")
	r.telemetry, err = rgenotel.New(rgenotel.Config{TracerProvider: traces, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))})
	r.check(err)
	r.client, err = runtime.New(rdb, runtime.Observe(r.telemetry.Hooks()), runtime.RetryFor(0))
	r.check(err)
	t.Cleanup(func() {
		_ = r.client.Close()
		all := fmt.Sprint(r.metrics())
		for _, span := range r.spans.GetSpans() {
			set := attribute.NewSet(span.Attributes...)
			all += fmt.Sprintln(span.Name, span.Status, span.Events, set.Encoded(attribute.DefaultEncoder()))
		}
		if strings.Contains(all, secret) {
			t.Errorf("a param is in the telemetry:\n%s", all)
		}
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func named(object string) runtime.Name {
	return runtime.Name{Object: object, Params: []runtime.Param{runtime.ParamOf("user", secret)}}
}

// metrics maps "NAME ATTRIBUTES" to a value. A histogram has its count there, and also a "sum".
func (r *rig) metrics() map[string]float64 {
	var collected metricdata.ResourceMetrics
	r.check(r.reader.Collect(context.Background(), &collected))
	all := map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			key := func(set attribute.Set) string {
				return m.Name + " " + strings.NewReplacer("rgen.", "", "messaging.", "").Replace(set.Encoded(attribute.DefaultEncoder()))
			}
			switch data := m.Data.(type) {
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					all[key(p.Attributes)], all[key(p.Attributes)+" sum"] = float64(p.Count), p.Sum
				}
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					all[key(p.Attributes)] = float64(p.Value)
				}
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					all[key(p.Attributes)] = float64(p.Value)
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					all[key(p.Attributes)] = p.Value
				}
			}
		}
	}
	return all
}

func (r *rig) await(key string, ok func(float64) bool) {
	r.Helper()
	redistest.Eventually(r, func(context.Context) error {
		all := r.metrics()
		if value, found := all[key]; !found || !ok(value) {
			return fmt.Errorf("%s is not as wanted in %v", key, all)
		}
		return nil
	})
}

func is(want float64) func(float64) bool { return func(v float64) bool { return v == want } }
func positive(v float64) bool            { return v > 0 }

func (r *rig) span(name string) tracetest.SpanStub {
	r.Helper()
	spans := r.spans.GetSpans()
	i := slices.IndexFunc(spans, func(s tracetest.SpanStub) bool { return s.Name == name })
	if i < 0 {
		r.Fatalf("no span %q among %d", name, len(spans))
	}
	return spans[i]
}

// handleOne consumes one message, and returns the span context that its handler had.
func (r *rig) handleOne(ctx context.Context, q queue.Queue[int], result error) (seen trace.SpanContext) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.check(q.Consume(ctx, func(ctx context.Context, _ *queue.Delivery[int]) error {
		seen = trace.SpanContextFromContext(ctx)
		cancel()
		return result
	}))
	return seen
}
