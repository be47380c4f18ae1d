package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

func groupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "group",
		Short:   "Add or delete a group of a topic",
		Example: "  rgen group add Events --group search --since 24h\n  rgen group delete Events --group search",
	}
	cmd.AddCommand(groupAddCommand(), groupDeleteCommand())
	return cmd
}

// addSince adds --since, and returns the function that reads it. The start is empty if the flag is not given.
func addSince(cmd *cobra.Command) func() (queuestore.Start, error) {
	since := cmd.Flags().String("since", "", "`WHEN` to start: a time such as 2030-01-31T08:00:00Z, a duration before now such as 90m, or start")
	return func() (queuestore.Start, error) {
		if !cmd.Flags().Changed("since") {
			return "", nil
		}
		if *since == "start" {
			return queuestore.FromStart, nil
		}
		if ago, err := time.ParseDuration(*since); err == nil && ago >= 0 {
			return queuestore.From(time.Now().Add(-ago)), nil
		}
		if at, err := time.Parse(time.RFC3339, *since); err == nil {
			return queuestore.From(at), nil
		}
		return "", usagef("--since is a time such as 2030-01-31T08:00:00Z, a duration such as 90m, or start, not %s", phrase.Quote(*since))
	}
}

// onGroup is onQueue for a command that needs --group.
func onGroup(cmd *cobra.Command, run func(*oncall.Session, oncall.Target, string) error) *cobra.Command {
	cmd.Use += " TOPIC [PARAM...]"
	onQueue(cmd, func(session *oncall.Session, target oncall.Target, group *string) error {
		if target.Item != nil {
			return usagef("too many params: it is %s; the group goes after --group", oncall.Target{Object: target.Object})
		}
		if cmd.Flags().Changed("prefix") {
			warnOfPrefix(cmd, session)
		}
		return run(session, target, *group)
	})
	cmd.Args = needsName("topic")
	_ = cmd.MarkFlagRequired("group") // fails only for a flag that does not exist
	return cmd
}

func groupAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Register a group, which may start in the past",
		Long: `Add registers a group. It collects what is published from then on, until it is
deleted. On a topic with "retain", --since starts it in the past.`,
	}
	readSince := addSince(cmd)
	return onGroup(cmd, func(session *oncall.Session, target oncall.Target, group string) error {
		from, err := readSince()
		if err != nil {
			return err
		}
		if err = session.AddGroup(cmd.Context(), target, group, from); err == nil {
			say(cmd.OutOrStdout(), "added %s, group %s", target, oncall.GroupName(group))
		}
		return err
	})
}

func groupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Delete a group with its messages and dead letters",
		Long: `Delete removes a group for good, and asks first. A process whose schema lists the
group, or a Watermill subscriber that starts with it, registers it again.`,
	}
	confirm := addConfirmation(cmd)
	return onGroup(cmd, func(session *oncall.Session, target oncall.Target, group string) error {
		h, err := session.Queue(cmd.Context(), target, &group)
		if err != nil {
			return err
		}
		if err := confirm("Delete " + h.String() + " with all its messages?"); err != nil {
			return err
		}
		if err = h.DeleteGroup(cmd.Context()); err == nil {
			say(cmd.OutOrStdout(), "deleted %s", h)
		}
		return err
	})
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Give a topic's group its messages again",
		Long: `Replay replaces the waiting messages of a group with all that was published since
some time. The topic needs "retain". It asks first, and then waits until the
group's running handlers have ended.`,
		Example: "  rgen replay Events --group billing --since 2h\n  rgen replay Events --group search --since start --yes",
	}
	readSince, confirm := addSince(cmd), addConfirmation(cmd)
	_ = cmd.MarkFlagRequired("since")
	return onGroup(cmd, func(session *oncall.Session, target oncall.Target, group string) error {
		from, err := readSince()
		if err != nil {
			return err
		}
		h, err := session.Queue(cmd.Context(), target, &group)
		if err != nil {
			return err
		}
		if err := confirm("Replace the waiting messages of " + h.String() + " with its history?"); err != nil {
			return err
		}
		if err = h.Replay(cmd.Context(), from); err == nil {
			say(cmd.OutOrStdout(), "replaying %s", h)
		}
		return err
	})
}
