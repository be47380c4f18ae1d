package gen

import (
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
)

const (
	runtimePath    = "github.com/rgen/rgen/runtime"
	limitPath      = runtimePath + "/limit"
	localCachePath = runtimePath + "/localcache"
	redisPath      = "github.com/redis/go-redis/v9"
)

// ownImports returns the packages that the code for s may need, with their names.
// The rarer ones are there only if it does, so that a param may be called limit.
func ownImports(s *model.Schema) map[string]string {
	paths := []string{"context", "time", runtimePath, runtimePath + "/codec", runtimePath + "/lock", runtimePath + "/collection", runtimePath + "/queue"}
	for _, o := range s.Objects {
		paths = append(paths, runtimePath+"/"+o.Variant.Package)
		if o.Limits != nil || o.OrderBy != nil && o.OrderBy.Limits != nil || o.FairBy != nil && o.FairBy.Limits != nil {
			paths = append(paths, limitPath)
		}
		if o.LocalCache != nil {
			paths = append(paths, localCachePath)
		}
	}
	names := map[string]string{redisPath: "redis"}
	for _, p := range paths {
		names[p] = path.Base(p)
	}
	return names
}

// A scope hands out identifiers that hide nothing in the scopes around it.
// Only names that callers never see come from here: imports and variables.
type scope struct {
	outer *scope
	names map[string]bool
	tried map[string]int
}

func (s *scope) inner() *scope {
	return &scope{outer: s, names: map[string]bool{}, tried: map[string]int{}}
}

func (s *scope) has(name string) bool {
	if s == nil {
		return token.IsKeyword(name) || types.Universe.Lookup(name) != nil
	}
	return s.names[name] || s.outer.has(name)
}

// declare takes name, or else name with the suffix and, if need be, a number.
func (s *scope) declare(name, suffix string) string {
	free := name
	for s.has(free) {
		free = name + suffix
		if s.tried[name]++; s.tried[name] > 1 {
			free += strconv.Itoa(s.tried[name])
		}
	}
	s.names[free] = true
	return free
}

func newGenerator(s *model.Schema) *generator {
	g := &generator{schema: s, own: ownImports(s), file: (*scope)(nil).inner(), imports: map[string]string{}, imported: map[string]bool{}}
	for _, name := range []string{"Store", "New", "init", "main"} {
		g.file.names[name] = true
	}
	for _, st := range s.Structs {
		g.file.names[st.GoName] = true
	}
	for _, t := range s.Locals {
		g.file.names[t.Name] = true
	}
	for _, o := range s.Objects {
		for _, name := range append(o.TypeNames(), o.WrapperName(), o.WithFailuresName()) {
			g.file.names[name] = true
		}
	}
	// The schema's names for packages go first, so they win over ours.
	for _, names := range []map[string]string{s.Imports, g.own} {
		for _, path := range slices.Sorted(maps.Keys(names)) {
			if g.imports[path] == "" {
				g.imports[path] = g.file.declare(names[path], "pkg")
			}
		}
	}
	return g
}

// qual refers to a name in another package. jennifer's own Qual cannot keep
// package names apart from the file's other names, nor group imports.
func (g *generator) qual(path, name string) *jen.Statement {
	g.imported[path] = true
	return jen.Id(g.imports[path]).Dot(name)
}

func (g *generator) runtime(name string) *jen.Statement { return g.qual(runtimePath, name) }

func (g *generator) importBlock() jen.Code {
	var standard, others []jen.Code
	for _, p := range slices.Sorted(maps.Keys(g.imported)) {
		spec := jen.Lit(p)
		// A user's package need not be named after its directory.
		if g.imports[p] != g.own[p] {
			spec = jen.Id(g.imports[p]).Lit(p)
		}
		if first, _, _ := strings.Cut(p, "/"); path.Ext(first) == "" {
			standard = append(standard, spec)
		} else {
			others = append(others, spec)
		}
	}
	if standard != nil {
		standard = append(standard, jen.Empty())
	}
	return jen.Id("import").Defs(append(standard, others...)...)
}
