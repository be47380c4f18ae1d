package oncall

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/phrase"
)

var errFound = errors.New("found")

// PrefixWarning says so if no key has the session's prefix, and names the prefixes that keys do have.
// All is quiet under a mistyped one.
func (s *Session) PrefixWarning(ctx context.Context) string {
	const named = 5
	var others []string
	f := s.newSearch(nil)
	err := f.scan(ctx, s.config.Redis, keyspace.Pattern("*", "*"), "", func(keys []string) error {
		for _, key := range keys {
			prefix := keyspace.PrefixOf(key)
			if prefix == s.config.Prefix {
				return errFound
			}
			if quoted := phrase.Quote(prefix); len(others) < named && !slices.Contains(others, quoted) {
				others = append(others, quoted)
			}
		}
		return nil
	})
	if err != nil || f.stopped {
		return ""
	}
	warning := "No key has the prefix " + phrase.Quote(s.config.Prefix) + ". Nothing is stored yet, or the prefix or the database is wrong."
	if slices.Sort(others); len(others) > 0 {
		warning += " Prefixes in use: " + strings.Join(others, ", ") + "."
	}
	return warning
}
