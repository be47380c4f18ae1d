package model

import (
	"slices"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// The syntaxes of a workflow's members.
type (
	// StepList is a []*Step, each written with these options.
	StepList []*Option
	// SignalList is a []*Field.
	SignalList struct{}
)

// A Step is one of a workflow's. It is stored under Name, whatever its GoName.
type Step struct {
	Name, GoName, Doc string
	Pos               Pos
	Result            *Type   // nil if it has none; that of its queue, if it has one
	Queue             *Object // whose jobs its calls are, or nil
	Settings          map[string]Given
}

// StepRetries are the options of a step that a queue would have for itself.
var StepRetries = []*Option{
	described(optMaxAttempts, "Attempts before the step fails, or unlimited. Default 10."), optBackoff, optMaxBackoff,
	described(optTimeout, "Ends the context of an attempt."),
}

func described(o *Option, doc string) *Option {
	other := *o
	other.Doc = doc
	return &other
}

func ofInput(by *Option, doc string) *Option {
	by = described(by, doc)
	by.NoHeader = true
	return by
}

var workflows = &Kind{
	Section: "workflows", Spreads: true, Suffix: "Workflow", Doc: "Functions whose steps are journalled, so that they outlive their processes.", Namespace: queueNames,
	Options: []*Option{
		{Name: "input", Syntax: AsValue, Required: true, Doc: "The Go type that a run starts with."},
		described(optResult, "The Go type that a run returns."),
		{Name: "steps", Doc: "The steps, by their stored names.", Syntax: StepList(slices.Concat([]*Option{
			described(optResult, "The Go type that the step returns."),
			{Name: "queue", Syntax: Text{}, Doc: "Makes each call of the step a job of this queue, with that queue's result and limits."},
		}, StepRetries, []*Option{Doc, GoName}))},
		{Name: "signals", Syntax: SignalList{}, Doc: "The Go types of the signals, by their stored names."},
		described(optDeliveryLease, "How long a run stays with a dead worker. Default 15s."),
		{Name: "keep", Syntax: Duration{Least: time.Millisecond}, Field: "Keep", Doc: "How long a run that has ended is kept, and its id taken. Default 24h."},
		ofInput(optOrderBy, "A field of the input. Runs that agree in it go one at a time, in order."),
		ofInput(optFairBy, "A field of the input that names a tenant. Tenants with work take turns."),
		ofInput(optPriorityBy, "A bool or integer field of the input. Higher goes first."),
		described(optMaxActive, "How many runs may be in a pass at once, over all workers. Those that wait do not count."),
		described(optRate, "How fast runs may start or resume over all workers, such as 100/s."),
		optSlot, optPartitions, Doc, GoName,
	},
	Variants: []*Variant{
		{Noun: "workflow", When: "result", Family: Workflows, Key: keyspace.Queue, Package: "workflow", Handle: "Workflow", Constructor: "New", Config: "Config"},
		{Noun: "workflow", Family: Workflows, Key: keyspace.Queue, Package: "workflow", Handle: "VoidWorkflow", Constructor: "NewVoid", Config: "Config"},
	},
}

// RunName is the generated type that a workflow's function gets.
func (o *Object) RunName() string { return o.GoName + "Run" }

// TypeNames lists the types that are generated for o.
func (o *Object) TypeNames() (names []string) {
	if o.Kind == workflows {
		return []string{o.WrapperName(), o.RunName()}
	}
	if len(o.Params) > 0 {
		names = append(names, o.WrapperName())
	}
	if o.Failures {
		names = append(names, o.WithFailuresName())
	}
	return names
}

// ValueOption names the option that gives o's Value.
func (o *Object) ValueOption() string {
	if o.Kind == workflows {
		return "input"
	}
	return "value"
}

// Step returns the step of a workflow that has a name, or nil.
func (o *Object) Step(name string) *Step {
	if i := slices.IndexFunc(o.Steps, func(s *Step) bool { return s.Name == name }); i >= 0 {
		return o.Steps[i]
	}
	return nil
}

// Signal returns the signal of a workflow that has a name, or nil.
func (o *Object) Signal(name string) *Field {
	if i := slices.IndexFunc(o.Signals, func(s *Field) bool { return s.Name == name }); i >= 0 {
		return o.Signals[i]
	}
	return nil
}
