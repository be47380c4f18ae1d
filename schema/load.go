// Package schema reads and checks an rgen schema: the YAML file that names an
// application's Redis objects. Package gen renders the result as Go.
//
// Most programs need neither, and run "rgen generate". These packages are for
// build tools that generate in their own process.
package schema

import (
	"fmt"
	"go/token"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/mod/module"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

const (
	maxFileSize = 4 << 20
	maxObjects  = 10_000 // and as many types
	maxParams   = 100
	maxImports  = 1000

	// maxRepeats is how many more terms a schema may have than its file could spell
	// out. A term is a param, a field, a group, a type's name, or a piece of long text.
	maxRepeats   = 30_000
	bytesPerTerm = 64
)

// A Schema is a schema file that has passed every check. It comes from [Load] or
// [Parse], and never changes.
type Schema model.Checked

// Package returns the name that the file gives the generated package, or "" if
// it gives none.
func (s *Schema) Package() string {
	if m := model.Of(s); m != nil {
		return m.Package
	}
	return ""
}

// Load reads and validates a schema file. What is wrong inside the file comes
// back as [Errors].
func Load(file string) (*Schema, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(file, data)
}

// Parse is [Load] for a file that is already in memory. Errors and the
// generated code name it as file.
func Parse(file string, data []byte) (*Schema, error) {
	l := &loader{
		report:  &report{source: &model.Source{File: file}, seen: map[Error]bool{}, muted: map[model.Pos]bool{}},
		namer:   newNamer(),
		imports: map[string]string{"time": "time"},
		structs: map[string]*model.Struct{},
		locals:  map[string]bool{},
		budget:  maxRepeats + len(data)/2,
	}
	l.schema = &model.Schema{File: file, Prefix: keyspace.DefaultPrefix, Imports: map[string]string{}, Source: l.source, PrefixPos: model.Pos{Line: 1, Column: 1}}
	if len(data) > maxFileSize {
		l.errorf(model.Pos{Line: 1, Column: 1}, "", "the schema is larger than the limit of %d MiB", maxFileSize>>20)
		return nil, l.err()
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if root := l.document(text); root != nil {
		aliases := aliasCheck{report: l.report, weights: map[*yaml.Node]int{}}
		if aliases.weigh(root); !aliases.failed {
			l.readFile(entry{pos: position(root), value: root})
		}
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	return (*Schema)(model.Wrap(l.schema)), nil
}

// A loader holds the state of one Parse.
type loader struct {
	*report
	schema  *model.Schema
	namer   namer
	imports map[string]string        // paths by name
	structs map[string]*model.Struct // by schema name and by Go name
	locals  map[string]bool
	uses    []use
	budget  int // see spend
}

// spend counts n terms, and the text of e, against what the file's size allows.
// Aliases could otherwise turn a small file into code that takes minutes to write.
func (l *loader) spend(e entry, n int) bool {
	if l.budget -= n + (len(e.name)+len(e.value.Value))/bytesPerTerm; l.budget < 0 {
		l.errorf(e.pos, e.path, "the schema repeats too much: over %d more params, fields, groups and lines of text than the file spells out; "+
			"share less through aliases, or split the schema", maxRepeats)
		l.stopped = true
	}
	return l.budget >= 0
}

// A heading is a top-level key other than a section of objects.
type heading struct {
	name, doc string
	json      object
	read      func(*loader, entry)
}

// headings are read in this order, whatever the file's.
var headings = []heading{
	{"version", "The version of the schema language.", object{"enum": []any{1, "1"}}, (*loader).readVersion},
	{"package", "The generated package's name. Default: the package in the output's directory.", packageName.json, (*loader).readPackage},
	{"prefix", "Starts every key and channel. Default: " + keyspace.DefaultPrefix + ".", prefix.json, (*loader).readPrefix},
	{"initialisms", "Words that Go names spell in capitals, besides the usual ones such as ID and URL.", initialismsJSON, (*loader).readInitialisms},
	{"imports", "Import paths, by the names that types use for them. time needs no entry.", importsJSON, (*loader).readImports},
	{"types", "Structs for rgen to write.", typesJSON, (*loader).readStructs},
}

// extension starts top-level keys that rgen ignores: a home for anchors.
const extension = "x-"

func (l *loader) readFile(root entry) {
	if root.value.Kind != yaml.MappingNode {
		l.errorf(root.pos, "", `expected a schema that starts with "version: 1", found %s`, describe(root.value))
		return
	}
	top := l.entries(root)
	var known []string
	for _, h := range headings {
		known = append(known, h.name)
		if i := slices.IndexFunc(top, func(e entry) bool { return e.name == h.name }); i >= 0 {
			h.read(l, top[i])
		} else if h.name == "version" {
			l.errorf(root.pos, "", `missing "version: 1"`)
		}
	}
	sections := map[string]*model.Kind{}
	for _, kind := range model.Kinds {
		known = append(known, kind.Section)
		sections[kind.Section] = kind
	}
	for _, e := range top {
		if kind := sections[e.name]; kind != nil {
			if !l.readSection(kind, e) {
				return
			}
		} else if !slices.Contains(known, e.name) && !strings.HasPrefix(e.name, extension) && !l.full() {
			l.errorf(e.pos, "", "unknown section %s%s", phrase.Quote(e.name), adviseSection(e, known))
		}
	}
	l.findCalledQueues()
	l.checkTypes()
	l.checkNames()
}

func adviseSection(e entry, known []string) string {
	if near := phrase.Suggest(e.name, known...); near != "" {
		return near
	}
	if e.value.Anchor != "" || len(e.value.Content) > 1 && e.value.Content[1].Anchor != "" {
		return fmt.Sprintf(" (a key that only holds anchors starts with %q)", extension)
	}
	return fmt.Sprintf(" (the sections are %s)", strings.Join(known, ", "))
}

func (l *loader) readVersion(e entry) {
	if e.value.Kind != yaml.ScalarNode || e.value.Value != "1" {
		l.errorf(e.at(), e.path, "expected 1, the only version that this rgen reads, found %s", describe(e.value))
	}
}

const identifierPattern = `^[\p{L}_][\p{L}\p{Nd}_]*$`

var packageName = scalar("a Go package name", object{"type": "string", "pattern": identifierPattern}, func(n *yaml.Node) (any, string) {
	if n.ShortTag() != "!!str" || !model.IsPackageName(n.Value) {
		return nil, ""
	}
	return n.Value, ""
})

func (l *loader) readPackage(e entry) {
	l.schema.Package, _ = packageName.read(l, e).(string)
}

var prefix = scalar("up to 128 bytes of letters, digits and _ - . : /",
	object{"type": scalarTypes, "pattern": `^[\p{L}\p{Nd}_.:/-]{1,128}$`},
	func(n *yaml.Node) (any, string) {
		if keyspace.CheckPrefix(n.Value) != nil {
			return nil, ""
		}
		return n.Value, ""
	})

func (l *loader) readPrefix(e entry) {
	l.schema.Prefix, _ = prefix.read(l, e).(string)
	l.schema.PrefixPos = e.at()
}

var initialismPattern = regexp.MustCompile(`^[\p{Lu}\p{Ll}][\p{L}\p{Nd}]*$`)

var initialism = scalar("one word of letters and digits", object{"type": "string", "pattern": initialismPattern.String()},
	func(n *yaml.Node) (any, string) {
		if !initialismPattern.MatchString(n.Value) {
			return nil, ""
		}
		return n.Value, ""
	})

var initialismsJSON = object{"type": []string{"array", "null"}, "items": initialism.json, "uniqueItems": true}

func (l *loader) readInitialisms(e entry) {
	for _, item := range l.items(e) {
		if word, ok := initialism.read(l, item).(string); ok {
			l.namer.add(word)
		}
	}
}

var importPath = scalar("a Go import path", object{"type": "string", "pattern": `^[A-Za-z0-9_.~+/-]+$`}, func(n *yaml.Node) (any, string) {
	if n.ShortTag() != "!!str" || module.CheckImportPath(n.Value) != nil {
		return nil, ""
	}
	if n.Value == "C" || n.Value == "unsafe" {
		return nil, ", whose types cannot be stored"
	}
	return n.Value, ""
})

var importsJSON = object{
	"type": []string{"object", "null"}, "propertyNames": object{"pattern": identifierPattern}, "additionalProperties": importPath.json,
}

func (l *loader) readImports(e entry) {
	for _, item := range l.atMost(maxImports, "imports", e) {
		if !token.IsIdentifier(item.name) || item.name == "_" {
			l.errorf(item.pos, e.path, "%s cannot name a package in Go", phrase.Quote(item.name))
		}
		path, _ := importPath.read(l, item).(string)
		l.imports[item.name] = path
		if _, named := l.schema.Imports[path]; !named {
			l.schema.Imports[path] = item.name
		}
	}
}
