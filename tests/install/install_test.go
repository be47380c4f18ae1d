// Package install_test uses rgen as a new user does, in a module of their own.
package install_test

import (
	"debug/buildinfo"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rgen/rgen/internal/must"
)

const rgenModule = "github.com/rgen/rgen"

// A shell runs commands in one directory.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir = s.dir
	for _, v := range os.Environ() {
		// Inside a git hook these would point git at the real repository.
		if !strings.HasPrefix(v, "GIT_") {
			cmd.Env = append(cmd.Env, v)
		}
	}
	cmd.Env = append(cmd.Env, s.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

func (s shell) copy(from, to string) {
	s.t.Helper()
	data, err := os.ReadFile(from)
	to = filepath.Join(s.dir, to)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, 0o644)); err != nil {
		s.t.Fatal(err)
	}
}

// publish commits the work tree, less what git ignores, to a new repository,
// and returns its URL.
func publish(t *testing.T, checkout string) string {
	origin := shell{t: t, dir: t.TempDir(), env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}}
	origin.run("git", "init", "--quiet")
	origin.run("git", "--work-tree", checkout, "add", "--all")
	origin.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Publish")
	return "file://" + filepath.ToSlash(origin.dir)
}

// A clone would be compiled anew for its path, so the next test builds the checkout, and this one
// shows that it makes no difference.
func TestACloneHasEveryFileOfTheBuild(t *testing.T) {
	checkout, clone := must.Get(filepath.Abs("../..")), shell{t: t, dir: t.TempDir()}
	clone.run("git", "clone", "--quiet", publish(t, checkout), ".")
	list := []string{"list", "-f", "{{.ImportPath}} {{.GoFiles}} {{.EmbedFiles}}", "./..."}
	here := shell{t: t, dir: checkout}
	here.run("go", list...) // may report downloads
	if diff := udiff.Unified("checkout", "clone", here.run("go", list...), clone.run("go", list...)); diff != "" {
		t.Errorf("git ignores files that the build needs:\n%s", diff)
	}
}

func TestInstallGenerateAndRun(t *testing.T) {
	checkout := must.Get(filepath.Abs("../.."))
	// These fill the module cache, so that the new module needs no network.
	here := shell{t: t, dir: checkout}
	here.run("go", "mod", "graph")
	here.run("go", "list", "-deps", "./cmd/rgen", "./runtime/...")

	flags := strings.TrimSpace(here.run("go", "env", "GOFLAGS")) + " -mod=mod -buildvcs=false"
	app := shell{t: t, dir: t.TempDir(), env: []string{"GOWORK=off", "GOPROXY=off", "GOFLAGS=" + flags}}
	app.copy(filepath.Join(checkout, "go.sum"), "go.sum")
	app.run("go", "mod", "init", "example.com/app")
	app.run("go", "mod", "edit", "-require="+rgenModule+"@v0.0.0", "-replace="+rgenModule+"="+checkout, "-tool="+rgenModule+"/cmd/rgen")
	app.run("go", "list", "-deps", "tool") // completes go.mod, as "go mod tidy" would with a network

	app.run("go", "tool", "rgen", "init", "store")
	app.run("go", "generate", "./...")
	app.run("go", "tool", "rgen", "check", "store/rgen.yaml")
	app.copy("testdata/shop.go", "shop/main.go")
	app.copy("testdata/locksonly.go", "locksonly/main.go")
	app.copy("testdata/locksonly.yaml", "locksonly/rgen.yaml")
	app.run("go", "tool", "rgen", "generate", "locksonly/rgen.yaml")
	app.run("go", "build", "-o", "bin/", "./shop", "./locksonly")

	if got, want := app.run(binary(t, app, "shop")), "order 7 has [tea], and 9 are left\n"; got != want {
		t.Errorf("the program printed %q, want %q", got, want)
	}

	if linked := modules(t, binary(t, app, "shop")); !strings.Contains(linked, "miniredis") {
		t.Errorf("the embedded server is not among the modules of the program that uses it:\n%s", linked)
	}
	linked := modules(t, binary(t, app, "locksonly"))
	for _, unwanted := range []string{"jennifer", "yaml", "watermill", "opentelemetry", "miniredis", "cobra"} {
		if strings.Contains(linked, unwanted) {
			t.Errorf("a program that only takes locks links %s:\n%s", unwanted, linked)
		}
	}
}

func binary(t *testing.T, app shell, name string) string {
	path, err := exec.LookPath(filepath.Join(app.dir, "bin", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// modules lists what a binary links, in lower case.
func modules(t *testing.T, path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var list strings.Builder
	for _, dep := range info.Deps {
		list.WriteString(strings.ToLower(dep.Path) + "\n")
	}
	return list.String()
}
