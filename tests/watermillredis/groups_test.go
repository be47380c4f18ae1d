package watermillredis_test

import (
	"context"
	"testing"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

func TestTypedTopicSharesItsGroupsWithWatermill(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		paid := queue.NewTopic(c, runtime.Name{Object: "Paid"}, queue.Config[order]{Groups: []string{"billing", "email"}})
		must.Do(paid.Publish(t.Context(), order{ID: 1}))
		must.Do(newPublisher(t, c).Publish(paid.Topic(), encoded(paid, "", order{ID: 2})))

		billed, router := make(chan order, 2), newRouter()
		sub := newSubscriber(t, config{Client: c, ConsumerGroup: "billing", Strict: true})
		router.AddConsumerHandler("bill", paid.Topic(), sub, watermillredis.Handler(paid, func(_ context.Context, o order) error {
			billed <- o
			return nil
		}))
		start(t, router)
		for _, want := range []int64{1, 2} {
			if a, b := next(t, billed), take(t, paid.Group("email")).Value; a.ID != want || b.ID != want {
				t.Errorf("got %v and %v, want order %d", a, b, want)
			}
		}
	})
}
