package oncall

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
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
	Tenant   string            `json:"tenant,omitzero"`
	Key      string            `json:"key,omitzero"`
	Batch    string            `json:"batch,omitzero"` // of which it is a member, or tells the end
	Kept     bool              `json:"-"`              // it is only the record of how a job ended
	Value    Value             `json:"value"`
	Result   *Value            `json:"result,omitzero"`
	Run      *Run              `json:"run,omitzero"` // of a workflow; its state says more than the message's
}

// Progress is how far something is.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

func (p Progress) String() string { return fmt.Sprintf("%d of %d", p.Done, p.Total) }

// Ended reports whether the message is only remembered.
func (m Message) Ended() bool {
	return m.Kept || m.State == queuestore.Done || m.State == queuestore.Aborted
}

// When words the message's time.
func (m Message) When() string {
	switch m.State {
	case gone:
		return "it has ended, and is no longer kept"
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

// unwrapped shows a failure with the value of the message that died, and what else it tells as headers.
func unwrapped(failure queuestore.Job) queuestore.Job {
	dead, err := queuestore.ParseFailure(failure.Payload)
	if err == nil {
		failure.Headers = map[string]string{"id": dead.ID, "attempts": strconv.Itoa(dead.Attempt), "reason": dead.LastError}
		failure.Payload, failure.Size = dead.Payload, dead.Size+failure.Size-len(failure.Payload)
	}
	return failure
}

func (h QueueHandle) message(stored queuestore.Job, now time.Time) Message {
	if h.tellsOfFailures() {
		stored = unwrapped(stored)
	}
	m := Message{
		ID: stored.ID, State: stored.State, Attempts: stored.Attempt, Time: stored.Time, In: Millis(stored.Time.Sub(now)),
		Reason: stored.LastError, Headers: stored.Headers, Value: decodeStart(h.values, stored.Payload, stored.Size),
		Tenant: stored.Tenant, Key: stored.Key, Batch: stored.Batch,
	}
	if h.tellsOfBatches() {
		if status, err := queuestore.ParseBatchStatus(string(stored.Payload)); err == nil {
			m.Value, m.Batch = encode(batchOf(status)), status.ID
		}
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

// stored gives visit the messages in a state, as Redis has them, until it has taken a page of them. With
// page.CutAt it makes at most that many script runs, so huge messages make it a short one.
// It returns where the next page starts, or "".
func (h QueueHandle) stored(ctx context.Context, state string, page Page, runs int, visit func(queuestore.Job) (taken bool)) (string, error) {
	request := queuestore.PageRequest{State: state, After: page.At, Count: page.Limit, CutAt: page.CutAt, Near: page.Only}
	for ; request.Count > 0 && (runs > 0 || page.CutAt == 0); runs-- {
		found, err := h.queue.Page(ctx, request)
		if err != nil {
			return "", h.session.explain(err)
		}
		for _, job := range found.Jobs {
			if visit(job) {
				request.Count--
			}
		}
		if request.After = found.Next; found.Next == "" {
			break
		}
	}
	return request.After, nil
}

// filteredRuns bounds the script runs that look for a page of one tenant's or key's messages.
const filteredRuns = 100

// Messages returns a page of those in one of the States, and where the next page starts, or "".
func (h QueueHandle) Messages(ctx context.Context, state string, page Page) (messages []Message, next string, _ error) {
	now, err := h.session.now(ctx, h.Key)
	if err != nil {
		return nil, "", h.session.explain(err)
	}
	runs := pageRuns
	if page.Only != (Filter{}) {
		runs = filteredRuns
	}
	if page.Only.Key != nil && h.Target.Object.FairBy == nil {
		page.Only.Tenant = new("") // which every message has, and which makes the key quick to find
	}
	messages = []Message{}
	next, err = h.stored(ctx, state, page, runs, func(job queuestore.Job) bool {
		admitted := page.Only.Admits(job.Placement)
		if admitted {
			messages = append(messages, h.message(job, now))
		}
		return admitted
	})
	if err == nil {
		err = h.withRuns(ctx, messages, page.CutAt, true)
	}
	return messages, next, err
}

// LookUp returns the job with an id. Dead letters have no index, so if there is no such job it looks
// for letters with that id among those of the page.
func (h QueueHandle) LookUp(ctx context.Context, id string, page Page) ([]Message, error) {
	// A run is read after its message. If it has died in between, only a second look finds its letter.
	diedMeanwhile := func(m Message) bool {
		return m.Run != nil && m.Run.State == queuestore.Dead && m.State != queuestore.Dead
	}
	for again := false; ; again = true {
		found, err := h.lookUp(ctx, id, page)
		if err == nil {
			err = h.withRuns(ctx, found, page.CutAt, false)
		}
		if err != nil || again || !slices.ContainsFunc(found, diedMeanwhile) {
			return found, err
		}
	}
}

func (h QueueHandle) lookUp(ctx context.Context, id string, page Page) ([]Message, error) {
	job, ok, err := h.queue.Job(ctx, queuestore.LookUp{ID: id, CutAt: page.CutAt, WithResult: true})
	if err != nil {
		return nil, h.session.explain(err)
	}
	now, err := h.session.now(ctx, h.Key) // afterwards, or the letter of a job that has just died would be too new
	if err != nil {
		return nil, h.session.explain(err)
	}
	if !ok || job.State == queuestore.Dead {
		if letters, err := h.lettersByID(ctx, []string{id}, page, now); err != nil || len(letters) > 0 || !ok {
			return letters, err
		}
	}
	return []Message{h.job(job, now)}, nil
}

// lettersByID looks once through the dead letters of a page.
func (h QueueHandle) lettersByID(ctx context.Context, ids []string, page Page, now time.Time) (found []Message, _ error) {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	_, err := h.stored(ctx, queuestore.Dead, page, max(page.Limit/100, 1), func(m queuestore.Job) bool {
		if wanted[m.ID] && !m.Time.After(now) && (page.Limit == everything || len(found) < maxSameID) {
			found = append(found, h.message(m, now))
		}
		return true
	})
	return found, err
}

// job is message for what was read by its id, and so is not a dead letter even if it is dead.
func (h QueueHandle) job(stored queuestore.Job, now time.Time) Message {
	m := h.message(stored, now)
	m.Kept = stored.State == queuestore.Dead
	return m
}

const (
	everything = math.MaxInt // as the limit of a page
	maxSameID  = 5           // letters that a bounded look-up returns
)
