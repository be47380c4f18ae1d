package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/cli"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const shopSchema = "testdata/oncall.yaml"

// TestOnCall gives each script the shop's schema, and a server of its own at $ADDR and $REDIS_URL.
func TestOnCall(t *testing.T) {
	params := scripts("testdata/oncall")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		tb := env.T().(testing.TB)
		server := redistest.Start(tb)
		env.Setenv("ADDR", server.Addr())
		env.Setenv("REDIS_URL", "redis://"+server.Addr())
		env.Values["shop"], env.Values["server"] = openShop(tb, server), server
		schema, err := os.ReadFile(shopSchema)
		return errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, "rgen.yaml"), schema, 0o600), setup(env))
	}
	params.Cmds["shop"], params.Cmds["redis"] = shopCommand, redisCommand
	testscript.Run(t, params)
}

// shopCommand is the script command "shop ACTION", which acts as the application.
func shopCommand(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value("shop").(*shop)
	ctx := s.tb.Context()
	switch args[0] {
	case "fill":
		s.fill()
	case "wait":
		s.addWaiter()
	case "handed-over":
		select {
		case next := <-s.waiter:
			if next.Token() <= s.holder.Token() {
				ts.Fatalf("the token did not rise")
			}
		case <-time.After(time.Minute):
			ts.Fatalf("the waiter did not get the lock")
		}
		select {
		case <-s.holder.Context().Done():
		case <-time.After(time.Minute): // far sooner than a renewal
		}
		if cause := context.Cause(s.holder.Context()); !errors.Is(cause, lock.ErrLost) {
			ts.Fatalf("the old holder was told: %v", cause)
		}
	case "offer":
		s.check(s.fulfil.Offer(ctx, orderNumber(99), queue.ID(args[1])))
	case "quorum":
		var urls []string
		clients := make([]redis.UniversalClient, 3)
		var servers []*redistest.Server
		for i := range clients {
			servers = append(servers, redistest.Start(s.tb))
			urls, clients[i] = append(urls, "redis://"+servers[i].Addr()), servers[i].Client(s.tb)
		}
		servers[0].Kill()
		voter := openShop(s.tb, ts.Value("server").(*redistest.Server), runtime.Quorum(clients...), runtime.RetryFor(0))
		s.check(lock.NewQuorumMutex(voter.client, name("Payout", "id", 3), long).Lock(ctx))
		ts.Setenv("REDIS_QUORUM_URLS", strings.Join(urls, " "))
	case "kill-redis":
		_ = s.client.Close()
		ts.Value("server").(*redistest.Server).Kill()
	case "freeze-redis":
		ts.Value("server").(*redistest.Server).Pause()
	default:
		ts.Fatalf("unknown action %q", args[0])
	}
}

// redisCommand is the script command "redis COMMAND ARGS...".
func redisCommand(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value("shop").(*shop)
	var words []any
	for _, arg := range args {
		words = append(words, arg)
	}
	ts.Check(s.rdb.Do(s.tb.Context(), words...).Err())
}

// onCall runs a command line on the shop's schema, and fails the test unless it exits with code.
func onCall(t *testing.T, code int, stdin io.Reader, args ...string) string {
	t.Helper()
	var out strings.Builder
	if got := cli.Run(t.Context(), append(args, "-f", shopSchema), stdin, &out, &out); got != code {
		t.Fatalf("%v: exit code %d, want %d\n%s", args, got, code, &out)
	}
	return out.String()
}

func expect(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Errorf("no match for %s in:\n%s", pattern, out)
		}
	}
}

// everyInstance names an instance of each kind that the shop fills.
var everyInstance = []string{
	"Orders 7", "Seats Aida 4", `Spots {"col":2,"row":1}`, "Migration", "Goods 5", "Catalog", "Exports", "Batch night",
	"Stock", "Carts 1", "Profile 1", "History", "Taken", "OrderIDs", "Shops", "Active", "Visitors",
	"Fulfil", "Inbox acme", "Unpaid", "Paid", "Changed tea", "Bills", "Bills b1", "Nightly", "API acme", "Top", "Top cy",
}

func TestInspectOnlyReads(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("viewer", "pw", "~* +@read -keys +eval +evalsha +time +ping +info +pubsub"))
	s := openShop(t, server).fill()
	url := "--redis=redis://viewer:pw@" + server.Addr()
	onCall(t, 0, nil, "inspect", url)
	onCall(t, 0, nil, "dead", "list", "Fulfil", url)
	for _, instance := range everyInstance {
		for _, format := range []string{"--json=false", "--json"} {
			out := onCall(t, 0, nil, append(strings.Fields("inspect "+instance), url, format)...)
			if strings.ContainsAny(out, "\x1b\u009b\u202e") || format == "--json" && !json.Valid([]byte(out)) {
				t.Errorf("%s %s is not fit to print: %q", instance, format, out)
			}
		}
	}
	// The log also has the refusals that a script ignores.
	denials, err := s.rdb.ACLLog(t.Context(), 100).Result()
	s.check(err)
	for _, denial := range denials {
		if !strings.HasPrefix(denial.Object, "client") { // go-redis introduces itself
			t.Errorf("inspect tried %s", denial.Object)
		}
	}
}

