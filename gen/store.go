package gen

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// store declares Store, New and the methods of Store.
func (g *generator) store() []jen.Code {
	var fields []jen.Code
	for _, o := range g.schema.Objects {
		fieldType := jen.Id(o.WrapperName())
		if len(o.Params) == 0 && o.Variant.Family != model.Workflows {
			fieldType = g.shownType(o)
		}
		fields = append(fields, documented(o.Doc, o.GoName+" is "+describe(o)+".").Id(o.GoName).Add(fieldType), jen.Empty())
	}
	fields = append(fields, jen.Id("client").Op("*").Add(g.runtime("Client")))

	names := g.file.inner()
	s, ctx, fn := names.declare("s", ""), names.declare("ctx", ""), names.declare("fn", "")
	method := func(name, doc string) *jen.Statement {
		return comment(name + " " + doc).Func().Params(jen.Id(s).Op("*").Id("Store")).Id(name)
	}
	client := func() *jen.Statement { return jen.Id(s).Dot("client") }
	return []jen.Code{
		comment("Store holds the application's Redis objects. It is safe for concurrent use.").Type().Id("Store").Struct(fields...),
		g.constructor(),
		method("Close", "ends holds and deliveries, and gives back those not in use. The Redis client stays open.").
			Params().Error().Block(jen.Return(client().Dot("Close").Call())),
		method("Client", "returns the runtime client that the objects share.").
			Params().Op("*").Add(g.runtime("Client")).Block(jen.Return(client())),
		method("Atomic", "applies the steps that "+fn+" adds in one script: all of them, or none.").
			Params(jen.Id(ctx).Add(g.qual("context", "Context")), jen.Id(fn).Func().Params(jen.Op("*").Add(g.runtime("Tx")))).
			Error().Block(jen.Return(client().Dot("Atomic").Call(jen.Id(ctx), jen.Id(fn)))),
	}
}

// describe completes "X is ...".
func describe(o *model.Object) string {
	text := fmt.Sprintf("the %s %q", o.Variant.Noun, o.Name)
	if len(o.Params) == 0 {
		return text
	}
	params := make([]string, len(o.Params))
	for i, p := range o.Params {
		params[i] = p.Name
	}
	return text + ", one for each " + phrase.List(params)
}

func (g *generator) constructor() jen.Code {
	names := g.file.inner()
	local := func(name string) jen.Code { return jen.Id(names.declare(name, "")) }
	rdb, opts, defaults, client, err, s := local("rdb"), local("opts"), local("defaults"), local("client"), local("err"), local("s")

	options := []jen.Code{g.runtime("Prefix").Call(jen.Lit(g.schema.Prefix))}
	if slices.ContainsFunc(g.schema.Objects, func(o *model.Object) bool { return o.Variant.Quorum }) {
		options = append(options, g.runtime("Quorum").Call()) // with no servers, so that New fails unless the caller names them
	}
	body := []jen.Code{
		jen.Add(defaults).Op(":=").Index().Add(g.runtime("Option")).Values(options...),
		jen.List(client, err).Op(":=").Add(g.runtime("New")).Call(rdb, jen.Append(defaults, jen.Add(opts).Op("...")).Op("...")),
		jen.If(jen.Add(err).Op("!=").Nil()).Block(jen.Return(jen.Nil(), err)),
		jen.Add(s).Op(":=").Op("&").Id("Store").Values(jen.Id("client").Op(":").Add(client)),
	}
	for _, o := range g.schema.Objects {
		var value jen.Code
		switch {
		case o.Variant.Family == model.Workflows:
			continue
		case len(o.Params) == 0:
			value = g.shown(o, g.newHandle(o, client, nil))
		case o.Variant.Defined:
			value = jen.Id(o.WrapperName()).Values(field("defined", g.newHandle(o, client, nil)))
		default:
			value = jen.Id(o.WrapperName()).Values(field("client", client))
		}
		body = append(body, jen.Add(s).Dot(o.GoName).Op("=").Add(value))
	}
	for _, o := range g.schema.Objects { // after the queues that they call
		if o.Variant.Family == model.Workflows {
			body = append(body, g.newWorkflow(o, names.inner(), s, client)...)
		}
	}
	return comment("New returns a Store that works through rdb. It borrows rdb and never closes it. Options override the schema's settings.").
		Func().Id("New").
		Params(jen.Add(rdb, g.qual(redisPath, "UniversalClient")), jen.Add(opts).Op("...").Add(g.runtime("Option"))).
		Params(jen.Op("*").Id("Store"), jen.Error()).
		Block(append(body, jen.Return(s, jen.Nil()))...)
}
