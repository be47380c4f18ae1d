// Package cli is the rgen command: flags, printing and exit codes. Each
// command has a file of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/schema"
)

// The exit codes of every command.
const (
	exitOK     = 0
	exitFailed = 1 // the command failed, or its check found something
	exitUsage  = 2
)

// A usageError is a mistake in the command line that only the command itself
// can see. Those that cobra finds need no mark.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	started := false
	root := &cobra.Command{
		Use:   "rgen",
		Short: "Typed Redis locks, collections and queues for Go",
		Long: `rgen turns a YAML schema of Redis objects into a typed Go package.

Start with "rgen init", edit rgen.yaml, and run "go generate".

Exit codes: 0 for success, 1 if the command failed or its check found
something, 2 for a mistake in the command line.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if slices.ContainsFunc(args, oncall.HasSecret) {
				return errors.New("a URL goes after --redis")
			}
			// cobra would check these only after this hook.
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			started = err == nil
			return err
		},
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetVersionTemplate("rgen {{.Version}}\n")
	root.AddCommand(
		initCommand(),
		generateCommand(),
		checkCommand(),
		breakingCommand(),
		schemaCommand(),
		dashboardCommand(),
		inspectCommand(),
		deadCommand(),
		runsCommand(),
		pauseCommand(),
		resumeCommand(),
		abortCommand(),
		purgeCommand(),
		groupCommand(),
		replayCommand(),
		triggerCommand(),
		unlockCommand(),
		migrateCommand(),
		doctorCommand(),
		versionCommand(),
	)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() {
			// Left alone, cobra answers an unknown subcommand with help and success.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if invalid, ok := errors.AsType[schema.Errors](err); ok {
		root.PrintErrln(invalid)
		return exitFailed
	}
	// Any error can quote the command line, where a URL may stand in the wrong place.
	if oncall.HasSecret(err.Error()) {
		err = usagef("%s; a URL goes after --redis", oncall.Redact(err.Error()))
	}
	message := strings.TrimPrefix(strings.TrimSpace(err.Error()), "rgen: ") // the runtime's errors say so themselves
	if started {                                                            // it may quote what Redis holds, such as the name of a group
		message = phrase.Printable(message)
	}
	root.PrintErrln("rgen:", phrase.PrintableLines(message))
	if _, misused := errors.AsType[usageError](err); misused || !started {
		root.PrintErrf("Run \"%s --help\" for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}
