package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// tableValueSize is how many bytes of a value are read for a table.
const tableValueSize = 1 << 20

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [NAME [PARAM...] [KEY|ID]]",
		Short: "Show who holds the locks, and what is in queues and collections",
		Long: `Inspect shows a table of all objects of the schema. It only reads.

With a name and all its params it shows that instance in detail, with values
decoded. With fewer params it lists the instances that match, the worst first.
A param is NAME=VALUE, or just the value, in the schema's order.

One more argument looks up a map's key, a member of a set, or a job's id.`,
		Example: "  rgen inspect --redis redis://localhost:6379 --watch\n  rgen inspect Orders 7\n  rgen inspect Stock tea\n  rgen inspect Seats show=Aida --json",
		Args:    cobra.ArbitraryArgs,
	}
	c := addConnection(cmd)
	c.addQuorum(cmd)
	c.addUndeclared(cmd)
	cmd.ValidArgsFunction = c.completeTarget()
	readLimit := addLimit(cmd, "show at most `N` instances of an object, or values of an instance")
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with whole values; one line for each refresh of --watch")
	readID := addID(cmd)
	watching := cmd.Flags().BoolP("watch", "w", false, "refresh until interrupted")
	interval := cmd.Flags().Duration("interval", 2*time.Second, "the `PAUSE` between refreshes")
	cmd.Flags().IntVar(&c.scanLimit, "scan-limit", c.scanLimit, "look at about `N` keys of each primary in search of instances")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		limit, err := readLimit()
		switch {
		case err != nil:
			return err
		case *interval < 100*time.Millisecond:
			return usagef("--interval is at least 100ms")
		case c.scanLimit < 1:
			return usagef("--scan-limit is at least 1")
		}
		return c.run(cmd, nil, args, func(session *oncall.Session, target oncall.Target) error {
			if err := readID(&target); err != nil {
				return err
			}
			targets, page := []oncall.Target{target}, oncall.Page{Limit: limit}
			if len(args) == 0 {
				targets = oncall.All(c.config.Schema)
			}
			if !*asJSON && target.Item == nil {
				page.CutAt = tableValueSize
			}
			show := func(ctx context.Context, w io.Writer) (failures int, err error) {
				report, err := session.Inspect(ctx, targets, len(args) > 0 && (target.Complete() || target.Item != nil), page)
				switch {
				case err != nil:
					return 0, err
				case *asJSON:
					return report.Failures(), printJSON(w, report, !*watching)
				}
				printReport(w, report)
				return report.Failures(), nil
			}
			if *watching {
				return watch(cmd, *interval, *asJSON, show)
			}
			failures, err := show(cmd.Context(), cmd.OutOrStdout())
			if err == nil && failures > 0 {
				return fmt.Errorf("%s could not be read", oncall.Counted(failures, "objects"))
			}
			return err
		})
	}
	return cmd
}

// watch repeats show until it is interrupted. Once it has worked, it outlasts failures.
func watch(cmd *cobra.Command, interval time.Duration, asJSON bool, show func(context.Context, io.Writer) (int, error)) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	out, between := cmd.OutOrStdout(), "\n"
	if asJSON {
		between = ""
	} else if isTerminal(out) {
		between = "\x1b[H\x1b[2J" // clear the screen
		fmt.Fprint(out, between)
	}
	for first := true; ; first = false {
		var frame bytes.Buffer // so that the screen is not empty while Redis is read
		if !first {
			frame.WriteString(between)
		}
		switch _, err := show(ctx, &frame); {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil:
			cmd.PrintErrln(time.Now().UTC().Format(clockTime), phrase.Printable(err.Error()))
		default:
			if _, err := frame.WriteTo(out); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
