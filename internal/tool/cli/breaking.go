package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/tool/breaking"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/schema"
)

func breakingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "breaking [SCHEMA] --against OLD",
		Short: "Fail if a schema change would strand or misread stored data",
		Long: `Breaking compares a schema with an older one, and exits with 1 if data stored
under the old one would be stranded or misread. Additions and tuning pass.

A change that needs care, such as a removed field or an option that every
process must know first, passes with a note. --strict makes it fail too.
--allow accepts what you changed on purpose in one object, type or field.

OLD is a file, a git revision that has the schema at the same path, or
REVISION:PATH. Your own Go types are compared by name only.`,
		Example: "  rgen breaking --against origin/main\n  rgen breaking --against released.yaml --strict --allow Order.price",
	}
	file := addSchemaArgument(cmd)
	against := cmd.Flags().String("against", "", "the `OLD` schema: a file or a git revision")
	_ = cmd.MarkFlagRequired("against") // fails only for a flag that does not exist
	strict := cmd.Flags().Bool("strict", false, "fail for the changes that only get a note, too")
	allow := cmd.Flags().StringArray("allow", nil, "accept the changes to `NAME`: an object, a type, TYPE.FIELD or prefix (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *against == "" {
			return usagef("--against is empty")
		}
		after, err := file.load()
		if err != nil {
			return err
		}
		before, err := loadOld(cmd.Context(), *against, file.path)
		if err != nil {
			return err
		}
		c := breaking.Compare(before, after)
		n := printChanges(cmd, c.Changes, *strict, *allow)
		if len(c.Unseen) > 0 {
			cmd.Println("note: rgen cannot see inside your own types; check that these still read what is stored:", strings.Join(c.Unseen, ", "))
		}
		switch n {
		case 0:
			cmd.Println("no breaking changes")
			return nil
		case 1:
			return fmt.Errorf("1 breaking change against %s", before.File)
		default:
			return fmt.Errorf("%d breaking changes against %s", n, before.File)
		}
	}
	return cmd
}

// printChanges prints every change, and returns how many of them fail the check.
func printChanges(cmd *cobra.Command, changes []breaking.Change, strict bool, allow []string) (failed int) {
	for _, change := range changes {
		switch {
		case slices.ContainsFunc(allow, change.IsTo):
			change.Message = "allowed: " + change.Message
		case change.Breaks || strict:
			failed++
		default:
			change.Message = "note: " + change.Message
		}
		cmd.Println(change.Diagnostic)
	}
	for _, name := range allow {
		if !slices.ContainsFunc(changes, func(c breaking.Change) bool { return c.IsTo(name) }) {
			cmd.Printf("note: --allow %s matches no change\n", phrase.Quote(name))
		}
	}
	return failed
}

// loadOld reads old as a file or, if there is none, as a revision of the
// repository that holds the current schema.
func loadOld(ctx context.Context, old, current string) (*model.Schema, error) {
	if info, err := os.Stat(old); err == nil && !info.IsDir() {
		return modelOf(schema.Load(old))
	}
	object, name := old, old
	if !strings.Contains(old, ":") {
		object, name = old+":./"+filepath.Base(current), old+":"+filepath.ToSlash(current)
	}
	git := exec.CommandContext(ctx, "git", "cat-file", "--end-of-options", "blob", object)
	git.Dir = filepath.Dir(current)
	data, err := git.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New(strings.TrimPrefix(reason, "fatal: "))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is neither a file nor a git revision with the schema (git: %w)", old, err)
	}
	return modelOf(schema.Parse(name, data))
}
