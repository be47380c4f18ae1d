package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
)

func unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock NAME [PARAM...]",
		Short: "Force a lock open",
		Long: `Unlock ends every hold of a lock or a semaphore, tells the holders, and hands the
lock to the next waiter. It shows the holders and asks first.

The old holder may still be at work when the next one starts. A holder that has
died needs no unlock: its lease runs out.`,
		Example: "  rgen unlock Orders 7\n  rgen unlock Seats show=Aida seat=4 --yes",
		Args:    needsName("lock"),
	}
	c := addConnection(cmd)
	c.addQuorum(cmd)
	cmd.ValidArgsFunction = c.completeTarget(model.Locks)
	confirm := addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.run(cmd, []model.Family{model.Locks}, args, func(session *oncall.Session, target oncall.Target) error {
			return unlock(cmd, session, target, confirm)
		})
	}
	return cmd
}

func unlock(cmd *cobra.Command, session *oncall.Session, target oncall.Target, confirm func(question string) error) error {
	out := cmd.OutOrStdout()
	row, err := session.Instance(cmd.Context(), target, oncall.Page{})
	if err != nil {
		return err
	}
	var was *oncall.Lock
	if row.Lock.Holds > 0 {
		say(out, "%s (%s)", row.Target, target.Object.Variant.Noun)
		printLock(out, row.Lock)
		fmt.Fprintln(out)
		if err := confirm("The old holder may still be at work when the next one starts. Force it open?"); err != nil {
			return err
		}
		if was, err = session.Unlock(cmd.Context(), row.Target, row.Lock.Fingerprints()); err != nil {
			return err
		}
	}
	if was != nil {
		say(out, "unlocked %s; the old holder %s", target, was.HolderLearns())
	} else {
		say(out, "%s is not held", target)
	}
	return nil
}
