package cli

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/phrase"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [SCHEMA]",
		Short: "Fail if the generated code is stale",
		Long: `Check compares the generated file with what "rgen generate" would write. If they
differ it prints a diff and exits with 1. It writes nothing.`,
	}
	prepare := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out, err := prepare()
		switch {
		case err != nil:
			return err
		case len(out.Old) == 0:
			return fmt.Errorf(`%s is missing; run "rgen generate"`, out.Path)
		case out.Stale():
			cmd.Print(phrase.PrintableLines(udiff.Unified(out.Path, out.Path+" (generated)", string(out.Old), string(out.New))))
			return fmt.Errorf(`%s is stale; run "rgen generate"`, out.Path)
		case len(out.Obsolete) > 0:
			return fmt.Errorf(`%s is left from an earlier run; "rgen generate" removes it`, strings.Join(out.Obsolete, ", "))
		}
		return nil
	}
	return cmd
}
