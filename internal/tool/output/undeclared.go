package output

import (
	"fmt"
	"slices"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// foreignTypes are what other languages call Go's types.
var foreignTypes = map[string]string{
	"str": "string", "String": "string", "text": "string", "boolean": "bool", "integer": "int64", "long": "int64",
	"float": "float64", "double": "float64", "number": "float64", "bytes": "[]byte",
	"time": "time.Time", "Time": "time.Time", "timestamp": "time.Time", "datetime": "time.Time", "duration": "time.Duration",
}

// undeclared returns a warning for each bare type name that is neither in the
// schema nor among declared, the types of the generated package. It is no
// error, because the type may yet be written.
func undeclared(s *model.Schema, declared []string) []model.Diagnostic {
	const most = 20
	known := slices.Concat(declared, model.Builtins)
	for _, st := range s.Structs {
		known = append(known, st.Name)
	}
	var warnings []model.Diagnostic
	for _, t := range s.Locals {
		if slices.Contains(declared, t.Name) {
			continue
		}
		advice := phrase.DidYouMean(foreignTypes[t.Name])
		if advice == "" {
			advice = phrase.Suggest(t.Name, known...)
		}
		message := fmt.Sprintf("warning: type %s is neither under types nor declared in the package%s", phrase.Quote(t.Name), advice)
		if warnings = append(warnings, model.Diagnostic{Source: s.Source, Pos: t.Pos, Message: message}); len(warnings) == most {
			break
		}
	}
	return warnings
}
