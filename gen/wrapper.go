package gen

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// wrapper declares the type of an object with params, and its methods.
func (g *generator) wrapper(o *model.Object) []jen.Code {
	w := wrapper{generator: g, object: o}
	names := g.file.inner()
	local := func(name string) jen.Code { return jen.Id(names.declare(name, "")) }
	if len(o.Variant.Calls) > 0 {
		w.ctx, w.fn, w.opts = local("ctx"), local("fn"), local("opts")
	}
	var spelled []string
	for _, p := range o.Params {
		name := names.declare(p.GoName, "Param")
		spelled = append(spelled, name)
		w.args = append(w.args, jen.Id(name))
		w.params = append(w.params, jen.Id(name).Add(g.typeOf(p.Type)))
	}
	w.receiver = local(strings.ToLower(o.Kind.Suffix[:1]))

	doc := comment(o.WrapperName() + " is " + describe(o) + ".")
	if strings.TrimSpace(o.Doc) != "" {
		doc.Add(commentLines([]string{""}), userComment(o.Doc))
	}
	var holds, instance jen.Code
	if o.Variant.Defined {
		holds = jen.Id("defined").Add(g.handleType(o))
		instance = g.inPackage(o, "Of").Call(append([]jen.Code{jen.Add(w.receiver).Dot("defined")}, g.params(o, w.args)...)...)
	} else {
		holds = jen.Id("client").Op("*").Add(g.runtime("Client"))
		instance = g.newHandle(o, jen.Add(w.receiver).Dot("client"), w.args)
	}
	decls := []jen.Code{
		doc.Type().Id(o.WrapperName()).Struct(holds),
		w.method("Of", "returns the "+o.Variant.Noun+" for "+phrase.List(spelled)+". It does not call Redis.").
			Params(w.params...).Add(g.shownType(o)).
			Block(jen.Return(g.shown(o, instance))),
	}
	for _, call := range o.Variant.Calls {
		decls = append(decls, w.call(call))
	}
	return decls
}

// A wrapper holds what the methods of one wrapper type share.
type wrapper struct {
	*generator
	object                  *model.Object
	receiver, ctx, fn, opts jen.Code
	params, args            []jen.Code // declarations and uses
}

func (w wrapper) method(name, doc string) *jen.Statement {
	return comment(name + " " + doc).Func().Params(jen.Add(w.receiver).Id(w.object.WrapperName())).Id(name)
}

// call repeats a method of the handle with the object's params.
func (w wrapper) call(c model.Call) jen.Code {
	context := w.qual("context", "Context")
	params := slices.Concat([]jen.Code{jen.Add(w.ctx, context)}, w.params)
	args := []jen.Code{w.ctx}
	results := jen.Error()
	if c.Runs {
		params = append(params, jen.Add(w.fn).Func().Params(context).Error())
		args = append(args, w.fn)
	}
	if name, pointer := strings.CutPrefix(c.Result, "*"); pointer {
		results = jen.Params(jen.Op("*").Add(w.inPackage(w.object, name)), jen.Error())
	} else if name != "" {
		results = jen.Params(w.inPackage(w.object, name), jen.Error())
	}
	params = append(params, jen.Add(w.opts).Op("...").Add(w.inPackage(w.object, "Option")))
	args = append(args, jen.Add(w.opts).Op("..."))
	return w.method(c.Name, c.Doc).Params(params...).Add(results).
		Block(jen.Return(jen.Add(w.receiver).Dot("Of").Call(w.args...).Dot(c.Name).Call(args...)))
}
