package gen

import (
	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
)

// inPackage refers to a name in the runtime package of o's handle.
func (g *generator) inPackage(o *model.Object, name string) *jen.Statement {
	return g.qual(runtimePath+"/"+o.Variant.Package, name)
}

func (g *generator) handleType(o *model.Object) *jen.Statement {
	return g.instance(g.inPackage(o, o.Variant.Handle), o.Key, o.Value, o.Score, o.Result)
}

// newHandle calls o's constructor. params holds a variable for each of o's
// params, or none for a handle that only defines o.
func (g *generator) newHandle(o *model.Object, client jen.Code, params []jen.Code) jen.Code {
	v := o.Variant
	args := []jen.Code{client, g.name(o, params)}
	if before, set := model.Setting[any](o, v.Before); set {
		args = append(args, g.literal(o, before))
	}
	args = append(args, g.config(o))
	return g.instance(g.inPackage(o, v.Constructor), o.Key, o.Value, o.Score, o.Result).Call(args...)
}

func field(name string, value jen.Code) jen.Code { return jen.Id(name).Op(":").Add(value) }

// onePerLine lays out a composite literal with an element on each line.
var onePerLine = jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}

// composite keeps a literal of up to most elements on one line.
func composite(typ *jen.Statement, most int, elements []jen.Code) jen.Code {
	if len(elements) > most {
		return typ.Custom(onePerLine, elements...)
	}
	return typ.Values(elements...)
}

func (g *generator) name(o *model.Object, params []jen.Code) jen.Code {
	fields := []jen.Code{field("Object", jen.Lit(o.Name))}
	if o.Slot != "" {
		fields = append(fields, field("Slot", jen.Lit(o.Slot)))
	}
	if o.SlotBy != "" {
		fields = append(fields, field("SlotBy", jen.Lit(o.SlotBy)))
	}
	if o.Partitions > 0 {
		fields = append(fields, field("Partitions", jen.Lit(o.Partitions)))
	}
	if params == nil {
		return g.runtime("Name").Values(fields...)
	}
	fields = append(fields, field("Params", composite(jen.Index().Add(g.runtime("Param")), 1, g.params(o, params))))
	return g.runtime("Name").Custom(onePerLine, fields...)
}

// params pairs each of o's params with its variable.
func (g *generator) params(o *model.Object, variables []jen.Code) []jen.Code {
	values := make([]jen.Code, len(variables))
	for i, p := range o.Params {
		values[i] = g.runtime("ParamOf").Call(jen.Lit(p.Name), variables[i])
	}
	return values
}
