package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/migrate"
	"github.com/rgen/rgen/internal/tool/oncall"
)

// maxLeftShown bounds the old keys that migrate names.
const maxLeftShown = 20

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --from OLD",
		Short: "Move stored data after a change of slot, slot_by, partitions or prefix",
		Long: `Migrate moves what is stored under an older schema to the keys of this one.
Stop every process that uses the changed objects first, and start them with
the new schema once it has finished. It refuses while it sees leases,
consumers or writes.

It works in short steps. If it is interrupted, run it again: nothing is lost
or doubled. Old keys that it finds beside new ones are listed and left alone,
and it then exits with 1.

OLD is a file, a git revision that has the schema at the same path, or
REVISION:PATH.`,
		Example: "  rgen migrate --from origin/main --dry-run\n  rgen migrate --from released.yaml",
		Args:    cobra.NoArgs,
	}
	c := addConnection(cmd)
	from := cmd.Flags().String("from", "", "the `OLD` schema: a file or a git revision")
	_ = cmd.MarkFlagRequired("from") // fails only for a flag that does not exist
	fromPrefix := cmd.Flags().String("from-prefix", "", "the `PREFIX` of the old keys (default --prefix, or else the old schema's)")
	dryRun := cmd.Flags().Bool("dry-run", false, "check, and say what would be moved")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer c.close()
		if *from == "" {
			return usagef("--from is empty")
		}
		after, err := c.file.load()
		if err != nil {
			return err
		}
		before, err := loadOld(cmd.Context(), *from, c.file.path)
		if err != nil {
			return err
		}
		old := migrate.Layout{Schema: before, Prefix: before.Prefix}
		if cmd.Flags().Changed("from-prefix") {
			if old.Prefix = *fromPrefix; keyspace.CheckPrefix(old.Prefix) != nil {
				return usagef("--from-prefix: %w", keyspace.CheckPrefix(old.Prefix))
			}
		} else if cmd.Flags().Changed("prefix") {
			old.Prefix = c.prefix
		}
		if err := c.connect(cmd, after); err != nil {
			return err
		}
		return runMigration(cmd, migrate.Config{
			Redis: c.config.Redis, From: old, To: migrate.Layout{Schema: after, Prefix: c.config.Prefix},
			OneSlot: c.oneSlot, DryRun: *dryRun, Watch: 2 * time.Second,
		})
	}
	return cmd
}

func runMigration(cmd *cobra.Command, config migrate.Config) error {
	var (
		out   = cmd.OutOrStdout()
		moves []migrate.Move
		mu    sync.Mutex
		shown = time.Now()
	)
	config.Planned = func(planned []migrate.Move) {
		moves = planned
		for _, m := range moves {
			say(out, "%s: %s in %s of %s", m.Object, oncall.Counted(m.Items, "items"), oncall.Counted(m.Keys, "keys"), oncall.Counted(m.Instances, "instances"))
		}
	}
	config.Progress = func(done, total int64) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			cmd.PrintErrf("%d of %s\n", done, oncall.Counted(total, "items"))
		}
	}
	report, err := migrate.Run(cmd.Context(), config)
	for _, reason := range report.Skipped {
		say(out, "note: %s, so its data stays where it is", reason)
	}
	switch {
	case err != nil:
		return err
	case len(moves) == 0:
		say(out, "nothing to move")
	case config.DryRun:
		say(out, "would move %s", oncall.Counted(len(moves), "objects"))
	default:
		say(out, "moved %s", oncall.Counted(len(moves), "objects"))
	}
	for _, key := range report.Left[:min(len(report.Left), maxLeftShown)] {
		say(out, "left alone: %s", key)
	}
	if len(report.Left) > 0 {
		return fmt.Errorf("%s of the old schema cannot be merged with the new ones; a process may have run with the wrong schema", oncall.Counted(len(report.Left), "keys"))
	}
	return nil
}
