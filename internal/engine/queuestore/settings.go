package queuestore

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/rate"
)

// Package queue exports and documents these two.
const (
	Unlimited               = -1
	NoBackoff time.Duration = -1
)

const (
	minLease = 100 * time.Millisecond

	// No lease is renewed before the reply to its claim has arrived. So that reply holds only what a
	// slow link carries well within the lease, and a larger record is read afterwards.
	attachedPerSecond = 64 << 10
	maxAttached       = 1 << 20
)

// Settings are a queue.Config without its type. See there for what each means.
type Settings struct {
	Lease               time.Duration
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
	Capacity            int
	Timeout             time.Duration
	Options
}

// Options are the settings that make calls wide.
type Options struct {
	Mask                       Mask
	MaxActive, TenantMaxActive int
	Rate, TenantRate, KeyRate  rate.Rate
	Dedupe, Keep               time.Duration
	Batches                    bool
	DebounceFor, DebounceMax   time.Duration // the field is the key
}

var defaults = Settings{Lease: 15 * time.Second, MaxAttempts: 10, Backoff: time.Second, MaxBackoff: 5 * time.Minute}

// over returns s with its zero fields taken from base.
func (s Settings) over(base Settings) Settings {
	return Settings{
		Lease:       cmp.Or(s.Lease, base.Lease),
		MaxAttempts: cmp.Or(s.MaxAttempts, base.MaxAttempts),
		Backoff:     cmp.Or(s.Backoff, base.Backoff),
		MaxBackoff:  cmp.Or(s.MaxBackoff, max(base.MaxBackoff, s.Backoff)),
		Capacity:    cmp.Or(s.Capacity, base.Capacity),
		Timeout:     cmp.Or(s.Timeout, base.Timeout),
		Options:     cmp.Or(s.Options, base.Options),
	}
}

func (s *Settings) check() error {
	switch {
	case s.Lease < minLease:
		return fmt.Errorf("a lease is at least %v, not %v", minLease, s.Lease)
	case s.MaxAttempts < Unlimited:
		return fmt.Errorf("MaxAttempts is positive or Unlimited, not %d", s.MaxAttempts)
	case s.Backoff < NoBackoff || s.MaxBackoff < 0:
		return fmt.Errorf("a backoff is positive or NoBackoff, not %v", min(s.Backoff, s.MaxBackoff))
	case s.Capacity < 0:
		return fmt.Errorf("a capacity is positive, not %d", s.Capacity)
	case s.Timeout < 0:
		return fmt.Errorf("a timeout is positive, not %v", s.Timeout)
	case s.MaxActive < 0 || s.TenantMaxActive < 0:
		return fmt.Errorf("a bound on active messages is positive, not %d", min(s.MaxActive, s.TenantMaxActive))
	case s.Dedupe < 0 || s.Keep < 0:
		return fmt.Errorf("a time to dedupe or keep is positive, not %v", min(s.Dedupe, s.Keep))
	case s.DebounceFor < 0 || s.DebounceMax != 0 && (s.DebounceFor == 0 || s.DebounceMax < s.DebounceFor):
		return fmt.Errorf("DebounceFor is positive and at most DebounceMax, but they are %v and %v", s.DebounceFor, s.DebounceMax)
	case s.DebounceFor > 0 && (s.Mask&ByKey == 0 || s.Batches):
		return errors.New("DebounceFor needs OrderBy, and does not go with Batches")
	case s.Mask&ByTenant == 0 && (s.TenantMaxActive > 0 || s.TenantRate != rate.Rate{}):
		return errors.New("TenantMaxActive and TenantRate need FairBy")
	case s.Mask&ByKey == 0 && s.KeyRate != rate.Rate{}:
		return errors.New("KeyRate needs OrderBy")
	}
	for _, r := range [...]rate.Rate{s.Rate, s.TenantRate, s.KeyRate} {
		if r != (rate.Rate{}) {
			if err := r.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// named is settings as lua/lib/keys.lua reads them into q.settings. Those that are not set are left out.
type named string

func (n named) flag(name string, on bool) named {
	if on {
		return n + "&" + named(name)
	}
	return n
}

func (n named) number(name string, value int64) named {
	return n.flag(name+"="+strconv.FormatInt(value, 10), value != 0)
}

func (n named) rate(name string, r rate.Rate) named {
	text, unset := rate.Encode(r)
	return n.flag(name+"="+text, unset == nil)
}

// encodedSettings are the settings that scripts get. Reading them costs Redis time, so each gets few.
type encodedSettings struct {
	narrow, wide named // for calls that add or end messages
	claim        named // what a claim needs besides
	debounce     named // for an offer under debounce
}

func (s *Settings) encode(sharded bool) (e encodedSettings) {
	e.narrow = e.narrow.flag("reach=shard", sharded).number("capacity", int64(s.Capacity))
	e.wide = e.narrow.flag("wide", true).
		number("max_active", int64(s.MaxActive)).
		number("keep", script.Millis(s.Keep)).
		number("dedupe", script.Millis(s.Dedupe))
	e.debounce = e.wide.number("debounce", script.Millis(s.DebounceFor)).number("debounce_max", script.Millis(s.DebounceMax))
	e.claim = e.claim.
		flag("batches", s.Batches).
		number("lease", script.Millis(s.Lease)).
		number("bytes", int64(min(s.Lease.Seconds()*attachedPerSecond, maxAttached))).
		number("mask", int64(s.Mask)).
		number("tenant_max_active", int64(s.TenantMaxActive)).
		rate("rate", s.Rate).
		rate("tenant_rate", s.TenantRate).
		rate("key_rate", s.KeyRate)
	return e
}

// Delay returns the backoff after a failed attempt. At the cap, the random part makes it shorter instead of longer.
func (s *Settings) Delay(attempt int) time.Duration {
	if s.Backoff == NoBackoff {
		return 0
	}
	d := s.MaxBackoff
	if doublings := attempt - 1; s.Backoff <= d>>doublings {
		d = s.Backoff << doublings
	}
	longest := d + min(d/4, s.MaxBackoff-d)
	shortest := min(d, max(longest-longest/5, s.Backoff))
	return shortest + rand.N(longest-shortest+1)
}

// MayClaimAhead reports whether a message may be claimed before a handler is free for it. That would
// defeat limits and debounce, and priorities unless tenants take turns. It keeps the order of a key.
func (o *Options) MayClaimAhead() bool {
	limited := o.MaxActive > 0 || o.TenantMaxActive > 0 || cmp.Or(o.Rate, o.TenantRate, o.KeyRate) != rate.Rate{}
	return !limited && o.DebounceFor == 0 && o.Mask&(ByTenant|ByPriority) != ByPriority
}

// AckMayUnblock reports whether an ack can let another message start.
func (o *Options) AckMayUnblock() bool {
	return o.Mask&ByKey != 0 || o.MaxActive > 0 || o.TenantMaxActive > 0
}
