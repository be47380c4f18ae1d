package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// onQueue makes cmd take a queue and --group, and pass them to run. The group is nil unless it is given.
func onQueue(cmd *cobra.Command, run func(*oncall.Session, oncall.Target, *string) error) *cobra.Command {
	c := addConnection(cmd)
	c.addUndeclared(cmd)
	group := cmd.Flags().String("group", "", "the `GROUP` of a topic")
	cmd.Args, cmd.ValidArgsFunction = needsName("queue"), c.completeTarget(oncall.QueueFamilies...)
	_ = cmd.RegisterFlagCompletionFunc("group", c.completeGroup) // fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("group") {
			group = nil
		}
		return c.run(cmd, oncall.QueueFamilies, args, func(session *oncall.Session, target oncall.Target) error {
			return run(session, target, group)
		})
	}
	return cmd
}

func (c *connection) completeGroup(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if s, err := c.file.load(); err == nil && len(args) > 0 {
		if target, err := oncall.Select(s, args[:1], oncall.QueueFamilies...); err == nil {
			return target.Object.Groups, cobra.ShellCompDirectiveNoFileComp
		}
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func pauseCommand() *cobra.Command {
	return switchCommand("paused", oncall.QueueHandle.Pause, &cobra.Command{
		Use:   "pause QUEUE [PARAM...]",
		Short: "Stop all consumers of a queue from starting messages",
		Long: `Pause holds a queue or a schedule until "rgen resume". Running handlers finish,
and messages are still accepted. Without --group it pauses every group of a topic.`,
		Example: "  rgen pause Hooks\n  rgen pause Paid --group billing",
	})
}

func resumeCommand() *cobra.Command {
	return switchCommand("resumed", oncall.QueueHandle.Resume, &cobra.Command{
		Use:     "resume QUEUE [PARAM...]",
		Short:   "End the pause of a queue",
		Long:    "Resume ends a pause. Without --group it resumes every group of a topic.",
		Example: "  rgen resume Hooks",
	})
}

func switchCommand(verb string, act func(oncall.QueueHandle, context.Context) error, cmd *cobra.Command) *cobra.Command {
	return onQueue(cmd, func(session *oncall.Session, target oncall.Target, group *string) error {
		if target.Item != nil {
			return tooManyParams(target)
		}
		if cmd.Flags().Changed("prefix") {
			warnOfPrefix(cmd, session)
		}
		handles, err := session.Queues(cmd.Context(), target, group)
		for _, h := range handles {
			if err := act(h, cmd.Context()); err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "%s %s", verb, h)
		}
		return err
	})
}

// warnOfPrefix says so if no key has the prefix. It must come before a write, which would make one.
func warnOfPrefix(cmd *cobra.Command, session *oncall.Session) {
	if warning := session.PrefixWarning(cmd.Context()); warning != "" {
		say(cmd.ErrOrStderr(), "warning: %s", warning)
	}
}

func tooManyParams(target oncall.Target) error {
	return fmt.Errorf("too many params: it is %s", oncall.Target{Object: target.Object})
}

// addID adds --id, and returns the function that makes it the target's item.
func addID(cmd *cobra.Command) func(*oncall.Target) error {
	id := cmd.Flags().String("id", "", "the `ID` of a job, in place of the last argument")
	return func(target *oncall.Target) error {
		switch {
		case !cmd.Flags().Changed("id"):
			return nil
		case target.Object == nil || oncall.ItemName(target.Object) != "id":
			return usagef("--id needs the name of a queue")
		case target.Item != nil:
			return tooManyParams(*target)
		}
		target.Item = id
		return nil
	}
}

func abortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort QUEUE [PARAM...] ID",
		Short: "End a job that is waiting or running",
		Long: `Abort removes a job for good. If its handler is running, the handler's context
ends, and the job is not tried again. It asks first, and exits with 1 if the job
has ended already.`,
		Example: "  rgen abort Bills t-1\n  rgen abort Bills run-7 --batch --yes",
	}
	readID, confirm := addID(cmd), addConfirmation(cmd)
	batch := cmd.Flags().Bool("batch", false, "the id is that of a batch: abort each member that has not ended")
	return onQueue(cmd, func(session *oncall.Session, target oncall.Target, group *string) error {
		if err := readID(&target); err != nil {
			return err
		}
		if target.Item == nil {
			return usageError{errors.New("give the job's id after the queue and its params")}
		}
		h, err := session.Queue(cmd.Context(), target, group)
		if err != nil {
			return err
		}
		what, abort := "the job ", h.Abort
		if *batch {
			what, abort = "the batch ", h.AbortBatch
		}
		what += phrase.Quote(*target.Item) + " of " + h.String()
		if err := confirm("Abort " + what + " for good?"); err != nil {
			return err
		}
		if err = abort(cmd.Context(), *target.Item); err == nil {
			say(cmd.OutOrStdout(), "aborted %s", what)
		}
		return err
	})
}

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge QUEUE [PARAM...]",
		Short: "Forget the jobs that have ended, to free memory",
		Long: `Purge deletes what "keep" holds of the jobs that have ended, with their results.
It asks first, and works on a server that is out of memory. Waiting jobs, dead
letters, batches and the ids that "dedupe" holds all stay.`,
		Example: "  rgen purge Bills --yes",
	}
	confirm := addConfirmation(cmd)
	return onQueue(cmd, func(session *oncall.Session, target oncall.Target, group *string) error {
		if target.Item != nil {
			return tooManyParams(target)
		}
		if target.Object.Variant.Family == model.Workflows {
			return fmt.Errorf(`%s is a workflow, whose runs are freed only by "keep"`, target)
		}
		h, err := session.Queue(cmd.Context(), target, group)
		if err != nil {
			return err
		}
		if err := confirm("Delete the ended jobs of " + h.String() + " and their results for good?"); err != nil {
			return err
		}
		n, err := h.PurgeKept(cmd.Context())
		say(cmd.OutOrStdout(), "%s: deleted %s", h, oncall.Counted(n, "ended jobs"))
		return err
	})
}

func triggerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trigger SCHEDULE [PARAM...]",
		Short: "Run a schedule now",
		Long: `Trigger offers an extra tick for the present time. It runs once no other tick of
the schedule does, and the regular ticks go on as before.`,
		Example: "  rgen trigger Nightly",
		Args:    needsName("schedule"),
	}
	c := addConnection(cmd)
	cmd.ValidArgsFunction = c.completeTarget(model.Schedules)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.run(cmd, []model.Family{model.Schedules}, args, func(session *oncall.Session, target oncall.Target) error {
			if target.Item != nil {
				return tooManyParams(target)
			}
			if cmd.Flags().Changed("prefix") {
				warnOfPrefix(cmd, session)
			}
			id, err := session.Trigger(cmd.Context(), target)
			if err == nil {
				say(cmd.OutOrStdout(), "triggered %s; the tick's id is %s", target, id)
			}
			return err
		})
	}
	return cmd
}
