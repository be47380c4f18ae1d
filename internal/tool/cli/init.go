package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/output"
	"github.com/rgen/rgen/internal/tool/phrase"
)

//go:embed starter.yaml
var starterSchema string

const generateDirective = "//go:generate go tool rgen generate"

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter schema and its go:generate file",
		Long: `Init writes rgen.yaml and generate.go into DIR (default: the current directory),
and creates DIR if need be. It keeps a file that exists, and exits with 1 if
both do.`,
		Example:           "  rgen init store && go generate ./store",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	pkg := cmd.Flags().String("package", "", "the package's `NAME` (default: that of the Go files in DIR, or DIR's own)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := "."
		if len(args) > 0 {
			dir = args[0]
		}
		if *pkg == "" {
			if *pkg = output.ReadDirectory(dir).Package(); *pkg == "" {
				return usagef("no package name follows from the directory %s; give one with --package", dir)
			}
		} else if !model.IsPackageName(*pkg) {
			return usagef("%q is not a Go package name", *pkg)
		}
		return initialise(cmd, dir, *pkg)
	}
	return cmd
}

func initialise(cmd *cobra.Command, dir, pkg string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	wrote := false
	for _, file := range []struct{ name, content, ifKept string }{
		{defaultSchema, starterSchema, ""},
		{"generate.go", "package " + pkg + "\n\n" + generateDirective + "\n", "; it needs the line " + generateDirective},
	} {
		path := filepath.Join(dir, file.name)
		switch err := create(path, file.content); {
		case errors.Is(err, fs.ErrExist):
			cmd.Println(phrase.PrintableLines("kept " + path + ", which exists" + file.ifKept))
		case err != nil:
			return err
		default:
			wrote = true
			cmd.Println(phrase.PrintableLines("wrote " + path))
		}
	}
	if !wrote {
		return fmt.Errorf("nothing to write in %s", dir)
	}
	cmd.Println(`Edit the schema, then run "go generate ./..." and "go mod tidy".`)
	return nil
}

// create writes a file that must not exist yet.
func create(path, content string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
