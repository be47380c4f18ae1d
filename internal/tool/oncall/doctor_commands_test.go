package oncall

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
)

// TestDoctorChecksTheCommandsThatTheRuntimeSends compares doctor's list with the names of
// commands that stand as literals in the runtime's Lua and Go.
func TestDoctorChecksTheCommandsThatTheRuntimeSends(t *testing.T) {
	t.Parallel()
	known, err := redistest.Start(t).Client(t).Command(t.Context()).Result()
	if err != nil {
		t.Fatal(err)
	}
	literals := map[string]*regexp.Regexp{
		".lua": regexp.MustCompile(`'([A-Z]+)'`),
		".go":  regexp.MustCompile(`(?:Cmd\(ctx, (?:nil, )?|\[\]any\{|(?:read|[cC]ommand|[sS]tep)\()"([a-z]+|[A-Z]+)"|"([A-Z]{3,})"`),
	}
	checkedApart := strings.Fields("eval evalsha publish spublish subscribe ssubscribe wait info lastsave hello ping asking readonly ttl") // the last two are only words
	used := map[string]bool{}
	check := func(file string, _ fs.DirEntry, err error) error {
		literal := literals[filepath.Ext(file)]
		if err != nil || literal == nil || strings.HasSuffix(file, "_test.go") || strings.Contains(file, "embedded") {
			return err
		}
		source, err := os.ReadFile(file)
		for _, match := range literal.FindAllStringSubmatch(string(source), -1) {
			name := strings.ToLower(strings.Join(match[1:], ""))
			if known[name] != nil && !used[name] && !slices.Contains(commands, name) && !slices.Contains(checkedApart, name) {
				t.Errorf("%s sends %s, whose permission doctor does not check", file, name)
			}
			used[name] = true
		}
		return err
	}
	for _, root := range []string{"../../../runtime", "../../engine"} {
		if err := filepath.WalkDir(root, check); err != nil {
			t.Fatal(err)
		}
	}
}
