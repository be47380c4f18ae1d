// Package core is what a runtime.Client and a runtime.Tx hold, and what every kind of object builds on.
package core

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/logs"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// IDLength is the length of a client's id, which starts each of its tickets.
const IDLength = 16

// Settings are a client's options, checked and with their defaults.
type Settings struct {
	Prefix        string
	RetryFor      time.Duration
	Replicas      int
	ReplicaWait   time.Duration
	NoWait        bool
	AllowEviction bool
	MaxValueSize  int
	Quorum        []redis.UniversalClient
	Logger        *logs.Logger
	Observers     []Hooks
	OneSlot       bool
}

// Server is the way to one Redis deployment.
type Server struct {
	Sender *script.Sender
	Hub    *notify.Hub
}

// Client has no exported fields, because runtime.Client is defined by it and would show them.
type Client struct {
	settings   Settings
	id         string
	server     Server
	broadcasts *notify.Hub
	quorum     []Server
	renewer    *watchdog.Renewer
	tickets    atomic.Uint64
	attached   sync.Map

	closing  context.Context
	begin    context.CancelCauseFunc
	transit  atomic.Int64
	active   atomic.Int64
	close    sync.Once
	unfollow func()
}

// TestClock is a Redis client whose server's clock can jump.
type TestClock interface {
	// Follow has the client told of each jump, until stop is called.
	Follow(c *Client) (stop func())
}

// NewClient returns a client that borrows rdb. It does no I/O.
func NewClient(rdb redis.UniversalClient, settings Settings) *Client {
	c := &Client{settings: settings, id: rand.Text()[:IDLength], renewer: watchdog.New(), unfollow: func() {}}
	c.closing, c.begin = context.WithCancelCause(context.Background())
	config := script.Config{
		Prefix: settings.Prefix, ClientID: c.id, RetryFor: settings.RetryFor, OneSlot: settings.OneSlot,
		AllowEviction: settings.AllowEviction, Logger: settings.Logger,
		NoWait: true, // a quorum's servers stand in for each other
	}
	for i, member := range settings.Quorum {
		config := config
		config.ClientID += "." + strconv.Itoa(i) // a member may be the main server as well
		c.quorum = append(c.quorum, Server{script.NewSender(member, config), notify.New(member)})
	}
	config.Replicas, config.ReplicaWait, config.NoWait = settings.Replicas, settings.ReplicaWait, settings.NoWait
	c.server = Server{script.NewSender(rdb, config), notify.New(rdb)}
	c.broadcasts = notify.New(rdb)
	if clock, ok := rdb.(TestClock); ok {
		c.unfollow = clock.Follow(c)
	}
	return c
}

// Settings returns the client's options, for reading.
func (c *Client) Settings() *Settings { return &c.settings }

// ID tells this client from all others.
func (c *Client) ID() string { return c.id }

// Sender returns the way to send calls.
func (c *Client) Sender() *script.Sender { return c.server.Sender }

// Hub returns the subscriber connection for wake-ups.
func (c *Client) Hub() *notify.Hub { return c.server.Hub }

// Broadcasts returns the subscriber connection for users' messages, which must not delay wake-ups.
func (c *Client) Broadcasts() *notify.Hub { return c.broadcasts }

// Quorum returns the independent servers of quorum locks.
func (c *Client) Quorum() []Server { return c.quorum }

// Renewer returns the scheduler of leases.
func (c *Client) Renewer() *watchdog.Renewer { return c.renewer }

// Ticket returns a name that no other call of any client has.
func (c *Client) Ticket() string { return c.id + strconv.FormatUint(c.tickets.Add(1), 36) }

// Attach returns the client's one value of type T, which it makes on first use. A value that loses
// a race for that is dropped, so create must have no effects.
func Attach[T any](c *Client, create func() *T) *T {
	var key *T
	value, ok := c.attached.Load(key)
	if !ok {
		value, _ = c.attached.LoadOrStore(key, create())
	}
	return value.(*T)
}
