// Package gen turns a schema into one Go source file: a Store with a typed
// handle for each object. It is what "rgen generate" runs.
package gen

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/schema"
)

// Render returns the formatted source of the package named pkg. The result depends on
// nothing but pkg, the schema's meaning and its base name.
func Render(checked *schema.Schema, pkg string) ([]byte, error) {
	if checked == nil || model.Of(checked) == nil {
		return nil, errors.New("the schema does not come from schema.Load or schema.Parse")
	}
	if !model.IsPackageName(pkg) {
		return nil, fmt.Errorf("%s is not a Go package name", phrase.Quote(pkg))
	}
	s := model.Of(checked)
	g := newGenerator(s)
	var body bytes.Buffer
	errs := []error{write(&body, g.versionCheck())}
	for _, st := range s.Structs {
		errs = append(errs, write(&body, g.structType(st)))
	}
	errs = append(errs, write(&body, g.store()...))
	for _, o := range s.Objects {
		if o.Variant.Family == model.Workflows {
			errs = append(errs, write(&body, g.workflowTypes(o)...))
		}
		if len(o.Params) > 0 {
			errs = append(errs, write(&body, g.wrapper(o)...))
		}
		if o.Failures {
			errs = append(errs, write(&body, g.withFailures(o)...))
		}
	}
	file := bytes.NewBufferString(s.Header() + "\n\npackage " + pkg + "\n")
	errs = append(errs, write(file, g.importBlock())) // only now is it known what the declarations use
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("rendering %s: %w", s.File, err)
	}
	return append(file.Bytes(), body.Bytes()...), nil
}

// write formats some declarations. A large file takes far less memory in pieces.
func write(to *bytes.Buffer, decls ...jen.Code) error {
	f := jen.NewFile("piece")
	f.NoFormat = true
	for _, decl := range decls {
		f.Line().Add(decl)
	}
	var raw bytes.Buffer
	if err := f.Render(&raw); err != nil {
		return err
	}
	// jennifer puts a space after each comment, and gofmt would not treat a
	// comment above an indented declaration as its doc until a second run.
	source, err := format.Source(bytes.ReplaceAll(raw.Bytes(), []byte("\n "), []byte("\n")))
	to.Write(bytes.TrimPrefix(source, []byte("package piece\n")))
	return err
}

// A generator holds the state of one Render.
type generator struct {
	schema   *model.Schema
	file     *scope            // every name that is visible throughout the file
	own      map[string]string // the usual names of the packages that are not the user's
	imports  map[string]string // names by path, whether used or not
	imported map[string]bool   // the paths that are used
}

func (g *generator) versionCheck() jen.Code {
	return comment("If this fails to compile, the runtime does not match the rgen that wrote this file: upgrade rgen and generate again.").
		Const().Id("_").Op("=").Add(g.runtime("GeneratedCodeV2"))
}

func (g *generator) structType(s *model.Struct) jen.Code {
	fields := make([]jen.Code, len(s.Fields))
	for i, f := range s.Fields {
		fields[i] = userComment(f.Doc).Id(f.GoName).Add(g.typeOf(f.Type)).Tag(map[string]string{"json": f.Name, "msgpack": f.Name})
	}
	return documented(s.Doc, s.GoName+" is a value in Redis. Its fields are stored under the names in their tags.").
		Type().Id(s.GoName).Struct(fields...)
}

func (g *generator) typeOf(t *model.Type) *jen.Statement {
	var named *jen.Statement
	switch t.Form {
	case model.Pointer:
		return jen.Op("*").Add(g.typeOf(t.Elem))
	case model.Slice:
		return jen.Index().Add(g.typeOf(t.Elem))
	case model.Array:
		return jen.Index(jen.Lit(t.Len)).Add(g.typeOf(t.Elem))
	case model.Map:
		return jen.Map(g.typeOf(t.Key)).Add(g.typeOf(t.Elem))
	case model.Declared:
		return jen.Id(t.Struct.GoName)
	case model.Imported:
		named = g.qual(t.Package, t.Name)
	default:
		named = jen.Id(t.Name)
	}
	return g.instance(named, t.Args...)
}

// instance adds the type arguments that are not nil to a generic name.
func (g *generator) instance(name *jen.Statement, args ...*model.Type) *jen.Statement {
	var types []jen.Code
	for _, arg := range args {
		if arg != nil {
			types = append(types, g.typeOf(arg))
		}
	}
	if types == nil {
		return name
	}
	return name.Types(types...)
}
