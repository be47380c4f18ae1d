package script

import (
	"cmp"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A planned failover begins with a replica that stops confirming. Within holdFor, clients hear of the new primary.
	holdFor = 5 * time.Second

	// longestWait is the most that one WAIT takes of holdFor.
	longestWait = time.Second

	// heldAtMost is how much longer than RetryFor a call may take while writes are held. A failover
	// takes the replicas away one after another, and each starts holdFor anew.
	heldAtMost = 3 * holdFor
)

// replicas is how many of them must confirm a write to one primary: the most that were seen, until
// fewer have confirmed for holdFor and the primary is still the primary.
type replicas struct {
	count   atomic.Int32
	refused atomic.Bool               // the server does not allow WAIT
	failing atomic.Pointer[time.Time] // since when WAIT has had only errors that are not known as refusals

	mu      sync.Mutex
	short   *shortage // nil while all confirm
	lagging bool      // some replica may be online and yet not confirm
	offset  int64     // of the primary, at the last survey
}

type shortage struct {
	since, last time.Time
	lastWait    time.Time // when a WAIT last fell short
	fewest      int
	checking    bool
	checked     time.Time // when the primary was found to be still named as such

	// Behind a plain address, servers are told apart by their run_id.
	server string // the first that fell short
	named  string // the one that a new connection reached, at the last check
	moved  bool   // more than one has fallen short
}

// awaited returns how many replicas a write to n waits for.
func (s *Sender) awaited(n *node) int {
	if s.NoWait || n.refused.Load() {
		return s.Replicas
	}
	return max(int(n.count.Load()), s.Replicas)
}

// Replicated reports whether a write to key counts only once replicas have it, or may do so.
func (s *Sender) Replicated(key string) bool {
	n := s.nodeOf(key, s.slotOf(key))
	return !s.NoWait && (!n.known.Load() || s.awaited(n) > 0)
}

// wait is the WAIT that follows the writes of one round trip.
type wait struct {
	*redis.IntCmd
	replicas int
	server   *redis.StringCmd // during a shortage behind a plain address, the INFO that tells who answered
}

func (w wait) runID() string {
	if w.server == nil {
		return ""
	}
	return info(w.server.Val()).field("run_id")
}

func (s *Sender) newWait(n *node, replicas int) wait {
	timeout := min(longestWait, s.readTimeout/2)
	if s.Replicas > 0 {
		timeout = s.ReplicaWait
	}
	w := wait{IntCmd: redis.NewIntCmd(s.ctx, "wait", replicas, Millis(timeout)), replicas: replicas}
	w.SetErr(errNoReply)
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	if n.short != nil && s.plainAddress() {
		w.server = redis.NewStringCmd(s.ctx, "info", "server")
	}
	return w
}

// confirmation is what the answer to WAIT means for the writes before it. If it is empty, they count.
type confirmation struct {
	lost        error // there was no answer from a primary, so a resend must ask again
	unconfirmed error // for their callers
	hold        bool  // the writes are to be resent first
}

func (s *Sender) confirm(n *node, w wait, began time.Time) confirmation {
	got, err := w.Result()
	if err == nil {
		n.failing.Store(nil)
	}
	switch {
	case err == nil && int(got) >= w.replicas:
		n.allConfirmed(w.replicas)
		return confirmation{}
	case err == nil:
		if int(got) < int(n.count.Load()) && s.fellShort(n, int(got), w.runID(), began, true) && int(got) >= s.Replicas {
			return confirmation{}
		}
		err = fmt.Errorf("%d of %d", got, w.replicas)
	case codeOf(err) == "UNBLOCKED" || strings.Contains(err.Error(), "replica instances"):
		return confirmation{lost: errReplica}
	case !isFinal(err):
		return confirmation{lost: err}
	case s.Replicas == 0 && (isForbidden(err) || n.keepsFailing(began)):
		if !n.refused.Swap(isForbidden(err)) {
			s.warn(n, "cannot wait for replicas, so a failover can lose writes; allow WAIT", slog.Any("error", err))
		}
		return confirmation{}
	}
	return confirmation{unconfirmed: joined(ErrOutcomeUnknown, joined(ErrNotReplicated, err)), hold: int(got) >= s.Replicas}
}

// keepsFailing notes an error of a WAIT that left at began, and reports whether there were only errors for holdFor.
func (r *replicas) keepsFailing(began time.Time) bool {
	since := r.failing.Load()
	if since == nil {
		r.failing.CompareAndSwap(nil, new(began))
	}
	return since != nil && began.Sub(*since) >= holdFor
}

