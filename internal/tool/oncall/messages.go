package oncall

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/model"
)

// A Message is a message in any state.
type Message struct {
	ID       string            `json:"id"`
	State    string            `json:"state"` // one of the States; or done or aborted, while it is kept
	Attempts int               `json:"attempts"`
	Time     time.Time         `json:"time"`            // when it falls or fell due, its lease ends, or it ended
	In       Millis            `json:"-"`               // Time less Redis's present time
	Reason   string            `json:"reason,omitzero"` // the error of its last failed attempt
	Progress *Progress         `json:"progress,omitzero"`
	Headers  map[string]string `json:"headers,omitempty"`
	Value    Value             `json:"value"`
	Result   *Value            `json:"result,omitzero"`
}

// Progress is how far something is.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

func (p Progress) String() string { return fmt.Sprintf("%d of %d", p.Done, p.Total) }

// Ended reports whether the message is only remembered.
func (m Message) Ended() bool {
	return m.State == queuestore.Done || m.State == queuestore.Aborted
}

// When words the message's time.
func (m Message) When() string {
	switch m.State {
	case queuestore.Leased:
		return m.In.String() + " of lease left"
	case queuestore.Ready, queuestore.Delayed:
		return "due " + m.In.Relative()
	case queuestore.Dead:
		return "died " + m.In.String() + " ago"
	}
	if m.In > 0 {
		return "its handler has yet to return"
	}
	return "ended " + m.In.String() + " ago"
}

var errEnvelope = errors.New("not an envelope of this version of rgen")

func (h QueueHandle) message(stored queuestore.Job, now time.Time) Message {
	m := Message{
		ID: stored.ID, State: stored.State, Attempts: stored.Attempt, Time: stored.Time, In: Millis(stored.Time.Sub(now)),
		Reason: stored.LastError, Headers: stored.Headers, Value: decodeStart(h.values, stored.Payload, stored.Size),
	}
	if stored.Err != nil && m.Value.Size == 0 {
		m.Value = undecodable(stored.Payload, errEnvelope)
	}
	if o := h.values; stored.Result != nil && o.Result != nil {
		m.Result = new(decodeStart(holding(o.Result, model.Codec{Name: o.ResultCodec()}), stored.Result, stored.ResultSize))
	}
	if progress := Progress(stored.Progress); progress != (Progress{}) {
		m.Progress = &progress
	}
	return m
}

// stored yields a page of the messages in a state, as Redis has them. With page.CutAt it takes at most
// that many script runs, so huge messages make it a short one.
func (h QueueHandle) stored(ctx context.Context, state string, page Page, runs int) iter.Seq2[queuestore.Job, error] {
	return func(yield func(queuestore.Job, error) bool) {
		request := queuestore.PageRequest{State: state, Skip: page.Skip, Count: page.Limit, CutAt: page.CutAt}
		for ; request.Count > 0 && (runs > 0 || page.CutAt == 0); runs-- {
			found, err := h.queue.Page(ctx, request)
			if err != nil {
				yield(queuestore.Job{}, h.session.explain(err))
				return
			}
			for _, m := range found.Jobs {
				if !yield(m, nil) {
					return
				}
			}
			if request.After, request.Skip, request.Count = found.Next, 0, request.Count-len(found.Jobs); found.Next == "" {
				return
			}
		}
	}
}

// Messages returns a page of those in one of the States.
func (h QueueHandle) Messages(ctx context.Context, state string, page Page) ([]Message, error) {
	now, err := h.session.now(ctx, h.Key)
	if err != nil {
		return nil, h.session.explain(err)
	}
	messages := []Message{}
	for m, err := range h.stored(ctx, state, page, pageRuns) {
		if err != nil {
			return nil, err
		}
		messages = append(messages, h.message(m, now))
	}
	return messages, nil
}

// LookUp returns the job with an id. Dead letters have no index, so if there is no such job it looks
// for letters with that id among those of the page.
func (h QueueHandle) LookUp(ctx context.Context, id string, page Page) ([]Message, error) {
	now, err := h.session.now(ctx, h.Key)
	if err != nil {
		return nil, h.session.explain(err)
	}
	job, ok, err := h.queue.Job(ctx, queuestore.LookUp{ID: id, CutAt: page.CutAt, WithResult: true})
	if err != nil {
		return nil, h.session.explain(err)
	}
	if !ok || job.State == queuestore.Dead {
		if letters, err := h.lettersByID(ctx, []string{id}, page, now); err != nil || len(letters) > 0 || !ok {
			return letters, err
		}
	}
	return []Message{h.message(job, now)}, nil
}

// lettersByID looks once through the dead letters of a page.
func (h QueueHandle) lettersByID(ctx context.Context, ids []string, page Page, now time.Time) (found []Message, _ error) {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	for m, err := range h.stored(ctx, queuestore.Dead, page, max(page.Limit/100, 1)) {
		if err != nil {
			return nil, err
		}
		if m.Time.After(now) || page.Limit != everything && len(found) == maxSameID {
			break
		}
		if wanted[m.ID] {
			found = append(found, h.message(m, now))
		}
	}
	return found, nil
}

const (
	everything = math.MaxInt // as the limit of a page
	maxSameID  = 5           // letters that a bounded look-up returns
)
