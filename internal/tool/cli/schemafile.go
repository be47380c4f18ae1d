package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/schema"
)

const defaultSchema = "rgen.yaml"

var errNoSchema = errors.New(`does not exist; name the schema with --file, or start one with "rgen init"`)

// A schemaFile is the --file flag of a command that reads the schema.
type schemaFile struct{ path string }

func addSchemaFile(cmd *cobra.Command) *schemaFile {
	f := &schemaFile{}
	cmd.Flags().StringVarP(&f.path, "file", "f", "", "the schema `FILE` (default: "+defaultSchema+" here, or else the module's only one)")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml") // fails only for a flag that does not exist
	return f
}

// addSchemaArgument also lets the schema be the command's one argument.
func addSchemaArgument(cmd *cobra.Command) *schemaFile {
	f := addSchemaFile(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	cmd.Args = cobra.MatchAll(cobra.MaximumNArgs(1), func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if cmd.Flags().Changed("file") {
			return errors.New("name the schema once: as an argument or with --file")
		}
		f.path = args[0]
		return nil
	})
	return f
}

// load reads the schema, and leaves in f.path where it was found.
func (f *schemaFile) load() (*model.Schema, error) { return modelOf(f.checked()) }

func modelOf(s *schema.Schema, err error) (*model.Schema, error) {
	if err != nil {
		return nil, err
	}
	return model.Of(s), nil
}

func (f *schemaFile) checked() (*schema.Schema, error) {
	if f.path == "" {
		found, err := findSchema()
		if err != nil {
			return nil, err
		}
		f.path = found
	}
	s, err := schema.Load(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", f.path, errNoSchema)
	}
	return s, err
}

// findSchema returns the schema in the working directory, or else the only one
// in the Go module around it. If there is none, it returns the default name.
func findSchema() (string, error) {
	if _, err := os.Lstat(defaultSchema); !errors.Is(err, fs.ErrNotExist) {
		return defaultSchema, nil
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	var found []string
	if root, ok := moduleRoot(here); ok {
		for _, path := range schemasIn(root) {
			if relative, err := filepath.Rel(here, path); err == nil {
				path = relative
			}
			found = append(found, path)
		}
	}
	const shown = 5
	switch n := len(found); {
	case n == 0:
		return defaultSchema, nil
	case n == 1:
		return found[0], nil
	case n > shown:
		found = append(found[:shown], fmt.Sprintf("%d more", n-shown))
	}
	return "", usagef("this module has several schemas: %s; name one with --file", phrase.List(found))
}

func isModule(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil
}

func moduleRoot(dir string) (string, bool) {
	for !isModule(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
	return dir, true
}

// schemasIn looks where "./..." would find packages, and skips what it cannot read.
func schemasIn(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			if name == defaultSchema {
				found = append(found, path)
			}
		case name[0] == '.' || name[0] == '_' || name == "testdata" || name == "vendor" || name == "node_modules":
		case !isModule(path):
			found = append(found, schemasIn(path)...)
		}
	}
	return found
}
