package script

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed lua
var shared embed.FS

// stateful names the libraries that remember something for a script's run. Only the first of their imports to be reached makes them.
var stateful = []string{"budget", "clock", "draft", "memory"}

var (
	importLine = regexp.MustCompile(`^local ([\w, ]+) = import\('(\w+)'\)\s*(--.*)?$`)
	position   = regexp.MustCompile(`(?:@?user_script|<string>|^): ?(\d+)`)
)

// program is an assembled script. Text and sha are strings, in the form in which a command takes them.
type program struct {
	text, sha any
	lines     []line
}

// line is a line of code and where it was written.
type line struct {
	code   string
	indent int
	file   string
	number int
}

// locate rewrites the positions in a Lua error to those of the source files.
func (p *program) locate(message string) string {
	return position.ReplaceAllStringFunc(message, func(found string) string {
		n, _ := strconv.Atoi(position.FindStringSubmatch(found)[1])
		if n < 1 || n > len(p.lines) {
			return found
		}
		return fmt.Sprintf("%s:%d", p.lines[n-1].file, p.lines[n-1].number)
	})
}

// callKind says what the calls of a script are.
type callKind int

const (
	plainCalls   callKind = iota // steps of its one operation
	commitCalls                  // commits of its operations
	guardedCalls                 // steps of its first operation, behind the others
)

// assemble returns the script that performs calls of the operations.
func assemble(mode Mode, calls callKind, ops ...*Op) *program {
	body := assembler{scopes: []scope{{libraries: map[string][]string{}}}, runWide: map[string]string{}}
	body.declare("mode", fmt.Sprintf("%t, %t, '%d'", mode >= Writes, mode == WritesWhenFull, recordTTL.Milliseconds()),
		"recorded", "when_full", "record_ttl")
	if calls == plainCalls {
		body.declare("operation", "nil", "operation")
	} else {
		body.declare("operation", "{}", "operation")
	}
	for i, op := range ops {
		target := alias("operation", "operation")
		if calls != plainCalls {
			target += fmt.Sprintf("[%d]", i+1)
		}
		body.operation(op, target)
	}
	if operation := alias("operation", "operation"); calls == guardedCalls {
		body.require(shared, "guarded", 0)
		body.add(line{file: "assemble.go"}, operation+" = "+alias("guarded", "guarded")+"("+operation+")")
	}
	body.paste(shared, read(shared, "lua/frame.lua"), 0)

	variables := strings.Join(slices.Sorted(maps.Values(body.runWide)), ", ")
	p := &program{lines: slices.Insert(body.lines, 0, line{code: "local " + variables, file: "assemble.go"})}
	var text strings.Builder
	for _, l := range p.lines {
		text.WriteString(l.code + "\n")
	}
	sum := sha1.Sum([]byte(text.String()))
	p.text, p.sha = text.String(), hex.EncodeToString(sum[:])
	return p
}

// assembler joins files into one script. It pastes a library where it is imported, in a block of its
// own, unless an enclosing block has it already. Each function costs every run that reaches it a
// closure, so an import in a branch costs nothing unless the branch runs.
type assembler struct {
	lines   []line
	scopes  []scope           // the open blocks that have imports, outermost first
	runWide map[string]string // the variables of each stateful library, which are declared at the top
}

// scope is a block of Lua, known by its indentation.
type scope struct {
	indent    int
	libraries map[string][]string // with the names that each returns
}

// alias is the variable through which a library hands out one of its names.
func alias(library, name string) string { return library + "__" + name }

func aliases(library string, names []string) string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = alias(library, name)
	}
	return strings.Join(all, ", ")
}

func (a *assembler) add(at line, code string) {
	at.code = code
	a.lines = append(a.lines, at)
}

// declare makes a library out of values.
func (a *assembler) declare(library, values string, names ...string) {
	a.scopes[0].libraries[library] = names
	a.add(line{file: "assemble.go"}, "local "+aliases(library, names)+" = "+values)
}

// operation pastes an operation's file, and has it assign its function to target.
func (a *assembler) operation(op *Op, target string) {
	lines := read(op.fsys, "lua/"+op.name+".lua")
	at := slices.IndexFunc(lines, func(l line) bool { return l.indent == 0 && strings.HasPrefix(l.code, "return function(") })
	if at < 0 {
		panic(op.name + ".lua returns no function")
	}
	lines[at].code = target + " =" + strings.TrimPrefix(lines[at].code, "return")
	a.add(lines[0], "do")
	a.paste(op.fsys, lines, 1)
	a.add(lines[len(lines)-1], "end")
}

// paste adds lines as if they were indented further by base, and closes their blocks.
func (a *assembler) paste(fsys fs.FS, lines []line, base int) {
	for _, l := range lines {
		a.leave(base + l.indent)
		match := importLine.FindStringSubmatch(l.code)
		if match == nil {
			a.add(l, l.code)
			continue
		}
		library, names := match[2], splitNames(match[1])
		offered := a.require(fsys, library, base+l.indent)
		for _, name := range names {
			if !slices.Contains(offered, name) {
				panic(fmt.Sprintf("%s:%d: %s.lua does not return %s", l.file, l.number, library, name))
			}
		}
		a.add(l, "local "+match[1]+" = "+aliases(library, names))
	}
	a.leave(max(base-1, 0))
}

// leave forgets the imports of blocks that are indented further than indent.
func (a *assembler) leave(indent int) {
	for a.scopes[len(a.scopes)-1].indent > indent {
		a.scopes = a.scopes[:len(a.scopes)-1]
	}
}

// require makes a library available in the block at indent, and returns the names that it offers.
func (a *assembler) require(fsys fs.FS, library string, indent int) []string {
	for _, s := range a.scopes {
		if names, ok := s.libraries[library]; ok {
			return names
		}
	}
	file := "lua/lib/" + library + ".lua"
	if _, err := fs.Stat(fsys, file); err != nil {
		fsys = shared
	}
	lines := read(fsys, file)
	last := lines[len(lines)-1]
	returned, ok := strings.CutPrefix(last.code, "return ")
	if !ok {
		panic(last.file + " does not end by returning its functions")
	}
	names := splitNames(returned)

	// What the library always needs goes beside it, where its importer can use it too.
	for _, l := range lines {
		if match := importLine.FindStringSubmatch(l.code); match != nil && l.indent == 0 {
			a.require(fsys, match[2], indent)
		}
	}
	if a.scopes[len(a.scopes)-1].indent < indent {
		a.scopes = append(slices.Clip(a.scopes), scope{indent, map[string][]string{}})
	}
	a.scopes[len(a.scopes)-1].libraries[library] = names
	if !slices.Contains(stateful, library) {
		a.add(lines[0], "local "+aliases(library, names)+" do")
	} else {
		a.runWide[library] = aliases(library, names)
		a.add(lines[0], "if not "+alias(library, names[0])+" then")
	}
	a.paste(fsys, lines[:len(lines)-1], indent+1)
	a.add(last, aliases(library, names)+" = "+returned+" end")
	return names
}

func splitNames(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// read returns the lines of a file that hold code.
func read(fsys fs.FS, file string) (lines []line) {
	text, err := fs.ReadFile(fsys, file)
	if err != nil {
		panic(err)
	}
	for i, raw := range strings.Split(string(text), "\n") {
		if code := strings.TrimSpace(raw); code != "" && !strings.HasPrefix(code, "--") {
			lines = append(lines, line{code, strings.Index(raw, code), strings.TrimPrefix(file, "lua/"), i + 1})
		}
	}
	return lines
}
