package cli_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

const historySchema = `version: 1
prefix: shop
topics:
  Events: {value: string, groups: [billing], retain: 1h, partitions: 2}
  Paid: {value: string, groups: [billing]}
`

func TestGroupsAndHistoryFromTheCommandLine(t *testing.T) {
	t.Parallel()
	server, file := redistest.Start(t), filepath.Join(t.TempDir(), "rgen.yaml")
	s, name := openShop(t, server), plain("Events")
	s.check(os.WriteFile(file, []byte(historySchema), 0o600))
	name.Partitions = 2
	events := queue.NewRetainedTopic(s.client, name, queue.Config[string]{Groups: []string{"billing"}, Retain: time.Hour})
	for _, text := range []string{"a", "b", "c"} {
		s.check(events.Publish(t.Context(), text))
	}

	// A message dies on a topic that only Watermill knows.
	pub, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: s.client}, nil)
	s.check(err)
	sub, err := watermillredis.NewSubscriber(watermillredis.SubscriberConfig{Client: s.client, ConsumerGroup: "mail", MaxAttempts: 1}, nil)
	s.check(err)
	s.check(pub.Publish("main.Sent:to=7", message.NewMessage("1", []byte("hello"))))
	messages, err := sub.Subscribe(t.Context(), "main.Sent:to=7")
	s.check(err)
	(<-messages).Nack()
	s.check(sub.Close())

	runSteps(t, server.Addr(), file, []commandStep{
		{"inspect Events", 0, `history: 3 messages, the oldest from 2\d{3}-`},
		{"group add Events --group search --since start", 0, "added Events, group search"},
		{"group add Events --group search", 1, "has the group search already"},
		{"inspect Events", 0, "group search: 3 ready"},
		{"replay Events --group search --since 2999-01-01T00:00:00Z", 1, "nothing was changed"},
		{"replay Events --group search --since 2999-01-01T00:00:00Z --yes", 0, "replaying Events, group search"},
		{"inspect Events", 0, "group search: 0 ready"},
		{"replay Events --group search --since 10m --yes", 0, "replaying"},
		{"inspect Events", 0, "group search: 3 ready"},
		{"replay Events --group search --since yesterday --yes", 2, "--since is a time"},
		{"replay Events --since start --yes", 2, `"group" not set`},
		{"replay Paid --group billing --since start --yes", 1, "Paid has no history"},
		{"group delete Events --group search --yes", 0, "deleted Events, group search"},
		{"group delete Events --group search --yes", 1, "has no group"},
		{"dead list main.Sent:to=7 --undeclared", 0, `(?s)1 dead letter.*hello`},
		{"dead requeue main.Sent:to=7 --undeclared --yes", 0, "requeued 1 dead letter"},
		{"inspect main.Sent:to=7 --undeclared", 0, "group mail: 1 ready"},
		{"group delete main.Sent:to=7 --undeclared --group mail --yes", 0, "deleted"},
	})
}