func TestOnCallOnEveryTopology(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, top redistest.Target, flags ...string) {
		openShop(t, top).fill()
		do := func(line string) string { return onCall(t, 0, nil, append(strings.Fields(line), flags...)...) }
		expect(t, do("inspect"), `^Orders id=7 `, `^Orders id=8 `, `^Orders id=10 `, `^Orders id=100 `, `^Goods id=5 `,
			`^Carts user=1 `, `^Inbox tenant=acme `, `^Changed sku=tea .* 1 subscribed client$`)
		expect(t, do("inspect Fulfil"), `^ready +order-5 `)
		expect(t, do("inspect Stock"), `^"milk" `)
		expect(t, do("unlock Orders 7 --yes"), `^unlocked Orders id=7`)
		expect(t, do("dead requeue Paid --group billing --yes"), `requeued 1 dead letter$`)
		expect(t, do("pause Paid"), `^paused Paid, group audit$`)
		expect(t, do("abort Bills b3 --yes"), `^aborted`)
		expect(t, do("trigger Nightly"), `^triggered`)
		expect(t, do("dead purge Inbox --yes"), `deleted 1 dead letter$`)
		expect(t, do("doctor"), `^ok +scripting`, `^ok +channels`)
	}
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		top := redistest.StartCluster(t)
		addr := top.Endpoint().Addrs[0]
		run(t, top, "--redis=redis+cluster://"+addr)
		odd := top.Primaries()[1]
		if err := odd.Client(t).ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err(); err != nil {
			t.Fatal(err)
		}
		expect(t, onCall(t, 0, nil, "doctor", "--redis=redis+cluster://"+addr), `3 servers$`, `^warn +eviction: allkeys-lru.*\n +on `+odd.Addr()+`$`, `^ok +replicas: 1 online`)
		expect(t, onCall(t, 1, nil, "inspect", "--redis=redis://"+addr), `\Argen: .* use the scheme redis\+cluster://\n\z`)
	})
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		top := redistest.StartSentinel(t)
		at := top.Endpoint()
		run(t, top, "--redis=redis+sentinel://"+at.Addrs[0]+"?addr="+at.Addrs[1]+"&master_name="+at.MasterName)
		expect(t, onCall(t, 1, nil, "inspect", "--redis=redis://"+at.Addrs[0]), `\Argen: .* use the scheme redis\+sentinel://\n\z`)
		expect(t, onCall(t, 1, nil, "inspect", "--redis=redis+sentinel://"+at.Addrs[0]+"?master_name=other"), `\Argen: .*master_name.*\n\z`)
		if err := top.Primary().Client(t).Do(t.Context(), "acl", "setuser", "app", "on", ">a+b", "~*", "+@all").Err(); err != nil {
			t.Fatal(err)
		}
		withPlus := "--redis=redis+sentinel://" + at.Addrs[0] + "?master_name=" + at.MasterName + "&username=app&password=a"
		expect(t, onCall(t, 1, nil, "inspect", "Migration", withPlus+"+b"), `refused .* write it as %2B`)
		onCall(t, 0, nil, "inspect", "Migration", withPlus+"%2Bb")
		expect(t, onCall(t, 1, nil, "doctor", "--redis=redis://"+redistest.Replicas(top, top.Primary())[0].Addr()), `^fail +replicas: this server is a replica`)
	})
	t.Run("tls", func(t *testing.T) {
		t.Parallel()
		server := redistest.Start(t, redistest.TLS())
		run(t, server, "--redis=rediss://"+server.Addr(), "--cacert="+server.CertFile())
		expect(t, onCall(t, 1, nil, "inspect", "--redis=rediss://"+server.Addr()), `\Argen: cannot reach .*certificate.*--cacert.*\n\z`)
		expect(t, onCall(t, 1, nil, "inspect", "--redis=redis://"+server.Addr()), `\Argen: cannot reach .*rediss\)\n\z`)
	})
}

// slowYes is a person who says yes after something else has happened.
type slowYes func()

func (meanwhile slowYes) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "y\n"), nil
}

func TestYesCoversOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, ctx, url := openShop(t, server).fill(), t.Context(), "--redis=redis://"+server.Addr()

	var next *lock.Lease
	expect(t, onCall(t, 1, slowYes(func() {
		s.check(s.holder.Unlock(ctx))
		next, _ = s.orders(7).Lock(ctx)
	}), "unlock", "Orders", "7", url), `has a new holder`)
	s.check(next.Unlock(ctx))

	expect(t, onCall(t, 0, slowYes(func() {
		time.Sleep(2 * time.Millisecond) // the time of a death is in milliseconds
		kill(s, s.fulfil, "fresh")
	}), "dead", "purge", "Fulfil", url), `deleted 3 dead letters$`)
	expect(t, onCall(t, 0, nil, "dead", "list", "Fulfil", url), `1 dead letter$`, `reason: fresh`)
}

func TestWatchFollowsChangesAndOutages(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := openShop(t, server)
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	r, w := io.Pipe()
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"inspect", "OrderIDs", "--watch", "--json", "--interval=100ms", "-f", shopSchema, "--redis=redis://" + server.Addr()}, nil, w, w)
		_ = w.Close()
	}()
	lines := bufio.NewScanner(r)
	await := func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("no line has %s", text)
	}
	await(`"count":0`)
	s.check(s.rdb.Set(ctx, "shop:v1:counter:{OrderIDs}", 5, 0).Err())
	await(`"count":5`)
	server.Kill()
	await("cannot reach")
	server.Restart()
	await(`"count":0`)
	interrupt()
	s.check(io.Copy(io.Discard, r))
	if got := <-code; got != 0 {
		t.Errorf("exit code %d", got)
	}
}
