package journal

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// The operations of a pass. Each refuses with queuestore.ErrLost if the claim no longer has the run.
var (
	writeOp   = load("run_write", script.Writes).Unguarded()
	suspendOp = load("run_suspend", script.WritesWhenFull).Unguarded()
	endOp     = load("run_end", script.WritesWhenFull).Unguarded()
)

// ErrStopping refuses the checkpoint of a forward commit.
var ErrStopping = errors.New("the run is stopping")

// Pass is a run that is leased under a ticket.
type Pass struct {
	Run
	Ticket string
}

// Read is Load for the pass itself, which knows where the message is.
func (p Pass) Read(ctx context.Context) (*Journal, error) { return p.read(ctx, "0", -1) }

// Checkpoint is changes to a journal that are written together.
type Checkpoint struct {
	changes []any
	growth  int
	timed   bool
}

// Set writes an entry. Added is how much of the journal's room it takes that it had not before.
func (c *Checkpoint) Set(e *Entry, added int) {
	c.changes, c.growth = append(c.changes, "set", e.field(), e.value()), c.growth+added
	c.timed = c.timed || e.State == Waiting
	if e.Kind == Jobs && added > 0 {
		c.changes = append(c.changes, "count", "l"+strconv.Itoa(e.Order), e.Count)
	}
}

// Receive removes a signal, and returns the detail of the wait that has received it.
func (c *Checkpoint) Receive(s Signal) string {
	c.changes, c.growth = append(c.changes, "drop", "m"+strconv.FormatInt(s.number, 10), ""), c.growth-1
	return keyspace.Escape(s.Name) + " " + s.Value
}

// Fail notes that the run has failed, unless it has been aborted.
func (c *Checkpoint) Fail(reason string) {
	c.changes = append(c.changes, "stop", "x", Failed+" "+reason)
}

func (p Pass) write(c *Checkpoint, mode string) script.Step {
	keys, _ := p.Queue.Wide()
	return script.Step{Op: writeOp, Keys: []string{keys[2], p.key()}, Args: append([]any{p.Ticket, p.ID, mode, c.growth}, c.changes...)}
}

// Write stores a checkpoint, and says whether the run was stopping. Now is zero unless an entry waits.
func (p Pass) Write(ctx context.Context, c *Checkpoint) (now int64, stopping bool, _ error) {
	mode := ""
	if c.timed {
		mode = "timed"
	}
	reply, err := p.Queue.Object.Send(ctx, script.Run(p.write(c, mode)))
	reply, stopping = strings.CutPrefix(reply, "!")
	return script.Int(reply), stopping, queuestore.Explained(err)
}

// Stage returns a checkpoint as a step of a commit. A forward one is refused with ErrStopping once the run is.
func (p Pass) Stage(c *Checkpoint, forward bool) core.TxStep {
	mode := ""
	if forward {
		mode = "forward"
	}
	return core.TxStep{Object: p.Queue.Object, Verb: "Checkpoint", Step: p.write(c, mode), Explain: func(reason script.Refusal) error {
		if reason == "stopping" {
			return ErrStopping
		}
		return queuestore.Explain(reason)
	}}
}

// Suspend returns the call that ends a pass over j. The run goes on at a time, at one of some signals, when a step's
// last job has ended, or when it is aborted. Held says why it waits, if no entry does.
func (p Pass) Suspend(j *Journal, when queuestore.When, signals []string, held string) *script.Call {
	list := ""
	for _, name := range signals {
		list += "," + keyspace.Escape(name) + ","
	}
	return script.Run(p.wide(suspendOp, p.Ticket, p.ID, j.news, string(when), list, held))
}

// End returns the call that ends the run after a pass over j. If it has been aborted since, it gets another pass.
// The call may join others, so its reply is for queuestore.Unacked.
func (p Pass) End(j *Journal, state, detail string) *script.Call {
	knows := 0
	if j.Stop.State != "" {
		knows = 1
	}
	return script.Joinable(p.wide(endOp, p.Ticket, p.ID, knows, state+" "+detail), 1).OwnKey()
}
