package oncall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/lock"
)

// Lock is the state of a lock or a semaphore.
type Lock struct {
	Holds   int      `json:"holds"`
	Holders []Holder `json:"holders"`          // the first 100, oldest first
	Waiters *int     `json:"waiters"`          // nil where waiters leave no trace
	Permits int      `json:"permits,omitzero"` // of a semaphore, by the schema
	InUse   int      `json:"permits_in_use,omitzero"`
}

// A Holder is one hold. That of a Redisson lock has only Owner and LeaseLeft.
type Holder struct {
	Host      string    `json:"host,omitzero"`
	PID       int       `json:"pid,omitzero"`
	Owner     string    `json:"owner,omitzero"`
	Since     time.Time `json:"since,omitzero"`
	Age       *Millis   `json:"age_ms,omitzero"`
	LeaseLeft Millis    `json:"lease_left_ms"`
	Token     int64     `json:"token,omitzero"`
	Permits   int       `json:"permits"`
	Reader    bool      `json:"reader,omitzero"`
}

// Name says who holds it.
func (h Holder) Name() string {
	if h.Owner != "" {
		return h.Owner
	}
	return fmt.Sprintf("%s pid %d", h.Host, h.PID)
}

// Waiting returns the number of waiters, as far as it is known.
func (l *Lock) Waiting() int {
	if l.Waiters == nil {
		return 0
	}
	return *l.Waiters
}

// lockHandle is what the handles of all locks have.
type lockHandle interface {
	Info(context.Context) (lock.Info, error)
	ForceUnlock(context.Context) (bool, error)
}

// lockOf also reports whether the lock is fair, and so knows its waiters and can tell its holders.
func (s *Session) lockOf(t Target) (handle lockHandle, fair bool) {
	switch t.Object.Variant.Handle {
	case "QuorumMutex":
		return lock.NewQuorumMutex(s.client, t.name(), lock.Config{}), false
	case "RedissonMutex":
		template, _ := redissonKey(t.Object)
		return lock.NewRedissonMutex(s.client, t.name(), template, lock.Config{}), false
	}
	// A forced unlock grants the next token, which must come from where the application's do.
	tokens, _ := model.Setting[string](t.Object, "tokens")
	config := lock.Config{CounterTokens: tokens == "counter"}
	switch t.Object.Variant.Handle {
	case "RWMutex":
		return lock.NewRWMutex(s.client, t.name(), config), true
	case "Semaphore":
		return lock.NewSemaphore(s.client, t.name(), permits(t.Object), config), true
	}
	return lock.NewMutex(s.client, t.name(), config), true
}

func permits(o *model.Object) int {
	n, _ := model.Setting[int64](o, "permits")
	return int(n)
}

func (s *Session) readLock(ctx context.Context, t Target, r *Row, _ Page) error {
	handle, fair := s.lockOf(t)
	info, err := handle.Info(ctx)
	if err != nil {
		return err
	}
	r.Lock = &Lock{Holds: info.Holds, Holders: []Holder{}, Permits: permits(t.Object)}
	if fair {
		r.Lock.Waiters = &info.Waiters
	}
	if info.Holds == 0 {
		return nil
	}
	now, err := s.now(ctx, r.Key)
	if err != nil {
		return err
	}
	for _, h := range info.Holders {
		holder := Holder{
			Host: h.Host, PID: h.PID, Owner: h.Owner, Since: h.Since,
			LeaseLeft: Millis(h.LeaseLeft), Token: h.Token, Permits: h.Permits, Reader: h.Reader,
		}
		if !h.Since.IsZero() {
			holder.Age = new(Millis(max(now.Sub(h.Since), 0)))
		}
		r.Lock.Holders = append(r.Lock.Holders, holder)
	}
	if semaphore, ok := handle.(lock.Semaphore); ok {
		free, err := semaphore.Available(ctx)
		r.Lock.InUse = r.Lock.Permits - free
		return err
	}
	return nil
}

// HolderLearns says when a holder learns of a forced unlock.
func (l *Lock) HolderLearns() string {
	if l.Waiters == nil {
		return "finds out when it next renews or unlocks"
	}
	return "has been told"
}

// Fingerprints tell the present holds from any later ones.
func (l *Lock) Fingerprints() (prints []string) {
	for _, h := range l.Holders {
		prints = append(prints, fmt.Sprintf("%d/%d/%x", h.Token, h.Since.UnixMilli(), h.Owner))
	}
	return prints
}

// Unlock forces a lock open, and returns its state before, or nil if it was free. It changes nothing if there is a hold
// that is not among those shown.
func (s *Session) Unlock(ctx context.Context, t Target, shown []string) (*Lock, error) {
	present, err := s.Instance(ctx, t, Page{})
	if err != nil || present.Lock.Holds == 0 {
		return nil, err
	}
	for _, hold := range present.Lock.Fingerprints() {
		if !slices.Contains(shown, hold) {
			return nil, fmt.Errorf("%s has a new holder by now, so nothing was unlocked", t)
		}
	}
	handle, _ := s.lockOf(present.Target)
	if held, err := handle.ForceUnlock(ctx); err != nil || !held {
		return nil, s.explain(err)
	}
	return present.Lock, nil
}

// Sharing says how a lock is shared, such as "(2 of 3 permits)", or returns "".
func (l *Lock) Sharing() string {
	var notes []string
	switch {
	case l.Permits > 0:
		notes = append(notes, fmt.Sprintf("%d of %d permits", l.InUse, l.Permits))
	case len(l.Holders) > 0 && l.Holders[0].Reader:
		notes = append(notes, "reading")
	}
	if l.Holds > 1 {
		notes = append(notes, Counted(l.Holds, "holds"))
	}
	if len(notes) == 0 {
		return ""
	}
	return "(" + strings.Join(notes, ", ") + ")"
}
