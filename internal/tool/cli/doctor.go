package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/oncall"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that a Redis is fit for rgen's guarantees",
		Long: `Doctor checks each primary's version, the permissions for scripts and channels,
eviction, persistence, replicas and expiry, and says what each finding means.
Run it as the application's Redis user. It writes no key.

It exits with 1 if a check fails. Warnings, and settings that are unknown
because CONFIG is forbidden, do not change the exit code.`,
		Example:           "  rgen doctor --redis redis://localhost:6379",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := addConnection(cmd)
	c.addQuorum(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.run(cmd, nil, nil, func(session *oncall.Session, _ oncall.Target) error {
			d, err := session.Doctor(cmd.Context())
			if err != nil {
				return err
			}
			if *asJSON {
				err = printJSON(cmd.OutOrStdout(), d, true)
			} else {
				printDiagnosis(cmd.OutOrStdout(), d)
			}
			if failed := len(d.With(oncall.Fail)); err == nil && failed > 0 {
				return fmt.Errorf("%s failed", oncall.Counted(failed, "checks"))
			}
			return err
		})
	}
	return cmd
}

func printDiagnosis(w io.Writer, d *oncall.Diagnosis) {
	const indent, width = "         ", 80
	say(w, "%s, prefix %s, %s", d.Redis, d.Prefix, oncall.Counted(len(d.Servers), "servers"))
	results := map[string]int{}
	for _, f := range d.Findings {
		results[f.Check]++
	}
	for _, f := range d.Findings {
		fmt.Fprintln(w)
		say(w, "%-*s%s: %s", len(indent), f.Status, f.Check, f.Found)
		if len(f.Servers) < len(d.Servers) && (results[f.Check] > 1 || f.Status != oncall.OK) {
			say(w, "%son %s", indent, strings.Join(f.Servers, ", "))
		}
		line := ""
		for word := range strings.FieldsSeq(f.Meaning) {
			if line != "" && len(indent+line+word) > width {
				say(w, "%s", indent+strings.TrimSpace(line))
				line = ""
			}
			line += word + " "
		}
		say(w, "%s", indent+strings.TrimSpace(line))
	}
}
