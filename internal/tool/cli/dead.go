package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/oncall"
)

func deadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead",
		Short: "List, requeue or purge the dead letters of a queue",
		Long: `Dead letters are the messages that ran out of attempts or could not be decoded.
These commands take a queue, a schedule, or a topic with --group. Params that
are left out stand for every instance.`,
		Example: "  rgen dead list Fulfil\n  rgen dead requeue Fulfil --id order-7\n  rgen dead purge Paid --group billing --yes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(deadListCommand(), deadRequeueCommand(), deadPurgeCommand())
	return cmd
}

// onLetters makes cmd find the dead letters that its arguments name, and pass them to run.
func onLetters(cmd *cobra.Command, cutAt func() int, run func(*oncall.DeadLetters) error) *cobra.Command {
	ids := cmd.Flags().StringArray("id", nil, "only the letters with this `ID`; repeat it for several")
	cmd.Use += " QUEUE [PARAM...]"
	return onQueue(cmd, func(session *oncall.Session, target oncall.Target, group *string) error {
		if target.Item != nil {
			return usagef("too many params: it is %s; an id goes after --id", oncall.Target{Object: target.Object})
		}
		letters, err := session.DeadLetters(cmd.Context(), target, oncall.DeadFilter{Group: group, IDs: *ids, CutAt: cutAt()})
		if err != nil {
			return err
		}
		if letters.Count == 0 {
			warnOfPrefix(cmd, session)
		}
		if letters.Partial {
			cmd.PrintErrln("The server has more keys than a search looks at, so instances may be missing.")
		}
		if len(letters.Queues) > 1 {
			letters.Label += " (" + oncall.Counted(len(letters.Queues), "queues") + ")"
		}
		return run(letters)
	})
}

func withoutValues() int { return 1 }

func deadListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show dead letters, oldest first, with their reasons and values"}
	readLimit := addLimit(cmd, "show at most `N` letters")
	asJSON, cutAt := addJSON(cmd)
	return onLetters(cmd, cutAt, func(d *oncall.DeadLetters) error {
		limit, err := readLimit()
		if err != nil {
			return err
		}
		letters := []letter{}
		for _, q := range d.Queues {
			if len(letters) == limit {
				break
			}
			some, err := d.List(cmd.Context(), q, limit-len(letters))
			if err != nil {
				return err
			}
			for _, m := range some {
				letters = append(letters, letter{m, q.String()})
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"count": d.Count, "letters": letters}, true)
		}
		printLetters(cmd.OutOrStdout(), d, letters)
		return nil
	})
}

type letter struct {
	oncall.Message
	Queue string `json:"queue"`
}

func printLetters(w io.Writer, d *oncall.DeadLetters, letters []letter) {
	say(w, "%s: %s", d.Label, oncall.Counted(d.Count, "dead letters"))
	for _, l := range letters {
		if printMessage(w, l.Message, brief); l.Queue != d.Label {
			say(w, "  queue:  %s", brief(l.Queue))
		}
	}
	if d.Count > len(letters) {
		fmt.Fprintln(w)
		printRest(w, d.Count-len(letters))
	}
}

func deadRequeueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "requeue",
		Short: "Put dead letters back at the end of their queue",
		Long: `Requeue offers dead letters again, with their ids and headers and no attempts
counted. Without --id it takes all of them, and asks first. A letter whose id is
in the queue again stays dead, and the command exits with 1.`,
	}
	confirm := addConfirmation(cmd)
	return onLetters(cmd, withoutValues, func(d *oncall.DeadLetters) error {
		if d.Count > 0 && !cmd.Flags().Changed("id") {
			if err := confirm(fmt.Sprintf("Deliver %s of %s again?", oncall.Counted(d.Count, "dead letters"), d.Label)); err != nil {
				return err
			}
		}
		return inBulk(cmd, d, "requeued", d.Requeue)
	})
}

func deadPurgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge",
		Short: "Delete dead letters for good",
		Long: `Purge deletes dead letters: all of them, or those with --id. It asks first, and
keeps those that die while it waits for the answer. A workflow's run also stays
while it has a compensation that has not run, and the command then exits with 1.`,
	}
	skip := cmd.Flags().Bool("skip-compensations", false, "also delete runs whose compensations have not run")
	confirm := addConfirmation(cmd)
	return onLetters(cmd, withoutValues, func(d *oncall.DeadLetters) error {
		if d.SkipCompensations = *skip; d.Count == 0 {
			d.Queues = nil // nothing may go without a question
		} else if err := confirm(fmt.Sprintf("Delete %s of %s for good?", oncall.Counted(d.Count, "dead letters"), d.Label)); err != nil {
			return err
		}
		return inBulk(cmd, d, "deleted", d.Purge)
	})
}

// inBulk shows the progress of act each second, and its count however it ends.
func inBulk(cmd *cobra.Command, d *oncall.DeadLetters, verb string, act func(context.Context, func(int)) (int, error)) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	shown := time.Now()
	n, err := act(ctx, func(done int) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			say(cmd.ErrOrStderr(), "%s %d of %d", verb, done, d.Count)
		}
	})
	say(cmd.OutOrStdout(), "%s: %s %s", d.Label, verb, oncall.Counted(n, "dead letters"))
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; the other letters are still dead")
	}
	return err
}

// untilInterrupted returns a context that the first signal ends. The second ends the process.
func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
