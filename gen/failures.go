package gen

import (
	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
)

// shownType is the type through which users reach an instance of o.
func (g *generator) shownType(o *model.Object) *jen.Statement {
	if o.Failures {
		return jen.Id(o.WithFailuresName())
	}
	return g.handleType(o)
}

// shown turns a handle into a value of the shownType.
func (g *generator) shown(o *model.Object, handle jen.Code) jen.Code {
	if o.Failures {
		return jen.Id(o.WithFailuresName()).Values(handle)
	}
	return handle
}

// withFailures declares the type of a queue with failures. A generic queue cannot have that method itself, as
// its result would need one too, without end.
func (g *generator) withFailures(o *model.Object) []jen.Code {
	name, q := o.WithFailuresName(), g.file.inner().declare("q", "")
	failures := g.inPackage(o, "Queue").Index(g.instance(g.inPackage(o, "Failure"), o.Value))
	return []jen.Code{
		comment(name + " is a queue that tells of each death.").Type().Id(name).Struct(g.handleType(o)),
		comment("Failures returns the queue that gets one message for each one that dies.").
			Func().Params(jen.Id(q).Id(name)).Id("Failures").Params().Add(failures).
			Block(jen.Return(g.inPackage(o, "FailuresOf").Call(jen.Id(q).Dot("Queue")))),
	}
}