// hold reports whether a frame that too few replicas have confirmed is to be sent again.
func (s *Sender) hold(f *frame) bool {
	f.unsure, f.outage, f.soon = true, true, false
	s.held.Store(new(time.Now()))
	if !s.worthRetrying(f) {
		return false
	}
	for _, c := range f.calls {
		c.trouble.Store(&ErrNotReplicated)
	}
	return true
}

// grace returns how much longer than usual a call may take, because writes were held while it was pending.
func (s *Sender) grace(c *Call) time.Duration {
	if held := s.held.Load(); held != nil && held.After(c.began) {
		return heldAtMost
	}
	return 0
}

// holding reports whether a replica explains why writes are slow.
func (s *Sender) holding(now time.Time) bool {
	held := s.held.Load()
	return held != nil && now.Sub(*held) < 2*longestWait+s.ReplicaWait
}

func (r *replicas) allConfirmed(count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count >= int(r.count.Load()) {
		r.short = nil
	}
}

// countReplicas raises the count to what INFO shows, or notes that it shows too few.
func (s *Sender) countReplicas(n *node, told info, began time.Time) {
	r := &n.replicas
	r.mu.Lock()
	attached, online, current := int(told.number("connected_slaves")), 0, 0
	for i := range attached {
		replica := info("\n" + strings.NewReplacer(",", "\n", "=", ":").Replace(told.field("slave"+strconv.Itoa(i))))
		if state := replica.field("state"); state == "online" || state == "stable_sync" { // the second is Dragonfly's
			online++
			if !r.lagging || replica.number("offset") >= r.offset {
				current++
			}
		}
	}
	r.offset = told.number("master_repl_offset")
	if attached > 0 {
		n.company.Store(accompanied)
	} else {
		n.company.CompareAndSwap(untold, alone)
	}
	enough := current >= int(r.count.Load())
	if enough && (r.short == nil || time.Since(r.short.lastWait) > 2*longestWait+s.ReplicaWait) {
		r.count.Store(int32(current))
		r.short, r.lagging = nil, current < online
	}
	r.mu.Unlock()
	if !enough && !s.NoWait && n.written.Load() {
		server := ""
		if s.plainAddress() {
			server = told.field("run_id")
		}
		s.fellShort(n, current, server, began, false)
	}
}

// fellShort notes that only so many replicas kept up, by a WAIT or a survey that left at began. It
// reports whether that is enough from now on. It never is while two servers answer: a connection to
// the former primary would then confirm writes alone.
func (s *Sender) fellShort(n *node, got int, server string, began time.Time, waited bool) bool {
	r, now := &n.replicas, time.Now()
	r.mu.Lock()
	if r.short == nil || got < r.short.fewest || began.Sub(r.short.last) > holdFor {
		r.short = &shortage{since: began, fewest: got}
	}
	short, was := r.short, int(r.count.Load())
	short.last, short.server, r.lagging = now, cmp.Or(short.server, server), true
	short.moved = short.moved || differ(server, short.server)
	astray := differ(server, short.named)
	if astray {
		short.checked = time.Time{}
	}
	if waited {
		short.lastWait = now
	}
	lower := !short.checked.IsZero() && began.After(short.checked) && now.Sub(short.since) >= holdFor && got < was
	if lower {
		r.count.Store(int32(got))
		r.short = nil
	}
	check := !short.checking && short.checked.IsZero() && now.Sub(short.since) >= holdFor-longestWait
	short.checking = short.checking || check
	r.mu.Unlock()

	if astray {
		s.closeIdle(n) // its connection has just become idle
	}
	if lower {
		s.warn(n, "a replica has stopped confirming, and writes no longer wait for it", slog.Int("replicas", got), slog.Int("before", was))
	} else if s.cluster != nil {
		s.cluster.ReloadState(s.ctx)
	}
	if check {
		go func() {
			named, found := s.stillNamed(n)
			r.mu.Lock()
			defer r.mu.Unlock()
			short.checking, short.named = false, found
			if named {
				short.checked = time.Now()
				if short.moved || differ(found, short.server) { // connections that were busy have yet to show where they lead
					short.checked = short.checked.Add(2*longestWait + s.ReplicaWait)
				}
			}
		}()
	}
	return lower
}

// differ reports whether two run_ids are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
