package rgenotel_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
)

// spanSpy is a go-redis hook that notes the span of the last request, as redisotel would use it.
type spanSpy struct{ last atomic.Value }

func (*spanSpy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *spanSpy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		s.last.Store(trace.SpanContextFromContext(ctx).SpanID())
		return next(ctx, cmd)
	}
}

func (s *spanSpy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		s.last.Store(trace.SpanContextFromContext(ctx).SpanID())
		return next(ctx, cmds)
	}
}

func TestGoRedisHooksSeeTheSpanOfALoneCall(t *testing.T) {
	redistest.EachTopology(t, func(t *testing.T, top redistest.Topology) {
		rdb, spy := redistest.Direct(t, top), &spanSpy{}
		if cluster, ok := rdb.(*redis.ClusterClient); ok {
			cluster.OnNewNode(func(node *redis.Client) { node.AddHook(spy) })
		} else {
			rdb.AddHook(spy)
		}
		r := newRig(t, rdb)
		sold := collection.NewCounter(r.client, named("Sold"), collection.CounterConfig{})
		r.check(sold.Set(t.Context(), 1)) // connects
		_, err := sold.Add(t.Context(), 1)
		r.check(err)
		if got, want := spy.last.Load(), r.span("Add Sold").SpanContext.SpanID(); got != want {
			t.Errorf("the hook saw the span %v, want %v", got, want)
		}
	})
}
