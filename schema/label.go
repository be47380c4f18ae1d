package schema

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A need is what an option asks of the type of the field that it names.
type need struct {
	suits  func(*model.Type) bool
	wanted string
}

// checkLabels finds the fields that order_by, fair_by, priority_by and debounce name.
func (c *typeChecker) checkLabels(o *model.Object) {
	check := func(option string, label *model.Label, n need) (found bool) {
		if label == nil || label.Header || o.Value == nil || c.full() {
			return false
		}
		problem := c.resolveLabel(label, o.Value, n)
		if problem != "" {
			c.errorf(label.Pos, o.Path(), "%s names %s, %s", option, phrase.Quote(label.Field), problem)
		}
		return problem == "" && label.GoName != ""
	}
	key := need{c.isKey, "a string, an integer or another type that Go compares by value"}
	ordered := check("order_by", o.OrderBy, key)
	check("fair_by", o.FairBy, key)
	check("priority_by", o.PriorityBy, need{isRank, "a bool or an integer"})
	if o.Debounce == nil {
		return
	}
	by := o.Debounce.By
	if o.OrderBy != nil && o.OrderBy.Header {
		c.errorf(by.Pos, o.Path(), "debounce.by names %s and order_by names a header, but a message has one key; remove order_by", phrase.Quote(by.Field))
	}
	if check("debounce.by", by, need{isScalar, "a string, an integer or a bool"}) && ordered && by.GoName != o.OrderBy.GoName {
		c.errorf(by.Pos, o.Path(), "debounce.by names %s and order_by names %s, but a message has one key; name the same field in both, or remove order_by",
			phrase.Quote(by.Field), phrase.Quote(o.OrderBy.Field))
	}
}

// resolveLabel fills in the field's Go name and type, or ends a sentence about
// what is wrong with it.
func (c *typeChecker) resolveLabel(label *model.Label, value *model.Type, n need) string {
	if value.Form == model.Pointer {
		value = value.Elem
	}
	if value.IsOpaque() && value.Package != "time" {
		if label.GoName = c.namer.exported(label.Field); token.IsIdentifier(label.Field) && token.IsExported(label.Field) {
			label.GoName = label.Field
		}
		if label.GoName == "" || strings.Contains(label.Field, ".") {
			return "which cannot be a field of " + phrase.Shorten(value.String())
		}
		return ""
	}
	if value.Form != model.Declared {
		return fmt.Sprintf("but the value is %s, which has no fields", phrase.Shorten(value.String()))
	}
	f := findField(value.Struct, label.Field)
	if f == nil {
		return "which is not a field of " + phrase.Shorten(value.Name) + adviseField(value.Struct, label.Field)
	}
	if f.Type == nil {
		return "" // its type has been reported
	}
	label.Field, label.GoName, label.Type = f.Name, f.GoName, f.Type
	if n.suits(f.Type) {
		return ""
	}
	advice := ""
	if i := slices.IndexFunc(value.Struct.Fields, func(f *model.Field) bool { return f.Type != nil && n.suits(f.Type) }); i >= 0 {
		advice = ", such as the field " + phrase.Quote(value.Struct.Fields[i].Name)
	}
	return fmt.Sprintf("whose type is %s; it needs %s%s", phrase.Shorten(f.Type.String()), n.wanted, advice)
}

// findField prefers stored names to Go names.
func findField(s *model.Struct, name string) (found *model.Field) {
	for _, f := range s.Fields {
		if f.Name == name {
			return f
		}
		if f.GoName == name {
			found = f
		}
	}
	return found
}

func adviseField(s *model.Struct, name string) string {
	var names []string
	for _, f := range s.Fields {
		names = append(names, f.Name)
	}
	if near := phrase.Suggest(name, names...); near != "" || names == nil {
		return near
	}
	return " (its fields are " + phrase.Shorten(strings.Join(names, ", ")) + ")"
}

func isFloat(t *model.Type) bool { return t.Is("float32") || t.Is("float64") }

// isKey accepts a pointer too: nil is no key.
func (c *typeChecker) isKey(t *model.Type) bool {
	if t.Form == model.Pointer {
		t = t.Elem
	}
	return c.facts(t).incomparable == nil && !c.holdsUntyped(t) && !isFloat(t)
}

func isRank(t *model.Type) bool { return t.Is("bool") || t.IsNumber() && !isFloat(t) || t.IsOpaque() }

// isScalar accepts a pointer as isKey does. It has to trust the types that rgen cannot see.
func isScalar(t *model.Type) bool {
	if t.Form == model.Pointer {
		t = t.Elem
	}
	return t.Is("string") || isRank(t) && (t.Package != "time" || t.Name != "Time")
}
