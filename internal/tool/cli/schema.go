package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgen/rgen/schema"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of rgen.yaml, for editors",
		Long: `Schema prints a JSON Schema that gives editors completion and checking for
rgen.yaml. Save it, and start rgen.yaml with this line:

  # yaml-language-server: $schema=rgen.schema.json`,
		Example:           "  rgen schema > rgen.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out, err := schema.JSONSchema()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(out)
			return err
		},
	}
}
