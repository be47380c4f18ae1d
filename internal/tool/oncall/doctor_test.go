package oncall

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
)

func open(t *testing.T, config Config) *Session {
	t.Helper()
	if config.Prefix = "shop"; config.Schema == nil {
		config.Schema = parse(t, "")
	}
	s, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func diagnose(t *testing.T, config Config, check string) Finding {
	t.Helper()
	d, err := open(t, config).Doctor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return d.Findings[slices.IndexFunc(d.Findings, func(f Finding) bool { return f.Check == check })]
}

// scriptHook lets a test answer a client's scripts as another kind of server would.
type scriptHook func(ctx context.Context, cmd redis.Cmder, keys []any, next redis.ProcessHook) error

func (scriptHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (scriptHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h scriptHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !strings.HasPrefix(cmd.Name(), "eval") {
			return next(ctx, cmd)
		}
		return h(ctx, cmd, cmd.Args()[3:][:cmd.Args()[2].(int)], next)
	}
}

func TestDoctorSendsNoScriptWithoutKeys(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client(t)
	rdb.AddHook(scriptHook(func(ctx context.Context, cmd redis.Cmder, keys []any, next redis.ProcessHook) error {
		if len(keys) == 0 {
			t.Errorf("a script has no keys: %.60v", cmd.Args())
		}
		return next(ctx, cmd)
	}))
	if f := diagnose(t, Config{Redis: Borrow(rdb)}, "scripting"); f.Status != OK {
		t.Errorf("got %+v", f)
	}
}

func TestDoctorFindsAForbiddenCommand(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("app", "pw", "~* &* +@all -zadd"))
	config := Config{Redis: Borrow(server.Client(t, func(o *redis.Options) { o.Username, o.Password = "app", "pw" }))}
	if strings.HasPrefix(diagnose(t, config, "version").Found, "Redis 6.") {
		t.Skip("a script can check permissions from Redis 7 on")
	}
	if f := diagnose(t, config, "scripting"); f.Status != Fail || f.Found != "forbidden: zadd" {
		t.Errorf("got %+v", f)
	}
}
