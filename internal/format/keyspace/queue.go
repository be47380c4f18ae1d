package keyspace

import "strings"

// The parts of a queue's keys that more than its scripts know of. A key is the main key, a slash and a part.
const (
	QueueDead     = "dead"
	QueuePaused   = "paused"
	QueueEnded    = "ended"    // the main key of its queue of ended batches
	QueueReplies  = "replies"  // the main key of its queue of ended jobs that workflows wait for
	QueueFailures = "failures" // the main key of its queue of deaths
	TopicGroups   = "groups"
	topicGroup    = "group:"
	scheduleHead  = "schedule"
)

// QueueParts are the parts of the keys that a queue's scripts get, in their order. The main key has none.
var QueueParts = [...]string{
	"", "pending", "state", "leased", QueueDead, "turns", QueuePaused, "lines", "holders", "records", "expiry",
	"batches", "batch-index", "batch-members", QueueEnded, QueueEnded + "/pending", QueueEnded + "/state",
	QueueReplies, QueueReplies + "/pending", QueueReplies + "/state",
}

// HistoryState is the part of the key that says how far a topic's history and its groups are.
const HistoryState = "history/state"

// HistoryParts are the parts of the keys of a topic's history, in the order in which its scripts get them.
var HistoryParts = [...]string{"history", HistoryState, "history/ids", "history/early", "history/early/pending", "history/early/lines"}

// QueueAnchors are the parts of which a queue that exists has at least one, itself or in an inner queue.
var QueueAnchors = []string{"", TopicGroups, QueueDead, QueuePaused, scheduleHead, "records", "batches", QueueEnded, QueueFailures}

// GroupKey returns the main key of a group's queue. That of the default group is the topic's own,
// so that a topic with no other group is stored just like a queue.
func GroupKey(topic, group string) string {
	if group == "" {
		return topic
	}
	return topic + "/" + topicGroup + Escape(group)
}

// JournalKey returns the key of a run's journal, given the main key of the stored queue that has the run.
func JournalKey(queue, run string) string { return queue + "/run:" + Escape(run) }

// OwnPart strips from a part what names an inner queue: a topic's group, or the queue of ended batches, replies or failures.
func OwnPart(part string) string {
	if strings.HasPrefix(part, topicGroup) || strings.HasPrefix(part, QueueEnded) || strings.HasPrefix(part, QueueReplies) ||
		strings.HasPrefix(part, QueueFailures) {
		_, part, _ = strings.Cut(part, "/")
	}
	return part
}
