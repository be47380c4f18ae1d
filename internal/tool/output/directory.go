package output

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
)

// A Directory is what the Go files around the output say. They need not
// compile, or even parse to the end.
type Directory struct {
	Path  string
	Types []string // declared by hand

	handwritten, generated string            // package names
	outputs                map[string]string // first lines, by the path of each file that rgen wrote
}

// ReadDirectory looks at the Go files in path. It skips what it cannot read,
// since a directory that does not exist yet is as good as an empty one.
func ReadDirectory(path string) Directory {
	d := Directory{Path: path, outputs: map[string]string{}}
	files, _ := os.ReadDir(path)
	for _, file := range files {
		name := file.Name()
		if filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		if built, _ := build.Default.MatchFile(path, name); !built {
			continue
		}
		full := filepath.Join(path, name)
		if source, err := os.ReadFile(full); err == nil {
			d.add(full, source)
		}
	}
	return d
}

func (d *Directory) add(path string, source []byte) {
	line, ours := findHeader(source)
	mode, pkg := parser.SkipObjectResolution, &d.handwritten
	if ours {
		d.outputs[path] = line
		mode, pkg = parser.PackageClauseOnly, &d.generated
	}
	file, _ := parser.ParseFile(token.NewFileSet(), path, source, mode) // a broken file gives what could be parsed
	if *pkg == "" {
		*pkg = file.Name.Name
	}
	for _, decl := range file.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.TYPE {
			for _, spec := range group.Specs {
				d.Types = append(d.Types, spec.(*ast.TypeSpec).Name.Name)
			}
		}
	}
}

// Package returns the name for a package in the directory: that of the package
// that go generate runs in, else that of the files there, else the directory's
// own. It returns "" if none of these is a package name.
func (d Directory) Package() string {
	var running string
	here, _ := filepath.Abs(".")
	path, _ := filepath.Abs(d.Path)
	if here == path {
		running = strings.TrimSuffix(os.Getenv("GOPACKAGE"), "_test")
	}
	for _, name := range []string{running, d.handwritten, d.generated, strings.NewReplacer("-", "", ".", "").Replace(filepath.Base(path))} {
		if model.IsPackageName(name) {
			return name
		}
	}
	return ""
}
