package model

import (
	"fmt"
	"slices"
	"strings"
)

var numbers = strings.Fields("int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 byte rune float32 float64")

// Builtins are the predeclared types that a schema can name.
var Builtins = append([]string{"string", "bool", "any"}, numbers...)

// A Type is a Go type expression.
type Type struct {
	Form Form
	Pos  Pos

	Name      string  // Builtin, Declared, Local, Imported
	Package   string  // Imported: the import path
	Args      []*Type // Local, Imported: type arguments
	Struct    *Struct // Declared
	Key, Elem *Type   // Key for Map; Elem for Pointer, Slice, Array and Map
	Len       int     // Array
}

// Form is the outermost shape of a [Type].
type Form int

// The forms of type that a schema can spell.
const (
	Builtin  Form = iota // string, int64, any, struct{} and so on
	Declared             // from the types section
	Local                // from the generated package's hand-written files
	Imported
	Pointer
	Slice
	Array
	Map
)

// String spells the type as Go does, with whole import paths.
func (t *Type) String() string {
	switch t.Form {
	case Pointer:
		return "*" + t.Elem.String()
	case Slice:
		return "[]" + t.Elem.String()
	case Array:
		return fmt.Sprintf("[%d]%s", t.Len, t.Elem)
	case Map:
		return fmt.Sprintf("map[%s]%s", t.Key, t.Elem)
	}
	name := t.Name
	if t.Form == Imported {
		name = t.Package + "." + name
	}
	separator := "["
	for _, arg := range t.Args {
		name += separator + arg.String()
		separator = ", "
	}
	if len(t.Args) > 0 {
		name += "]"
	}
	return name
}

// Is reports whether t is the built-in type of that name, under any spelling.
func (t *Type) Is(name string) bool { return t.Form == Builtin && Unalias(t.Name) == name }

// Unalias gives byte and rune their other names.
func Unalias(builtin string) string {
	switch builtin {
	case "byte":
		return "uint8"
	case "rune":
		return "int32"
	}
	return builtin
}

// IsNumber reports whether t is a built-in number.
func (t *Type) IsNumber() bool { return t.Form == Builtin && slices.Contains(numbers, t.Name) }

// IsOpaque reports whether only the compiler knows what t is made of. Of
// package time's types, all but Time are integers.
func (t *Type) IsOpaque() bool {
	return t.Form == Local || t.Form == Imported && (t.Package != "time" || t.Name != "Time")
}

// Parts returns the types that t is spelled from.
func (t *Type) Parts() []*Type {
	switch {
	case t.Key != nil:
		return []*Type{t.Key, t.Elem}
	case t.Elem != nil:
		return []*Type{t.Elem}
	}
	return t.Args
}

// Walk visits t, which may be nil, and the types that it is spelled from.
func (t *Type) Walk(visit func(*Type)) {
	if t == nil {
		return
	}
	visit(t)
	for _, part := range t.Parts() {
		part.Walk(visit)
	}
}
