package watermillredis_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

var features = tests.Features{
	Persistent:                          true,
	ConsumerGroups:                      true,
	GuaranteedOrder:                     true,
	GuaranteedOrderWithSingleSubscriber: true,
}

func pubSub(t *testing.T, rdb redis.UniversalClient, group string) (message.Publisher, message.Subscriber) {
	c := newClient(t, rdb)
	return newPublisher(t, c), newSubscriber(t, watermillredis.SubscriberConfig{
		Client: c, ConsumerGroup: group, MaxAttempts: queue.Unlimited, Backoff: queue.NoBackoff, CloseTimeout: time.Second,
	})
}

func TestConformance(t *testing.T) {
	rdb := redistest.Start(t).Client(t)
	tests.TestPubSub(t, features,
		func(t *testing.T) (message.Publisher, message.Subscriber) {
			return pubSub(t, rdb, watermillredis.DefaultGroup)
		},
		func(t *testing.T, group string) (message.Publisher, message.Subscriber) { return pubSub(t, rdb, group) },
	)
}

func TestConformanceWithHistory(t *testing.T) {
	t.Parallel()
	rdb, features := redistest.Start(t).Client(t), features
	features.NewSubscriberReceivesOldMessages = true
	features.GenerateTopicFunc = func(tests.TestContext) string { return "Events" }
	tests.TestNewSubscriberReceivesOldMessages(t, tests.TestContext{TestID: tests.NewTestID(), Features: features},
		func(t *testing.T) (message.Publisher, message.Subscriber) {
			// With a group in the schema, only the history has the old messages for others.
			c := newClient(t, rdb)
			queue.NewRetainedTopic(c, runtime.Name{Object: "Events"}, queue.Config[[]byte]{Groups: []string{"listed"}, Retain: never})
			return newPublisher(t, c), newSubscriber(t, config{Client: c, ConsumerGroup: watermill.NewUUID(), FromStart: true})
		})
}

const (
	serverVariable = "RGEN_RECONNECT_TO"
	restartRequest = "please restart the server"
)

// Watermill's reconnect test reads its list of published messages while another of its goroutines
// appends to it. So it runs in a child process that reports no races, and asks this one to restart
// the server.
func TestConformanceReconnect(t *testing.T) {
	if addr := os.Getenv(serverVariable); addr != "" {
		reconnect(t, redistest.Direct(t, redistest.Endpoint{Addrs: []string{addr}}))
		return
	}
	t.Parallel()
	server := redistest.Start(t, redistest.AOF())
	self, err := os.Executable()
	must.Do(err)
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	child.Env = append(os.Environ(), serverVariable+"="+server.Addr(), "GORACE=report_bugs=0 atexit_sleep_ms=0")
	output, err := child.StdoutPipe()
	must.Do(err)
	child.Stderr = child.Stdout
	must.Do(child.Start())

	restarts := 0
	var log strings.Builder
	for lines := bufio.NewReader(output); err == nil; {
		var line string
		switch line, err = lines.ReadString('\n'); strings.TrimSpace(line) {
		case restartRequest:
			server.Restart()
			restarts++
		case "publishing message":
		default:
			log.WriteString(line)
		}
	}
	if err := child.Wait(); err != nil || restarts != 2 {
		t.Fatalf("%v after %d restarts:\n%.5000s", err, restarts, &log)
	}
}

func reconnect(t *testing.T, rdb redis.UniversalClient) {
	features := features
	features.RestartServiceCommand = []string{"echo", restartRequest}
	tests.TestReconnect(t, tests.TestContext{TestID: tests.NewTestID(), Features: features},
		func(t *testing.T) (message.Publisher, message.Subscriber) {
			pub, sub := pubSub(t, rdb, watermillredis.DefaultGroup)
			late, err := message.MessageTransformSubscriberDecorator(holdLast(10000))(sub)
			must.Do(err)
			return pub, late
		})
}

// holdLast delays the nth distinct message, so that the suite can list it before it compares.
func holdLast(n int) func(*message.Message) {
	seen := map[string]bool{}
	return func(msg *message.Message) {
		if seen[msg.UUID] = true; len(seen) == n {
			time.Sleep(2 * time.Second)
		}
	}
}
