package schema

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

const (
	maxTypeDepth  = 32
	maxTypeLength = 4096
)

var (
	// timeTypes are the types of package time that can be stored.
	timeTypes = []string{"Time", "Duration", "Month", "Weekday"}
)

// readType reads a type that is to play the role r. It returns nil after an error.
func (l *loader) readType(e entry, r model.Role) *model.Type {
	if n := e.value; n.Kind == yaml.SequenceNode && len(n.Content) == 1 && n.Content[0].Kind == yaml.ScalarNode {
		l.errorf(e.at(), e.path, "expected a Go type, found a list%s", phrase.DidYouMean("[]"+n.Content[0].Value))
		return nil
	}
	if !l.isScalar(e, aGoType) {
		return nil
	}
	source := strings.TrimSpace(e.value.Value)
	if len(source) > maxTypeLength {
		l.errorf(e.at(), e.path, "the type is longer than the limit of %d bytes, or nested deeper than %d levels", maxTypeLength, maxTypeDepth)
		return nil
	}
	expr, err := parser.ParseExpr(source)
	if err != nil || strings.ContainsAny(source, "/;") { // the parser skips comments
		l.errorf(e.at(), e.path, "%s is not a Go type%s", phrase.Quote(source), adviseType(source))
		return nil
	}
	t, err := l.convert(expr, e.at(), 0)
	if err != nil {
		l.errorf(e.at(), e.path, "%v", err)
		return nil
	}
	terms := 0
	t.Walk(func(t *model.Type) {
		if terms += min(len(t.Name), 1); t.Form == model.Declared {
			terms += len(t.Struct.GoName) / bytesPerTerm
		}
	})
	l.spend(e, terms)
	l.uses = append(l.uses, use{t, r, e.path})
	return t
}

func adviseType(source string) string {
	if elem, ok := strings.CutSuffix(source, "[]"); ok {
		return phrase.DidYouMean("[]" + elem)
	}
	if strings.Contains(source, "/") {
		return " (list the package under imports, and write name.Type)"
	}
	return ""
}

// convert turns Go syntax, depth levels inside another type, into a Type.
func (l *loader) convert(expr ast.Expr, pos model.Pos, depth int) (*model.Type, error) {
	if depth > maxTypeDepth {
		return nil, fmt.Errorf("the type is nested deeper than the limit of %d levels", maxTypeDepth)
	}
	t := &model.Type{Pos: pos}
	var err error
	switch x := ast.Unparen(expr).(type) {
	case *ast.Ident:
		err = l.resolveName(t, x.Name)
	case *ast.SelectorExpr:
		err = l.resolveImported(t, x)
	case *ast.IndexExpr:
		return l.instantiate(x.X, []ast.Expr{x.Index}, pos, depth)
	case *ast.IndexListExpr:
		return l.instantiate(x.X, x.Indices, pos, depth)
	case *ast.StarExpr:
		t.Form = model.Pointer
		t.Elem, err = l.convert(x.X, pos, depth+1)
	case *ast.ArrayType:
		t.Form = model.Slice
		if x.Len != nil {
			t.Form = model.Array
			length, err := strconv.ParseUint(types.ExprString(x.Len), 0, 31)
			if err != nil {
				return nil, fmt.Errorf("an array's length is a whole number up to %d, not %s", maxInline, phrase.Quote(types.ExprString(x.Len)))
			}
			t.Len = int(length)
		}
		t.Elem, err = l.convert(x.Elt, pos, depth+1)
	case *ast.MapType:
		t.Form = model.Map
		if t.Key, err = l.convert(x.Key, pos, depth+1); err == nil {
			t.Elem, err = l.convert(x.Value, pos, depth+1)
		}
	case *ast.StructType:
		if t.Name = "struct{}"; x.Fields.NumFields() > 0 {
			err = fmt.Errorf("declare the struct under types, and use its name here")
		}
	case *ast.InterfaceType:
		if t.Name = "any"; x.Methods.NumFields() > 0 {
			err = fmt.Errorf("an interface with methods cannot be stored")
		}
	case *ast.ChanType, *ast.FuncType:
		err = fmt.Errorf("%s cannot be stored", phrase.Shorten(types.ExprString(x)))
	default:
		err = fmt.Errorf("%s is not a Go type", phrase.Quote(types.ExprString(x)))
	}
	return t, err
}

func (l *loader) instantiate(generic ast.Expr, args []ast.Expr, pos model.Pos, depth int) (*model.Type, error) {
	t, err := l.convert(generic, pos, depth)
	if err != nil {
		return nil, err
	}
	if !t.IsOpaque() || t.Package == "time" || len(t.Args) > 0 {
		return nil, fmt.Errorf("%s takes no type arguments", phrase.Shorten(t.String()))
	}
	for _, arg := range args {
		converted, err := l.convert(arg, pos, depth+1)
		if err != nil {
			return nil, err
		}
		t.Args = append(t.Args, converted)
	}
	return t, nil
}

func (l *loader) resolveName(t *model.Type, name string) error {
	t.Name = name
	predeclared := types.Universe.Lookup(name)
	_, isType := predeclared.(*types.TypeName)
	switch {
	case slices.Contains(model.Builtins, name):
		t.Form = model.Builtin
	case isType:
		return fmt.Errorf("%s cannot be stored", name)
	case predeclared != nil || name == "_" || name == "init" || name == "main":
		return fmt.Errorf("%s is not a Go type", phrase.Quote(name))
	case l.structs[name] != nil:
		t.Form, t.Struct = model.Declared, l.structs[name]
	default:
		t.Form = model.Local
		if !l.locals[name] {
			l.locals[name] = true
			l.schema.Locals = append(l.schema.Locals, t)
		}
	}
	return nil
}

func (l *loader) resolveImported(t *model.Type, x *ast.SelectorExpr) error {
	pkg, ok := x.X.(*ast.Ident)
	if !ok {
		return fmt.Errorf("%s is not a Go type", phrase.Quote(types.ExprString(x)))
	}
	t.Form, t.Name = model.Imported, x.Sel.Name
	t.Package, ok = l.imports[pkg.Name]
	switch {
	case l.full():
	case !ok:
		return fmt.Errorf("package %s is not listed under imports%s", phrase.Quote(pkg.Name), phrase.Suggest(pkg.Name, slices.Sorted(maps.Keys(l.imports))...))
	case t.Package == "time" && !slices.Contains(timeTypes, t.Name):
		return fmt.Errorf("package time has no type %s that can be stored%s", phrase.Quote(t.Name), phrase.Suggest(t.Name, timeTypes...))
	case !token.IsExported(t.Name):
		return fmt.Errorf("%s is not exported%s", phrase.Quote(types.ExprString(x)), phrase.DidYouMean(pkg.Name+"."+l.namer.exported(t.Name)))
	}
	return nil
}
