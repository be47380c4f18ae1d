package script

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A survey is due a second after the last, give or take a tenth. It goes with a batch that leaves in that
	// time, such as an idle consumer's, or else by itself at the end.
	surveyFrom  = 900 * time.Millisecond
	surveyEvery = 1100 * time.Millisecond

	// After this many surveys without a call, they stop, and the next write waits for one again.
	idleSurveys = 54

	// Reads from a lone server carry no witness, so one survey in this many goes on, to see it get a replica.
	watchEvery = 9

	// A volatile-* policy evicts nothing until the server is full, which this percentage of maxmemory foretells.
	nearlyFull = 80
)

// Whether a server has ever been seen to have a replica, or to be one.
const (
	untold = iota
	alone
	accompanied
)

// survey is what the sender has learnt about one primary. Calls only load its atomic fields.
type survey struct {
	known      atomic.Bool               // a write may leave
	company    atomic.Int32              // untold, alone or accompanied
	evicts     atomic.Pointer[error]     // why it cannot be trusted with a grant
	mayEvict   atomic.Bool               // also if that is allowed
	used       atomic.Bool               // since the last survey
	written    atomic.Bool               // ever
	surveying  atomic.Bool               // the timer runs
	interrupts atomic.Bool               // a connection has failed since the last probe
	dials      atomic.Uint32             // what Sender.dials returned at the last survey
	answered   atomic.Pointer[time.Time] // when the last survey left; nil once a batch has taken the next

	mu       sync.Mutex
	idle     int       // surveys since it was last used
	notUntil time.Time // no survey starts before
	refusals int       // of INFO, in a row
	warned   bool      // of such a refusal
	runID    string
	evicted  int64
}

// info is the text of INFO.
type info string

