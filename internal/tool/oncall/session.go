// Package oncall is what the command line and the dashboard do with a live Redis: it finds and reads
// the objects of a schema, acts on queues and locks, and checks a server's settings. It prints nothing.
package oncall

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime"
)

// DefaultScanLimit is how many keys of each primary a search looks at, unless the Config says.
const DefaultScanLimit = 10_000_000

// Config says where a schema's objects are.
type Config struct {
	Schema    *model.Schema
	Prefix    string
	Redis     Server
	Quorum    []Server // the servers of quorum locks, if any
	OneSlot   bool     // the application has runtime.OneSlotPerScript
	ScanLimit int      // how many keys of each primary a search for instances looks at
}

// setting says how the user gives a setting: by a flag, or by a field of dashboard.Config. Only a
// dashboard has a client that was not dialled from its address, and it may be the command's.
func (c *Config) setting(flag, field string) string {
	if c.Redis.Address.connect != nil {
		return flag
	}
	return "Config." + field + " (for rgen dashboard, " + flag + ")"
}

// A Session works on the objects of one schema. It borrows its servers, and is safe for concurrent use.
type Session struct {
	config Config
	rdb    redis.UniversalClient
	client *runtime.Client
}

// New returns a session. It does not contact Redis.
func New(config Config) (*Session, error) {
	if config.ScanLimit == 0 {
		config.ScanLimit = DefaultScanLimit
	}
	options := []runtime.Option{runtime.Prefix(config.Prefix), runtime.RetryFor(time.Second), runtime.Logger(slog.New(slog.DiscardHandler))} // it reports what fails
	if config.OneSlot {
		options = append(options, runtime.OneSlotPerScript())
	}
	if len(config.Quorum) > 0 {
		options = append(options, runtime.Quorum(Clients(config.Quorum)...))
	}
	client, err := runtime.New(config.Redis.Client, options...)
	if err != nil {
		return nil, err
	}
	(*core.Client)(client).Sender().ReadWithoutDel()
	return &Session{config: config, rdb: config.Redis.Client, client: client}, nil
}

// Close ends the session. It holds nothing in Redis, so there is no failure to report.
func (s *Session) Close() { _ = s.client.Close() }

// Place says where a report comes from.
type Place struct {
	Redis  string `json:"redis"`
	Prefix string `json:"prefix"`
}

// Place returns the session's address, without credentials, and its prefix.
func (s *Session) Place() Place { return Place{s.config.Redis.Address.String(), s.config.Prefix} }

// Ping returns an Outage unless the main Redis answers.
func (s *Session) Ping(ctx context.Context) error {
	if err := s.config.Redis.Ping(ctx); err != nil {
		return Outage{err}
	}
	return nil
}

func (s *Session) servers() []Server { return slices.Concat([]Server{s.config.Redis}, s.config.Quorum) }

// now returns the time on the server that has key.
func (s *Session) now(ctx context.Context, key string) (time.Time, error) {
	rdb, err := s.config.Redis.PrimaryFor(ctx, key)
	if err != nil {
		return time.Time{}, err
	}
	return rdb.Time(ctx).Result()
}
