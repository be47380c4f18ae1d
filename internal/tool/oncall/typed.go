package oncall

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// Unquoted takes off the double quotes in which pages and reports show text.
func Unquoted(typed string) string {
	if text, err := strconv.Unquote(typed); err == nil && typed[0] == '"' {
		return text
	}
	return typed
}

// checkShape refuses text that cannot stand for a struct of the schema, and shows what would.
func checkShape(t *model.Type, typed string) error {
	if t.Form != model.Declared || isJSON(t, typed) || !utf8.ValidString(typed) { // the last is its stored form
		return nil
	}
	var fields []string
	for _, f := range t.Struct.Fields {
		fields = append(fields, strconv.Quote(f.Name)+": ...")
	}
	return fmt.Errorf("%s is not a valid %s, which is written {%s}", phrase.Quote(typed), t, strings.Join(fields, ", "))
}

// normalJSON is equal for all ways to type one key: with any spaces, with its fields in any order, and
// with or without those that are zero.
func normalJSON(text string) string {
	tree, err := parseJSON(text)
	if err != nil {
		return text
	}
	return encode(withoutZeros(tree)).String()
}

func parseJSON(text string) (tree any, err error) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err = d.Decode(&tree)
	return tree, err
}

func withoutZeros(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			tree[i] = withoutZeros(item)
		}
	case map[string]any:
		maps.DeleteFunc(tree, func(name string, item any) bool {
			switch tree[name] = withoutZeros(item); encode(tree[name]).String() {
			case "null", "false", "0", `""`, `"0s"`, "[]", "{}":
				return true
			}
			return false
		})
	}
	return tree
}

func isDuration(t *model.Type) bool { return t.Package == "time" && t.Name == "Duration" }

// withDurations words the durations in a value of a type, and reports whether there were any.
func withDurations(t *model.Type, tree any) (_ any, found bool) {
	word := func(t *model.Type, item any) any {
		item, worded := withDurations(t, item)
		found = found || worded
		return item
	}
	if t.Form == model.Pointer {
		return withDurations(t.Elem, tree)
	}
	switch tree := tree.(type) {
	case json.Number:
		if n, err := tree.Int64(); err == nil && isDuration(t) {
			return time.Duration(n).String(), true
		}
	case []any:
		for i := 0; t.Elem != nil && i < len(tree); i++ {
			tree[i] = word(t.Elem, tree[i])
		}
	case map[string]any:
		for name, item := range tree {
			if part := partOf(t, name); part != nil {
				tree[name] = word(part, item)
			}
		}
	}
	return tree, found
}

// partOf returns the type of a struct's field or of a map's values, or nil if it is not known.
func partOf(t *model.Type, name string) *model.Type {
	if t.Form != model.Declared {
		return t.Elem
	}
	for _, f := range t.Struct.Fields {
		if f.Name == name {
			return f.Type
		}
	}
	return nil
}
