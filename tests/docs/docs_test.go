// Package docs_test generates every YAML block of the README and the docs, and type-checks every Go block.
//
// A page's Go blocks see the store of all its YAML blocks together. A block of statements sees ctx,
// s, rdb, t, err, the blocks before it, and what a line "<!-- given: NAME TYPE; ... -->" declares.
//
// testdata/promised holds the blocks of the released manual, which must keep compiling. A change that
// breaks one on purpose edits it, and gives the same edit as an upgrade step in CHANGELOG.md.
package docs_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/tool/cli"
)

const (
	root   = "../.."
	module = "github.com/rgen/rgen"
)

var (
	block = regexp.MustCompile("(?ms)^```(go|yaml|text)\n(.*?)^```$|^<!-- (given): (.*?) -->$")
	link  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)

	codeSpan    = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`\]\(.*?\)|[^\w -]`)

	// packages are those that a block may use without importing them.
	packages = slices.Concat(publicPackages(), strings.Fields(`cmp context encoding/base64 errors fmt log log/slog net/http
		os os/signal slices strconv strings sync testing time crypto/tls hash/crc32 math syscall
		github.com/redis/go-redis/v9 github.com/ThreeDotsLabs/watermill github.com/ThreeDotsLabs/watermill/message
		github.com/ThreeDotsLabs/watermill/message/router/middleware github.com/ThreeDotsLabs/watermill/components/delay
		github.com/ThreeDotsLabs/watermill/components/cqrs github.com/ThreeDotsLabs/watermill/components/requestreply
		github.com/ThreeDotsLabs/watermill/components/forwarder go.opentelemetry.io/otel`))
)

func publicPackages() (paths []string) {
	folders := must.Get(filepath.Glob(root + "/runtime/*"))
	for _, name := range []string{"runtime", "schema", "gen", "dashboard", "watermillredis", "watermillredis/cqrsredis", "rgenotel", "rgentest"} {
		folders = append(folders, root+"/"+name)
	}
	for _, folder := range folders {
		if len(must.Get(filepath.Glob(folder+"/*.go"))) > 0 {
			paths = append(paths, module+filepath.ToSlash(folder[len(root):]))
		}
	}
	return paths
}

func pages() []string {
	manual, internals := must.Get(filepath.Glob(root+"/docs/*.md")), must.Get(filepath.Glob(root+"/docs/internals/*.md"))
	return slices.Concat(manual, internals, []string{root + "/README.md"})
}

func prose(page string) string {
	return block.ReplaceAllString(string(must.Get(os.ReadFile(page))), "")
}

// anchors spells a page's headings as GitHub does in links.
func anchors(page string) (names []string) {
	for _, h := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, target := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			file, anchor := page, target[2]
			if target[1] != "" {
				file = filepath.Join(filepath.Dir(page), target[1])
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(file), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, file, anchor)
			}
		}
	}
}

// workspace is a module that depends on the checkout.
type workspace struct {
	*testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	w := workspace{T: t, dir: t.TempDir()}
	moved := strings.NewReplacer(module+"/tests", "example.com/shop", "=> ..", fmt.Sprintf("=> %q", must.Get(filepath.Abs(root))))
	w.write("go.mod", moved.Replace(string(must.Get(os.ReadFile("../go.mod")))))
	w.write("go.sum", string(must.Get(os.ReadFile("../go.sum"))))
	return w
}

func (w workspace) write(name, text string) {
	name = filepath.Join(w.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		w.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		w.Fatal(err)
	}
}

func (w workspace) goCommand(args ...string) (string, error) {
	cmd := exec.CommandContext(w.Context(), "go", args...)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w workspace) generate(dir, schema, where string) {
	w.write(dir+"/rgen.yaml", schema)
	w.write(dir+"/doc.go", "package store\n")
	var out strings.Builder
	if cli.Run(w.Context(), []string{"generate", filepath.Join(w.dir, dir, "rgen.yaml")}, nil, &out, &out) != 0 {
		w.Errorf("%s: %s", where, &out)
	}
}

func TestSnippetsGenerateAndCompile(t *testing.T) { checkSnippets(t, pages()) }

func TestPromisedSnippetsStillCompile(t *testing.T) {
	checkSnippets(t, must.Get(filepath.Glob("testdata/promised/*.md")))
}

func checkSnippets(t *testing.T, pages []string) {
	w := newWorkspace(t)
	c, outputs := newChecker(w), map[string]string{}
	for _, page := range pages {
		name := strings.ToLower(strings.TrimSuffix(filepath.Base(page), ".md"))
		if output := w.unpack(name, page); output != "" {
			outputs[name] = output
		}
		c.check(name + "/store")
		c.check(name)
	}
	if outputs["tutorial"] == "" {
		t.Error("the tutorial has no program with its output")
	}
	for name, want := range outputs {
		if got, err := w.goCommand("run", "./"+name+"/program"); err != nil || got != want {
			t.Errorf("the program in %s printed\n%s", name, got)
		}
		if got, err := w.goCommand("test", "-vet=off", "./"+name+"/program"); err != nil {
			t.Errorf("the test in %s printed\n%s", name, got)
		}
	}
}

