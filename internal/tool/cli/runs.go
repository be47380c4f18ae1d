package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

func runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List, show, signal, abort or requeue the runs of a workflow",
		Example: "  rgen runs list Document --state waiting\n  rgen runs show Document doc-7\n  rgen runs signal Document doc-7 Approval true",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(runsListCommand(), runsShowCommand(), runsSignalCommand(), runsAbortCommand(), runsRequeueCommand())
	return cmd
}

// onWorkflow makes cmd take the arguments that its Use names, the first of which is a workflow. It passes on the others.
func onWorkflow(cmd *cobra.Command, run func(h oncall.QueueHandle, args []string) error) *cobra.Command {
	c, families, names := addConnection(cmd), []model.Family{model.Workflows}, strings.Fields(cmd.Use)[1:]
	cmd.ValidArgsFunction = c.completeTarget(families...)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) < len(names)-strings.Count(cmd.Use, "[") || len(args) > len(names) {
			return fmt.Errorf("it takes %s", strings.Join(names, " "))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.run(cmd, families, args[:1], func(session *oncall.Session, target oncall.Target) error {
			h, err := session.Queue(cmd.Context(), target, nil)
			if err != nil {
				return err
			}
			return run(h, args[1:])
		})
	}
	return cmd
}

// addJSON adds --json, and returns it with the function that says how much of each value to read.
func addJSON(cmd *cobra.Command) (asJSON *bool, cutAt func() int) {
	asJSON = cmd.Flags().Bool("json", false, "print JSON, with whole values")
	return asJSON, func() int {
		if *asJSON {
			return 0
		}
		return tableValueSize
	}
}

func runsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list WORKFLOW", Short: "Show runs by state"}
	readLimit := addLimit(cmd, "show at most `N` runs of each state")
	only := cmd.Flags().String("state", "", "only those in this `STATE`: "+strings.Join(oncall.RunStates, ", "))
	asJSON, cutAt := addJSON(cmd)
	return onWorkflow(cmd, func(h oncall.QueueHandle, _ []string) error {
		limit, err := readLimit()
		if err != nil {
			return err
		}
		states := oncall.RunStates
		if *only != "" && !slices.Contains(states, *only) {
			return usagef("--state is one of %s", strings.Join(states, ", "))
		} else if *only != "" {
			states = []string{*only}
		}
		runs, more := []oncall.Message{}, []string{}
		for _, state := range states {
			some, next, err := h.Runs(cmd.Context(), state, oncall.Page{Limit: limit, CutAt: cutAt()})
			if err != nil {
				return err
			}
			if runs = append(runs, some...); next != "" {
				more = append(more, state)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"runs": runs, "more": more}, true)
		}
		printRuns(cmd.OutOrStdout(), h, runs, more)
		return nil
	})
}

func printRuns(w io.Writer, h oncall.QueueHandle, runs []oncall.Message, more []string) {
	say(w, "%s: %s", h, oncall.Counted(len(runs), "runs"))
	t := newTable("RUN", "STATE", "ACTIVITY", "REASON")
	for _, m := range runs {
		if m.Run != nil {
			t.add(brief(m.ID), m.Run.State, brief(m.Run.Activity()), brief(m.Run.Reason))
		}
	}
	if t.print(w); len(more) > 0 {
		say(w, "There may be more that are %s; see --limit.", phrase.List(more))
	}
}

func runsShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show WORKFLOW ID", Short: "Show a run with its steps, waits, jobs and compensations"}
	asJSON, cutAt := addJSON(cmd)
	return onWorkflow(cmd, func(h oncall.QueueHandle, args []string) error {
		m, err := h.Run(cmd.Context(), args[0], cutAt())
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), m, true)
		}
		printRun(cmd.OutOrStdout(), m, func(text string) string { return text })
		return nil
	})
}

func printRun(w io.Writer, m oncall.Message, cut func(string) string) {
	r := m.Run
	say(w, "%s  %s; %s", m.ID, r.State, r.Activity())
	if r.Reason != "" {
		say(w, "  reason: %s", cut(r.Reason))
	}
	say(w, "  input:  %s", cut(m.Value.String()))
	if m.Result != nil {
		say(w, "  result: %s", cut(m.Result.String()))
	}
	for _, s := range r.Signals {
		say(w, "  not yet received: %s %s", s.Name, cut(s.Value.String()))
	}
	t := newTable("STEP", "KIND", "STATE", "TIME", "DETAIL")
	for _, s := range r.Steps {
		t.add(brief(s.Label()), s.Kind, s.State, s.Time.Format(time.RFC3339), brief(stepDetail(s)))
	}
	t.print(w)
}

func stepDetail(s oncall.RunStep) string {
	var parts []string
	add := func(has bool, format string, arg any) {
		if has {
			parts = append(parts, fmt.Sprintf(format, arg))
		}
	}
	add(s.Jobs != nil, "%s jobs ended", s.Jobs)
	add(s.Signal != "" && s.Signal != s.Name, "%s", s.Signal)
	add(s.Attempts > 1, "%d attempts", s.Attempts)
	add(!s.Until.IsZero(), "until %s", s.Until.Format(time.RFC3339))
	add(s.Error != "", "%s", s.Error)
	add(s.Value != nil, "%s", s.Value)
	return cmp.Or(strings.Join(parts, "; "), nothing)
}

func runsSignalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "signal WORKFLOW ID SIGNAL [VALUE]",
		Short: "Send a signal to a run",
		Long: `Signal checks the value against the signal's type in the schema, and sends it.
The value is JSON, but a string, a time or a duration needs no quotes. The
signal stays with the run until that waits for it.`,
		Example: "  rgen runs signal Document doc-7 Approval true\n  rgen runs signal Order o-1 Address '{\"city\": \"Oslo\"}'",
	}
	return onWorkflow(cmd, func(h oncall.QueueHandle, args []string) error {
		err := h.Signal(cmd.Context(), args[0], args[1], strings.Join(args[2:], ""))
		if err == nil {
			say(cmd.OutOrStdout(), "sent %s to the run %s of %s", args[1], phrase.Quote(args[0]), h)
		}
		return err
	})
}

func runsAbortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort WORKFLOW ID",
		Short: "Stop a run, and have it compensated",
		Long: `Abort ends the run's steps and jobs. A worker then runs its compensations. It
asks first, and exits with 1 if the run has ended, failed or been aborted.`,
	}
	confirm := addConfirmation(cmd)
	return onWorkflow(cmd, func(h oncall.QueueHandle, args []string) error {
		what := "the run " + phrase.Quote(args[0]) + " of " + h.String()
		err := confirm("Abort " + what + " for good?")
		if err == nil {
			err = h.Abort(cmd.Context(), args[0])
		}
		if err == nil {
			say(cmd.OutOrStdout(), "aborted %s; a worker will compensate it", what)
		}
		return err
	})
}

func runsRequeueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "requeue WORKFLOW ID",
		Short: "Have a dead run go on from its journal",
		Long: `Requeue resumes a run that kept panicking, or whose compensation failed.
"rgen dead requeue" does that for all dead runs, and "rgen dead purge" deletes
them with their journals.`,
	}
	return onWorkflow(cmd, func(h oncall.QueueHandle, args []string) error {
		err := h.RequeueRun(cmd.Context(), args[0])
		if err == nil {
			say(cmd.OutOrStdout(), "requeued the run %s of %s", phrase.Quote(args[0]), h)
		}
		return err
	})
}
