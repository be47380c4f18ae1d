// Package schema reads an rgen schema into a validated model with source
// positions. One table, [Kinds], says which objects and options exist; it
// drives validation, the JSON Schema, generation and the comparison of two
// schemas.
package schema

import "fmt"

// A Schema is a valid schema file.
type Schema struct {
	File    string    // as given to Load or Parse
	Package string    // empty if the file does not say
	Prefix  string    // the default if the file does not say
	Structs []*Struct // in file order
	Objects []*Object // in file order

	// Imports maps the path of each imported package to its name in the file.
	Imports map[string]string

	// Locals holds the first use of each type that the generated package's
	// hand-written files must declare.
	Locals []*Type

	source    *source
	prefixPos Pos
}

// Pos is a place in a schema file. Both numbers start at 1, and Column counts
// characters.
type Pos struct{ Line, Column int }

func (p Pos) String() string { return fmt.Sprintf("%d:%d", p.Line, p.Column) }

// An Object is one named lock, map, queue or the like.
type Object struct {
	Kind    *Kind
	Variant *Variant // the one of Kind.Variants that the options select
	Name    string   // as in the schema and in Redis keys
	GoName  string
	Doc     string
	Pos     Pos

	Params       []Param // in file order
	Key, Value   *Type   // nil where the kind has none
	Codec        Codec   // zero where the kind has none
	Slot, SlotBy string
	Groups       []string

	settings map[string]setting
}

type setting struct {
	value      any
	key, where Pos // of the option's name and of its value
}

// Path names the object as messages do: "locks.Orders".
func (o *Object) Path() string { return join(o.Kind.Section, o.Name) }

// WrapperName is the generated type of an object with params.
func (o *Object) WrapperName() string { return o.GoName + o.Kind.Suffix }

// Setting returns the value that the file gives an option of o, if it gives
// one. T is time.Duration, int64, bool or string, as the option is written.
func Setting[T any](o *Object, option string) (T, bool) {
	v, ok := o.settings[option].value.(T)
	return v, ok
}

// A Param is one of the values that tell an object's instances apart.
type Param struct {
	Name string
	Type *Type
	Pos  Pos

	// GoName is the param in lower camel case. It may be a keyword, or equal
	// to another param's.
	GoName string
}

// A Codec says how values become bytes.
type Codec struct {
	Name string // Msgpack, JSON or Raw; empty for the user's own
	Type *Type  // the user's own
}

// The built-in codecs.
const (
	Msgpack = "msgpack"
	JSON    = "json"
	Raw     = "raw"
)

func (c Codec) String() string {
	if c.Type != nil {
		return c.Type.String()
	}
	return c.Name
}

// A Struct is an entry of the types section.
type Struct struct {
	Name, GoName, Doc string
	Fields            []*Field // in file order
	Pos               Pos
}

// A Field is stored under Name, whatever its GoName.
type Field struct {
	Name, GoName, Doc string
	Type              *Type
	Pos               Pos
}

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
