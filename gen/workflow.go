package gen

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
)

// A member is a step or a signal, as a field of the type that a workflow's function gets.
type member struct {
	name, goName, doc string
	noun, handle      string
	types             []*model.Type
}

func membersOf(o *model.Object) (all []member) {
	for _, s := range o.Steps {
		m := member{s.Name, s.GoName, s.Doc, "step", "Step", []*model.Type{s.Result}}
		if s.Queue != nil {
			m.handle, m.types = "Job", []*model.Type{s.Queue.Value, s.Result}
		}
		if s.Result == nil {
			m.handle = "Void" + m.handle
		}
		all = append(all, m)
	}
	for _, s := range o.Signals {
		all = append(all, member{s.Name, s.GoName, s.Doc, "signal", "Signal", []*model.Type{s.Type}})
	}
	return all
}

// workflowTypes declares the type of a workflow, and that of its runs.
func (g *generator) workflowTypes(o *model.Object) []jen.Code {
	arguments := []jen.Code{g.typeOf(o.Value), jen.Id(o.RunName())}
	if o.Result != nil {
		arguments = []jen.Code{g.typeOf(o.Value), g.typeOf(o.Result), jen.Id(o.RunName())}
	}
	workflow := []jen.Code{g.inPackage(o, o.Variant.Handle).Types(arguments...)}
	for _, s := range o.Signals {
		doc := documented(s.Doc, fmt.Sprintf("%s sends the signal %q.", s.GoName, s.Name))
		workflow = append(workflow, jen.Empty(), doc.Id(s.GoName).Add(g.instance(g.inPackage(o, "Sender"), s.Type)))
	}
	run := []jen.Code{g.inPackage(o, "Run"), jen.Empty(), comment("Input is what the run was started with.").Id("Input").Add(g.typeOf(o.Value))}
	for _, m := range membersOf(o) {
		doc := documented(m.doc, fmt.Sprintf("%s is the %s %q.", m.goName, m.noun, m.name))
		run = append(run, jen.Empty(), doc.Id(m.goName).Add(g.instance(g.inPackage(o, m.handle), m.types...)))
	}
	return []jen.Code{
		comment(o.WrapperName() + " is " + describe(o) + ".").Type().Id(o.WrapperName()).Struct(workflow...),
		comment(o.RunName() + " is one run of " + describe(o) + ", as its function sees it.").Type().Id(o.RunName()).Struct(run...),
	}
}

// newWorkflow returns the statements that fill in a workflow's field of the store.
func (g *generator) newWorkflow(o *model.Object, names *scope, store, client jen.Code) []jen.Code {
	run, input := jen.Id(names.declare("run", "")), jen.Id(names.declare("input", ""))
	fields := []jen.Code{field("Run", run), field("Input", input)}
	for _, m := range membersOf(o) {
		fields = append(fields, field(m.goName, g.instance(g.inPackage(o, "New"+m.handle), m.types...).Call(run, jen.Lit(m.name))))
	}
	steps := jen.Func().Params(jen.Add(run, g.inPackage(o, "Run")), jen.Add(input, g.typeOf(o.Value))).Id(o.RunName()).
		Block(jen.Return(jen.Id(o.RunName()).Custom(onePerLine, fields...)))

	own := func() *jen.Statement { return jen.Add(store).Dot(o.GoName) }
	statements := []jen.Code{own().Dot(o.Variant.Handle).Op("=").Add(g.instance(g.inPackage(o, o.Variant.Constructor), o.Value, o.Result)).
		Call(client, g.name(o, nil), g.config(o, g.memberConfigs(o, store)...), steps)}
	for _, s := range o.Signals {
		statements = append(statements, own().Dot(s.GoName).Op("=").Add(g.instance(g.inPackage(o, "NewSender"), s.Type)).Call(own(), jen.Lit(s.Name)))
	}
	return statements
}

func (g *generator) memberConfigs(o *model.Object, store jen.Code) (fields []jen.Code) {
	var (
		steps   []jen.Code
		signals []string
	)
	for _, s := range o.Steps {
		var options []jen.Code
		for _, option := range model.StepRetries {
			if given, set := s.Settings[option.Name]; set {
				options = append(options, g.configFields(o, option, given.Value)...)
			}
		}
		if s.Queue != nil {
			options = append(options, field("Queue", jen.Add(store).Dot(s.Queue.GoName)))
			if s.Result != nil && s.Queue.ResultCodec() == model.JSON {
				options = append(options, field("JSONResults", jen.True()))
			}
		}
		steps = append(steps, jen.Lit(s.Name).Op(":").Values(options...))
	}
	for _, s := range o.Signals {
		signals = append(signals, s.Name)
	}
	if steps != nil {
		fields = append(fields, field("Steps", composite(jen.Map(jen.String()).Add(g.inPackage(o, "StepConfig")), 1, steps)))
	}
	if signals != nil {
		fields = append(fields, field("Signals", g.literal(o, signals)))
	}
	return fields
}