// checker type-checks the workspace's packages, which takes a fraction of the time to compile them.
type checker struct {
	workspace
	files     *token.FileSet
	libraries types.Importer
	checked   map[string]*types.Package
}

func newChecker(w workspace) *checker {
	out, err := w.goCommand(append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}, packages...)...)
	if err != nil {
		w.Fatal(out)
	}
	exports := map[string]string{}
	for line := range strings.Lines(out) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	files := token.NewFileSet()
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	return &checker{w, files, importer.ForCompiler(files, "gc", open), map[string]*types.Package{}}
}

func (c *checker) Import(path string) (*types.Package, error) {
	if p := c.checked[path]; p != nil {
		return p, nil
	}
	return c.libraries.Import(path)
}

func (c *checker) check(dir string) {
	var files []*ast.File
	for _, name := range must.Get(filepath.Glob(filepath.Join(c.dir, dir, "*.go"))) {
		files = append(files, must.Get(parser.ParseFile(c.files, name, nil, 0)))
	}
	config := types.Config{Importer: c, Error: func(err error) {
		if !strings.HasSuffix(err.Error(), "and not used") && !strings.Contains(err.Error(), "declared and not used") {
			c.Error(err) // a snippet may leave a variable or a package unused, but nothing else
		}
	}}
	path := "example.com/shop/" + dir
	c.checked[path], _ = config.Check(path, c.files, files, nil) // the errors have gone to config.Error
}

// unpack writes a page's blocks under the folder name, and returns what its program should print.
func (w workspace) unpack(name, page string) (output string) {
	var (
		text                     = string(must.Get(os.ReadFile(page)))
		schema                   = mapping("version: 1")
		store                    = "example.com/shop/" + name + "/store"
		declarations, statements string
		depth                    int
		afterProgram             bool
	)
	for i, at := range block.FindAllStringSubmatchIndex(text, -1) {
		if at[2] < 0 {
			at = at[4:]
		}
		kind, body := text[at[2]:at[3]], text[at[4]:at[5]]
		where := fmt.Sprintf("%s:%d", filepath.Base(page), 1+strings.Count(text[:at[4]], "\n"))
		_, notDeclarations := parser.ParseFile(token.NewFileSet(), "", "package p\n"+body, 0)
		isProgram := kind == "go" && strings.HasPrefix(body, "package main")
		switch {
		case kind == "yaml":
			w.generate(fmt.Sprint(name, "/alone", i), body, where)
			merge(schema, mapping(body), 2)
		case kind == "text" && afterProgram:
			output = body
		case kind == "text", page == root+"/docs/recipes.md": // the recipes are compiled in their own folder
		case kind == "given":
			statements, depth = statements+"{ var ("+body+")\n", depth+1
		case isProgram:
			file := "main.go"
			if strings.Contains(body, "\nfunc Test") {
				file = "main_test.go"
			}
			w.write(name+"/program/"+file, strings.ReplaceAll(body, "example.com/shop/store", store))
		case notDeclarations == nil:
			declarations += "//line " + where + "\n" + body
		default:
			statements, depth = statements+"{\n//line "+where+"\n"+body, depth+1
		}
		afterProgram = isProgram
	}
	w.generate(name+"/store", string(must.Get(yaml.Marshal(schema))), page)
	w.write(name+"/snippets.go", fmt.Sprintf(
		"package snippets\nimport (%q; \"%s\")\nfunc _(ctx context.Context, s *store.Store, rdb redis.UniversalClient, t *testing.T) (_ error) {\nvar err error\n%s%s\nreturn nil\n}\n%s",
		store, strings.Join(packages, `"; "`), statements, strings.Repeat("}", depth), declarations))
	return output
}

// merge adds the pairs of one mapping to another, down to a depth, and keeps their order.
func merge(into, from *yaml.Node, depth int) {
pairs:
	for pair := range slices.Chunk(from.Content, 2) {
		for old := range slices.Chunk(into.Content, 2) {
			if old[0].Value != pair[0].Value {
				continue
			}
			if depth > 1 && old[1].Kind == yaml.MappingNode {
				merge(old[1], pair[1], depth-1)
			} else {
				old[1] = pair[1]
			}
			continue pairs
		}
		at := len(into.Content)
		if strings.HasPrefix(pair[0].Value, "x-") {
			at = 0 // anchors come before their aliases
		}
		into.Content = slices.Insert(into.Content, at, pair...)
	}
}

func mapping(text string) *yaml.Node {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		panic(err)
	}
	return document.Content[0]
}
