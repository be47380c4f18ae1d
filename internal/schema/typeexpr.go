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
)

const (
	maxTypeDepth  = 32
	maxTypeLength = 4096
)

var (
	numbers  = strings.Fields("int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 byte rune float32 float64")
	builtins = append([]string{"string", "bool", "any"}, numbers...)

	// timeTypes are the types of package time that can be stored.
	timeTypes = []string{"Time", "Duration", "Month", "Weekday"}

	// foreignTypes are what other languages call Go's types.
	foreignTypes = map[string]string{
		"str": "string", "String": "string", "text": "string", "boolean": "bool", "integer": "int64", "long": "int64",
		"float": "float64", "double": "float64", "number": "float64", "bytes": "[]byte",
		"time": "time.Time", "Time": "time.Time", "timestamp": "time.Time", "datetime": "time.Time", "duration": "time.Duration",
	}
)

// is reports whether t is the built-in type of that name, under any spelling.
func (t *Type) is(name string) bool { return t.Form == Builtin && unalias(t.Name) == name }

func unalias(builtin string) string {
	switch builtin {
	case "byte":
		return "uint8"
	case "rune":
		return "int32"
	}
	return builtin
}

func (t *Type) number() bool { return t.Form == Builtin && slices.Contains(numbers, t.Name) }

// opaque reports whether only the compiler knows what t is made of. Of
// package time's types, all but Time are integers.
func (t *Type) opaque() bool {
	return t.Form == Local || t.Form == Imported && (t.Package != "time" || t.Name != "Time")
}

// readType reads a type that is to play the role r. It returns nil after an error.
func (l *loader) readType(e entry, r role) *Type {
	if n := e.value; n.Kind == yaml.SequenceNode && len(n.Content) == 1 && n.Content[0].Kind == yaml.ScalarNode {
		l.errorf(e.at(), e.path, "expected a Go type, found a list%s", didYouMean("[]"+n.Content[0].Value))
		return nil
	}
	if !l.isScalar(e, "a Go type") {
		return nil
	}
	source := strings.TrimSpace(e.value.Value)
	if len(source) > maxTypeLength {
		l.errorf(e.at(), e.path, "the type is longer than the limit of %d bytes, or nested deeper than %d levels", maxTypeLength, maxTypeDepth)
		return nil
	}
	expr, err := parser.ParseExpr(source)
	if err != nil || strings.ContainsAny(source, "/;") { // the parser skips comments
		l.errorf(e.at(), e.path, "%s is not a Go type%s", quote(source), adviseType(source))
		return nil
	}
	t, err := l.convert(expr, e.at(), 0)
	if err != nil {
		l.errorf(e.at(), e.path, "%v", err)
		return nil
	}
	l.uses = append(l.uses, use{t, r, e.path})
	return t
}

func adviseType(source string) string {
	if elem, ok := strings.CutSuffix(source, "[]"); ok {
		return didYouMean("[]" + elem)
	}
	if strings.Contains(source, "/") {
		return " (list the package under imports, and write name.Type)"
	}
	return ""
}

// convert turns Go syntax, depth levels inside another type, into a Type.
func (l *loader) convert(expr ast.Expr, pos Pos, depth int) (*Type, error) {
	if depth > maxTypeDepth {
		return nil, fmt.Errorf("the type is nested deeper than the limit of %d levels", maxTypeDepth)
	}
	t := &Type{Pos: pos}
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
		t.Form = Pointer
		t.Elem, err = l.convert(x.X, pos, depth+1)
	case *ast.ArrayType:
		t.Form = Slice
		if x.Len != nil {
			t.Form = Array
			length, err := strconv.ParseUint(types.ExprString(x.Len), 0, 31)
			if err != nil {
				return nil, fmt.Errorf("an array's length is a whole number up to %d, not %s", maxInline, quote(types.ExprString(x.Len)))
			}
			t.Len = int(length)
		}
		t.Elem, err = l.convert(x.Elt, pos, depth+1)
	case *ast.MapType:
		t.Form = Map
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
		err = fmt.Errorf("%s cannot be stored", shorten(types.ExprString(x)))
	default:
		err = fmt.Errorf("%s is not a Go type", quote(types.ExprString(x)))
	}
	return t, err
}

func (l *loader) instantiate(generic ast.Expr, args []ast.Expr, pos Pos, depth int) (*Type, error) {
	t, err := l.convert(generic, pos, depth)
	if err != nil {
		return nil, err
	}
	if !t.opaque() || t.Package == "time" || len(t.Args) > 0 {
		return nil, fmt.Errorf("%s takes no type arguments", shorten(t.String()))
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

func (l *loader) resolveName(t *Type, name string) error {
	t.Name = name
	predeclared := types.Universe.Lookup(name)
	_, isType := predeclared.(*types.TypeName)
	switch {
	case slices.Contains(builtins, name):
		t.Form = Builtin
	case isType:
		return fmt.Errorf("%s cannot be stored", name)
	case predeclared != nil || name == "_" || name == "init" || name == "main":
		return fmt.Errorf("%s is not a Go type", quote(name))
	case l.structs[name] != nil:
		t.Form, t.Struct = Declared, l.structs[name]
	default:
		t.Form = Local
		if !l.locals[name] {
			l.locals[name] = true
			l.schema.Locals = append(l.schema.Locals, t)
		}
	}
	return nil
}

func (l *loader) resolveImported(t *Type, x *ast.SelectorExpr) error {
	pkg, ok := x.X.(*ast.Ident)
	if !ok {
		return fmt.Errorf("%s is not a Go type", quote(types.ExprString(x)))
	}
	t.Form, t.Name = Imported, x.Sel.Name
	t.Package, ok = l.imports[pkg.Name]
	switch {
	case l.full():
	case !ok:
		return fmt.Errorf("package %s is not listed under imports%s", quote(pkg.Name), suggest(pkg.Name, slices.Sorted(maps.Keys(l.imports))...))
	case t.Package == "time" && !slices.Contains(timeTypes, t.Name):
		return fmt.Errorf("package time has no type %s that can be stored%s", quote(t.Name), suggest(t.Name, timeTypes...))
	case !token.IsExported(t.Name):
		return fmt.Errorf("%s is not exported%s", quote(types.ExprString(x)), didYouMean(pkg.Name+"."+l.namer.exported(t.Name)))
	}
	return nil
}

// Undeclared returns a warning for each bare type name that is neither in the
// schema nor among declared, the types of the generated package. It is no
// error, because the type may yet be written.
func (s *Schema) Undeclared(declared []string) []Diagnostic {
	const most = 20
	known := slices.Concat(declared, builtins)
	for _, st := range s.Structs {
		known = append(known, st.Name)
	}
	var warnings []Diagnostic
	for _, t := range s.Locals {
		if slices.Contains(declared, t.Name) {
			continue
		}
		advice := didYouMean(foreignTypes[t.Name])
		if advice == "" {
			advice = suggest(t.Name, known...)
		}
		message := fmt.Sprintf("warning: type %s is neither under types nor declared in the package%s", quote(t.Name), advice)
		if warnings = append(warnings, Diagnostic{t.Pos, message, s.source}); len(warnings) == most {
			break
		}
	}
	return warnings
}
