package queue

import (
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

// State is where a message stands.
type State string

// The states of a message.
const (
	StateReady   State = "ready" // due, though a key, a limit or a pause may hold it back
	StateDelayed State = "delayed"
	StateLeased  State = "leased"
	StateDead    State = "dead"
	StateDone    State = "done"
	StateAborted State = "aborted" // its handler may still be running
)

// Job is what Redis holds of a message at one moment.
type Job[V any] struct {
	ID        string
	State     State
	Attempt   int    // the attempts so far, with one that is running
	LastError string // of the last attempt that failed
	Progress  Progress

	// Time is when it fell or falls due. For a leased job it is when the lease ends, and for one that
	// has ended, when that was.
	Time time.Time

	Value   V     // the zero value if Err is set
	Err     error // why the value cannot be decoded, or nil
	Headers map[string]string

	// Key, Tenant and Priority are what the message is scheduled by. A key or tenant of over about
	// 128 bytes is shortened.
	Key, Tenant string
	Priority    int64
}

// Progress is what the handler of a job last reported in its latest attempt, or zero.
type Progress struct{ Done, Total int }

// readState fills in what a message's stored state says. See lua/lib/state.lua.
func (j *Job[V]) readState(state string) {
	state, _, _ = strings.Cut(state, labelsMark)
	parts := strings.Split(state, ";")
	for _, note := range parts[1:] {
		if text, ok := strings.CutPrefix(note, "e"); ok {
			j.LastError = strings.ToValidUTF8(unescaped(text), "")
		} else if text, ok := strings.CutPrefix(note, "p"); ok {
			done, total, _ := strings.Cut(text, "/")
			j.Progress = Progress{int(script.Int(done)), int(script.Int(total))}
		}
	}
	attempts, _, leased := strings.Cut(parts[0], " ")
	attempts, crashed := strings.CutSuffix(attempts, "!")
	j.Attempt, _ = strconv.Atoi(attempts)
	if crashed && !leased {
		j.LastError = "its lease expired: the consumer died or was cut off"
	}
}

// readJob returns a job with what its labels and its envelope say.
func (q Queue[V]) readJob(id string, state State, millis, labels, sealed string) Job[V] {
	j := Job[V]{ID: id, State: state, Time: time.UnixMilli(script.Int(millis)).UTC()}
	j.Tenant, j.Key, j.Priority = parseLabels(labels)
	var payload []byte
	if j.Headers, _, payload, j.Err = envelope.Open(sealed); j.Err != nil {
		return j
	}
	if value, err := core.Decode(q.codec, payload); err != nil {
		j.Err = err
	} else {
		j.Value = value
	}
	return j
}
