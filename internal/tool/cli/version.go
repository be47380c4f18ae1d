package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print rgen's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run:               func(cmd *cobra.Command, _ []string) { cmd.Println("rgen", version()) },
	}
}

// version is the module version that the go command recorded in the binary.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Replace != nil && info.Main.Replace.Version == "" {
		return "(devel)"
	}
	if info.Main.Replace != nil {
		return info.Main.Replace.Version
	}
	return info.Main.Version
}
