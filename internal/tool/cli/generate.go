package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/output"
	"github.com/rgen/rgen/internal/tool/phrase"
)

func generateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate [SCHEMA]",
		Short: "Write the Go code for a schema",
		Long: `Generate writes the Go code for a schema into one file. The default schema is
rgen.yaml in this directory, or else the only rgen.yaml in the Go module.

It reports all of the schema's errors at once, and then leaves the old output
as it was. It never overwrites a file that lacks its header.`,
		Example: "  //go:generate go tool rgen generate\n  rgen generate api/redis.yaml -o store/redis.gen.go",
	}
	prepare := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out, err := prepare()
		if err != nil {
			return err
		}
		if err := out.Write(); err != nil {
			return err
		}
		for _, path := range out.Obsolete {
			cmd.PrintErrln(phrase.PrintableLines("removed " + path + ", which " + out.Path + " replaces"))
		}
		return nil
	}
	return cmd
}

// addOutput gives cmd the flags that generate and check share, and returns the
// function that renders what they name.
func addOutput(cmd *cobra.Command) func() (*output.File, error) {
	file := addSchemaArgument(cmd)
	named := cmd.Flags().StringP("output", "o", "", "the Go `FILE` (default "+output.DefaultFile+" beside the schema)")
	_ = cmd.MarkFlagFilename("output", "go") // fails only for a flag that does not exist
	return func() (*output.File, error) {
		path := *named
		if path != "" && filepath.Ext(path) != ".go" {
			return nil, usagef("--output names a .go file, such as %s", filepath.Join(path, output.DefaultFile))
		}
		s, err := file.checked()
		if err != nil {
			return nil, err
		}
		out, err := output.Prepare(s, cmp.Or(path, filepath.Join(filepath.Dir(file.path), output.DefaultFile)))
		if err != nil {
			return nil, err
		}
		for _, warning := range out.Warnings {
			cmd.PrintErrln(warning)
		}
		return out, nil
	}
}
