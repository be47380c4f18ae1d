package journal

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
)

var replyOp = load("run_reply", script.Writes).Unguarded()

// maxReplies is how many one script stores.
const maxReplies = 256

// Caller is the run that a job belongs to.
type Caller struct {
	Workflow   string // its label
	ID, Serial string
}

// JobID returns the id of one of an entry's jobs, which no other job has: "WORKFLOW/RUN/SERIAL/STEP.INDEX".
func (c Caller) JobID(e *Entry, index int) string {
	return c.Workflow + "/" + c.ID + "/" + c.Serial + "/" + Place(e, index)
}

// Place returns what a journal knows one of an entry's jobs by.
func Place(e *Entry, index int) string { return strconv.Itoa(e.Order) + "." + strconv.Itoa(index) }

// ParseJobID reverses JobID. A run's id may have slashes, but the other parts have none.
func ParseJobID(id string) (c Caller, place string, ok bool) {
	parts := strings.Split(id, "/")
	n := len(parts)
	if n < 4 {
		return c, "", false
	}
	return Caller{parts[0], strings.Join(parts[1:n-2], "/"), parts[n-2]}, parts[n-1], true
}

// Reply is the end of a job, as queuestore.ParseReply reads it.
type Reply struct{ Place, Payload string }

// PassOn stores the ends of jobs in the journal, unless it has them, or the run has ended.
func (r Run) PassOn(ctx context.Context, replies []Reply) error {
	for some := range slices.Chunk(replies, maxReplies) {
		args := []any{r.ID, r.Serial}
		for _, reply := range some {
			args = append(args, reply.Place, reply.Payload)
		}
		if _, err := r.Queue.Object.Send(ctx, script.Run(r.wide(replyOp, args...))); err != nil {
			return err
		}
	}
	return nil
}