func (i info) field(name string) string {
	_, rest, _ := strings.Cut(string(i), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func (i info) number(name string) int64 { return Int(i.field(name)) }

// ready notes that a primary is in use, and makes a first write wait for the facts about it. Lanes do not
// share that wait, or one dead connection would hold up all of them.
func (s *Sender) ready(n *node, known, writes bool) error {
	if !n.used.Load() {
		n.used.Store(true)
	}
	if writes && !n.written.Load() {
		n.written.Store(true)
	}
	if known {
		return nil
	}
	if n.surveying.CompareAndSwap(false, true) {
		first := time.Duration(0)
		if writes {
			first = surveyEvery
		}
		time.AfterFunc(first, func() { s.surveyAgain(n) })
	}
	if !writes {
		return nil
	}
	return s.survey(n)
}

// surveyAgain keeps the facts about a primary fresh for as long as it is in use.
func (s *Sender) surveyAgain(n *node) {
	if last := n.answered.Load(); last != nil && time.Since(*last) < surveyFrom {
		time.AfterFunc(surveyEvery-time.Since(*last), func() { s.surveyAgain(n) })
		return
	}
	n.survey.mu.Lock()
	if n.idle++; n.used.Swap(false) {
		n.idle = 0
	}
	resting := n.idle > idleSurveys
	over := resting && n.company.Load() != alone || s.ctx.Err() != nil
	due := !time.Now().Before(n.notUntil) && (!resting || n.idle%watchEvery == 0)
	if due {
		n.notUntil = time.Now().Add(s.readTimeout) // unless this one is answered
	}
	n.survey.mu.Unlock()
	if over {
		n.surveying.Store(false)
		n.known.Store(false)
		return
	}
	if resting {
		n.known.Store(false)
	}
	time.AfterFunc(surveyEvery, func() { s.surveyAgain(n) })
	if due && s.survey(n) != nil && resting { // calls meet the same trouble, and report it
		n.company.CompareAndSwap(alone, untold)
	}
}

// question returns the INFO that is to follow the frames of a batch, or nil.
func (s *Sender) question(n *node, now time.Time) *redis.StringCmd {
	if last := n.answered.Load(); last == nil || now.Sub(*last) < surveyFrom || !n.answered.CompareAndSwap(last, nil) {
		return nil
	}
	cmd := redis.NewStringCmd(s.ctx, "info")
	cmd.SetErr(errNoReply)
	return cmd
}

// survey asks a primary about itself. An error means that it cannot take a write now.
func (s *Sender) survey(n *node) error {
	began := time.Now()
	told, refusal, err := s.askInfo(n)
	if err != nil {
		return s.surveyFailed(n, err, began)
	}
	return s.takeIn(n, told, refusal, began)
}

func (s *Sender) surveyFailed(n *node, err error, began time.Time) error {
	n.survey.mu.Lock()
	n.notUntil = time.Time{}
	n.survey.mu.Unlock()
	s.suspect(n, err, began)
	return err
}

// takeIn acts on the answer to a survey that left at began. Its error is survey's.
func (s *Sender) takeIn(n *node, told info, refusal error, began time.Time) error {
	if told.field("role") == "slave" {
		n.company.Store(accompanied)
		return s.surveyFailed(n, errReplica, began)
	}
	written, dials := n.written.Load(), s.dials(n)
	if refusal == nil {
		n.answered.Store(&began)
	}
	if refusal == nil && (told.field("role") == "" || told.field("maxmemory_policy") == "") {
		refusal = errors.New("INFO leaves out replication or memory")
	}
	another := s.note(n, told, refusal, written)
	if told.field("role") != "" {
		s.countReplicas(n, told, began)
	}
	if !written {
		return nil
	}
	reconnected := n.interrupts.Swap(false) || another
	if reconnected {
		n.refused.Store(false)
	}
	if reconnected || s.layout.Load() < anySlots {
		if err := s.probe(n); err != nil {
			n.interrupts.Store(true)
			s.suspect(n, err, began)
			return err
		}
	}
	n.dials.Store(dials)
	n.known.Store(n.surveying.Load())
	return nil
}

// askInfo tells a server that refuses INFO from one that cannot be reached. Some proxies refuse by hanging up.
func (s *Sender) askInfo(n *node) (told info, refusal, err error) {
	ctx := s.attempts.Load()
	for range 3 {
		cmd := redis.NewStringCmd(ctx, "info")
		switch err = s.ask(n, cmd); {
		case err == nil:
			return info("\n" + cmd.Val()), nil, nil
		case isFinal(err):
			return "", err, nil
		case isReply(err) || isTimeout(err) || isDialFailure(err) || ctx.Err() != nil:
			return "", nil, err
		}
		if other := s.ask(n, redis.NewIntCmd(ctx, "exists", s.absentKey(0))); other != nil && !isReply(other) {
			return "", nil, other
		}
	}
	return "", err, nil
}

// ask sends commands of the sender's own, once, and returns the first error among them.
func (s *Sender) ask(n *node, cmds ...redis.Cmder) (err error) {
	defer recoverHook(&err)
	var attempt sequence
	defer attempt.end()
	ctx, pipe := s.attempts.Load(), s.clientOf(n).Pipeline()
	for _, cmd := range cmds {
		cmd.SetErr(errNoReply)
		_ = pipe.Process(ctx, readCmd{cmd, &attempt})
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for _, cmd := range cmds {
		if cmd.Err() != nil {
			return cmd.Err()
		}
	}
	return nil
}

// note takes in all but the replicas, and reports whether another server has answered than before.
func (s *Sender) note(n *node, told info, refusal error, written bool) (another bool) {
	n.survey.mu.Lock()
	runID, evicted := told.field("run_id"), told.number("evicted_keys")
	another = runID != n.runID
	lost := evicted - n.evicted
	n.runID, n.evicted, n.notUntil = runID, evicted, time.Time{}
	if told == "" {
		n.notUntil = time.Now().Add(time.Second<<min(n.refusals, 6) - time.Second)
		n.refusals++
	} else {
		n.refusals = 0
	}
	warn := refusal != nil && written && !n.warned && (!s.NoWait || !s.AllowEviction)
	n.warned = n.warned || warn
	n.survey.mu.Unlock()

	if warn {
		s.warn(n, "cannot tell whether Redis has replicas or evicts keys; allow INFO", slog.Any("error", refusal))
	}
	policy := told.field("maxmemory_policy")
	if policy == "" {
		return another
	}
	risk := evictionRisk(policy, told.number("used_memory")-told.number("mem_not_counted_for_evict"), told.number("maxmemory"))
	if n.mayEvict.Store(risk != nil); s.AllowEviction {
		return another
	}
	if lost > 0 && !another && written {
		s.warn(n, "Redis is evicting keys, which may be locks or messages", slog.Int64("keys", lost), slog.String("maxmemory-policy", policy))
	}
	if risk != nil {
		n.evicts.Store(&risk)
	} else {
		n.evicts.Store(nil)
	}
	return another
}

func evictionRisk(policy string, used, limit int64) error {
	const advice = "set it to noeviction, or pass runtime.AllowEviction"
	switch {
	case policy == "noeviction" || limit == 0:
		return nil
	case !strings.HasPrefix(policy, "volatile-"):
		return fmt.Errorf("%w: maxmemory-policy is %s; %s", ErrEviction, policy, advice)
	case used*100 > limit*nearlyFull:
		return fmt.Errorf("%w: memory is %d%% full and maxmemory-policy is %s; %s", ErrEviction, used*100/limit, policy, advice)
	}
	return nil
}

func (s *Sender) warn(n *node, text string, attrs ...slog.Attr) {
	if s.Logger == nil {
		return
	}
	if addr := s.addressOf(n); addr != "" {
		attrs = append(attrs, slog.String("server", addr))
	}
	s.Logger.Warn(text, s.addressOf(n), attrs...)
}
