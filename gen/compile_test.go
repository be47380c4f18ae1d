package gen_test

import (
	"flag"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rgen/rgen/internal/tool/model"
)

var seeds = flag.Uint64("seeds", 30, "how many random schemas to check")

const rgenModule = "github.com/rgen/rgen"

// A module is a Go module in a temporary directory that builds against this
// checkout, with its dependencies.
type module struct {
	t   *testing.T
	dir string
}

func newModule(t *testing.T, name string) module {
	t.Parallel()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	m := module{t, t.TempDir()}
	goMod := strings.Replace(read(t, filepath.Join(root, "go.mod")), "module "+rgenModule, "module "+name, 1)
	if name != rgenModule {
		goMod += fmt.Sprintf("\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", rgenModule, root)
	}
	m.write("go.mod", goMod)
	m.write("go.sum", read(t, filepath.Join(root, "go.sum")))
	return m
}

func (m module) write(path, content string) { write(m.t, filepath.Join(m.dir, path), content) }

func (m module) goCommand(args ...string) (string, error) {
	cmd := exec.CommandContext(m.t.Context(), "go", args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (m module) mustGo(args ...string) string {
	m.t.Helper()
	out, err := m.goCommand(args...)
	if err != nil {
		m.t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
	return out
}

func TestRandomSchemasCompileAndPassVet(t *testing.T) {
	m := newModule(t, "example.com/app")
	for _, path := range importPaths {
		const asTime = "type Time int\ntype Duration int\n" // a schema may import the package by the name time
		m.write(strings.TrimPrefix(path, "example.com/app/")+"/types.go", "package unlikeitsdirectory\n"+supportTypes+asTime)
	}
	objects := 0
	for seed := range *seeds {
		text := newRandomSchema(seed)
		s, source := model.Of(parse(t, text)), render(t, text, "store")
		objects += len(s.Objects)
		if again, err := format.Source([]byte(source)); err != nil || string(again) != source {
			t.Errorf("seed %d: gofmt changes the output (%v):\n%s", seed, err, udiff.Unified("output", "gofmt", source, string(again)))
		}
		for line := range strings.Lines(source) {
			line = strings.TrimSpace(line)
			if rest, ok := strings.CutPrefix(line, "//"); ok && rest != "" && rest[0] != ' ' && rest[0] != '\t' {
				t.Errorf("seed %d: text became the directive %s", seed, line)
			}
		}
		handwritten := "package store\n" + supportTypes
		for _, local := range s.Locals {
			if !strings.Contains(supportTypes, "type "+local.Name+" ") && !strings.Contains(supportTypes, "type "+local.Name+"[") {
				handwritten += "type " + local.Name + " string\n"
			}
		}
		m.write(fmt.Sprintf("seed%d/rgen.gen.go", seed), source)
		// The use of Store fails if text in a comment has excluded the file from the build.
		m.write(fmt.Sprintf("seed%d/types.go", seed), handwritten+"var _ Store\n")
	}
	if objects < 4*int(*seeds) {
		t.Errorf("only %d objects were valid", objects)
	}
	// vet type-checks every package. Compiling adds little but time, which
	// generic handles take a lot of, so one package stands for all.
	m.mustGo("vet", "./...")
	m.mustGo("build", "./seed0")
}

func shopModule(t *testing.T) module {
	m := newModule(t, "example.com/app")
	m.write("domain/domain.go", read(t, "testdata/shop/domain.go.txt"))
	m.write("shop/rgen.gen.go", render(t, read(t, shopSchema), "shop"))
	return m
}

func TestWrongTypesDoNotCompile(t *testing.T) {
	m := shopModule(t)
	calls := []struct{ call, right, wrong string }{
		{"s.Orders.Lock(ctx, %s)", "7", `"7"`},
		{"s.Orders.Of(%s)", "7", ""},
		{"s.Seats.TryLock(ctx, %s, `a`, true)", `"show", 1`, `1, "show"`},
		{"s.Pages.RLock(ctx, %s)", `"/"`, "1"},
		{"s.Uploads.Acquire(ctx, %s)", "int64(1)", "int32(1)"},
		{"s.Stock.Get(ctx, %s)", `domain.SKU("a")`, `string("a")`},
		{"s.Stock.Put(ctx, `a`, %s)", "1", "1.5"},
		{"s.%s.Add(ctx, `a`, 1)", "Prices", "Carts.Of(1)"},
		{"s.Profile.Of(1).Set(ctx, %s)", "domain.Profile{}", "shop.Order{}"},
		{"s.History.Of(1).Append(ctx, %s)", "shop.Order{}", "&shop.Order{}"},
		{"s.Buyers.Of(`a`).Add(ctx, %s)", "1", `"1"`},
		{"s.Fulfil.Offer(ctx, %s)", "shop.Order{}", "shop.Line{}"},
		{"s.Unpaid.Schedule(ctx, %s, 1)", "1", "shop.Order{}"},
		{"s.Paid.Publish(ctx, %s)", "shop.Order{}", "1"},
		{"s.API.Allow(ctx, %s)", `"a"`, "1"},
		{"s.Usage.Of(`a`).Set(ctx, `a`, %s)", "1", "1.5"},
		{"if r, err := s.Bills.Result(ctx, `a`); err == nil { var _ %s = r }", "shop.Line", "shop.Order"},
		{"s.Stock.In(nil).Add(%s, 1)", `"a"`, "1"},
		{"if l, err := s.%s.Lock(ctx, 1); err == nil { l.Token() }", "Orders", "Accounts"},
	}
	const head = `package calls; import ("context"; "example.com/app/domain"; "example.com/app/shop"); func _(ctx context.Context, s *shop.Store) {` + "\n"
	right, wrong := head, head
	for _, c := range calls {
		right += fmt.Sprintf(c.call+"\n", c.right)
		wrong += fmt.Sprintf(c.call+"\n", c.wrong)
	}
	m.write("right/calls.go", right+"}\n")
	m.write("wrong/calls.go", wrong+"var _ domain.SKU }\n")
	m.mustGo("build", "./right")
	out, _ := m.goCommand("build", "-gcflags=-e", "./wrong")
	for i, c := range calls {
		if !strings.Contains(out, fmt.Sprintf("calls.go:%d:", i+2)) {
			t.Errorf("%s compiles", fmt.Sprintf(c.call, c.wrong))
		}
	}
}

func TestTheCompilerChecksFieldsOfTheUsersTypes(t *testing.T) {
	m := shopModule(t)
	for pkg, option := range map[string]string{"misspelt": "order_by: too", "unsuitable": "priority_by: to"} {
		m.write(pkg+"/rgen.gen.go", render(t, "version: 1\nimports: {domain: example.com/app/domain}\nqueues: {Mail: {value: domain.Mail, "+option+"}}", pkg))
	}
	out, _ := m.goCommand("build", "./misspelt", "./unsuitable")
	for _, want := range []string{"v.Too undefined", "string does not satisfy"} {
		if !strings.Contains(out, want) {
			t.Errorf("the compiler did not say %q:\n%s", want, out)
		}
	}
}

// The program uses every object of the shop schema on the embedded server,
// through two packages whose schemas differ only in Go names and in the order
// of params.
func TestGeneratedCodeRuns(t *testing.T) {
	m := shopModule(t)
	renamed := strings.NewReplacer(
		"initialisms: [sku]", "", "go_name: Line", "go_name: Row", "Line, ttl", "Row, ttl", "result: Line", "result: Row", "[]Line", "[]Row", "go_name: Quantity", "go_name: Count",
		"Carts:  {", "Carts: {go_name: Baskets, ", "show: string, seat: int", "seat: int, show: string",
	).Replace(read(t, shopSchema))
	m.write("renamed/rgen.gen.go", render(t, renamed, "renamed"))
	m.write("main.go", read(t, "testdata/shop/main.go.txt"))
	got := m.mustGo("run", ".")
	golden(t, "testdata/shop/main.golden", got)
}

func TestOldRuntimeIsACompileErrorThatExplainsItself(t *testing.T) {
	m := newModule(t, rgenModule)
	m.write("runtime/runtime.go", "package runtime\n")
	source := render(t, "version: 1\ntypes: {Order: {id: int}}", "store")
	m.write("store/rgen.gen.go", source)
	out, _ := m.goCommand("build", "./store")
	before, _, _ := strings.Cut(source, "const _ =")
	first := fmt.Sprintf("# %s/store\nstore/rgen.gen.go:%d:19: undefined: runtime.GeneratedCodeV2\n", rgenModule, strings.Count(before, "\n")+1)
	if !strings.Contains(filepath.ToSlash(out), first) || !strings.Contains(before, "upgrade rgen") {
		t.Errorf("the first error is not at the version check:\n%s", out)
	}
}
