package queuestore

import (
	"slices"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// How many of a queue's keys a narrow call passes. Each costs Redis time, so the common calls of a queue
// without options pass only those that they need. A wide call passes all of keyspace.QueueParts.
const (
	upToState  = 3
	upToLeased = 4
	upToDead   = 5
	upToPaused = 7
)

// keysOf returns all keys of a queue. They share one allocation, as handles with params are made for each call.
func keysOf(main string) []string {
	text := make([]byte, 0, len(keyspace.QueueParts)*(len(main)+len("/batch-index")))
	for _, part := range keyspace.QueueParts[1:] {
		text = append(append(append(text, main...), '/'), part...)
	}
	keys, rest := append(make([]string, 0, len(keyspace.QueueParts)), main), string(text)
	for _, part := range keyspace.QueueParts[1:] {
		size := len(main) + 1 + len(part)
		keys, rest = append(keys, rest[:size]), rest[size:]
	}
	return keys
}

// width returns the keys and settings of a call that needs only the first few keys, unless the queue uses options.
func (q *Queue) width(narrow int) ([]string, named) {
	if q.Options != (Options{}) || q.learnt.metOptions.Load() {
		return q.keys, q.encoded.wide
	}
	return q.keys[:narrow:narrow], q.encoded.narrow
}

// withRegistry adds the registry of a group's topic to keys, and returns the argument that names the
// group. For a queue that is no group it changes nothing, and the argument is empty.
func (q *Queue) withRegistry(keys []string) (_ []string, group string) {
	if q.parent == nil {
		return keys, ""
	}
	return append(slices.Clip(keys), q.parent.registry()), "=" + keyspace.Escape(q.group)
}

func (q *Queue) deadKey() string { return q.keys[upToDead-1] }

func (q *Queue) idleKey() string {
	return keyspace.Idle(q.Object.Client.Settings().Prefix, q.Object.Key)
}

// WakeChannel is where consumers hear that there may be a message, or of a pause. See ParseWakeup.
func (q *Queue) WakeChannel() notify.Channel { return q.channel("wake") }

// AbortChannel is where consumers hear the ids of aborted messages.
func (q *Queue) AbortChannel() string { return q.Object.Key + "/abort" }

func (q *Queue) roomChannel() string { return q.Object.Key + "/room" }
