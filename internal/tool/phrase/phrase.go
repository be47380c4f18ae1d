// Package phrase words messages that hold a user's text.
package phrase

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Printable replaces whatever a terminal or the Go compiler would not treat as
// plain text, line breaks included, with its Go escape.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		// Joiners are invisible, but Persian, Indic scripts and emoji need them.
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// PrintableLines is Printable that keeps line breaks and tabs.
func PrintableLines(s string) string {
	var b strings.Builder
	for {
		end := strings.IndexAny(s, "\n\t")
		if end < 0 {
			return b.String() + Printable(s)
		}
		b.WriteString(Printable(s[:end]) + s[end:end+1])
		s = s[end+1:]
	}
}

// Shorten keeps a user's text from swamping a message.
func Shorten(s string) string {
	const most = 80
	count := 0
	for i := range s {
		if count++; count > most {
			return s[:i] + "..."
		}
	}
	return s
}

// Quote shortens s and puts it in quotes.
func Quote(s string) string { return strconv.Quote(Shorten(s)) }

// Path adds a name to a dotted path, such as "locks.Orders".
func Path(path, name string) string {
	if path == "" {
		return Shorten(name)
	}
	return path + "." + Shorten(name)
}

// DidYouMean returns ` (did you mean "s"?)`, or "" if s is empty.
func DidYouMean(s string) string {
	if s == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", Quote(s))
}

// Suggest returns ` (did you mean "x"?)` for the candidate that word most
// likely misspells, or "" if none is close.
func Suggest(word string, candidates ...string) string {
	if len(word) > 64 {
		return ""
	}
	fold := func(s string) string { return strings.ToLower(withoutSeparators.Replace(s)) }
	word = fold(word)
	best, bound := "", 2
	if len(word) > 4 {
		bound = 3
	}
	for _, candidate := range candidates {
		if len(candidate) > 2*len(word)+bound {
			continue
		}
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(word, folded)
		if distance == 2 && sameLetters(word, folded) {
			distance = 1 // two letters swapped
		}
		if distance < bound && distance < len(word) {
			best, bound = candidate, distance
		}
	}
	return DidYouMean(best)
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}

// List joins words as a sentence does.
func List(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
