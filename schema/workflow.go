package schema

import (
	"slices"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

const (
	maxMembers = 1000 // steps of a workflow, and as many signals

	// The name of a workflow is in the ids of its jobs, and those of its members are in each entry of a journal.
	maxStoredName = 64
)

// What generated code declares beside a workflow's steps and signals, in the run's type and in the workflow's.
var (
	runNames      = []string{"Run", "ID", "Input", "Sleep", "First"}
	workflowNames = []string{"Workflow", "VoidWorkflow", "Handle", "Start", "In", "Result", "Status", "Abort", "Requeue", "Discard", "Stats"}
)

func stepList(options model.StepList) syntax {
	each := optionsJSON(options)
	refused := object{}
	for _, name := range notWithQueue() {
		refused[name] = false
	}
	each["if"], each["then"] = object{"type": "object", "required": []string{"queue"}}, object{"properties": refused}
	return syntax{json: mappingOf(each), read: func(l *loader, section entry) any {
		var steps []*model.Step
		for _, e := range l.atMost(maxMembers, "steps", section) {
			if !l.spend(e, 1) {
				break
			}
			given := l.read(e, options)
			steps = append(steps, &model.Step{
				Name: e.name, GoName: l.goName(e, given), Doc: valueOf[string](given, "doc"), Pos: e.pos,
				Result: valueOf[*model.Type](given, "result"), Settings: given,
			})
			l.checkBackoff(e.path, given)
			if _, calls := given["queue"]; calls {
				for _, name := range notWithQueue() {
					if s, set := given[name]; set {
						l.errorf(s.NamePos, e.path, `%q does not apply: a step with "queue" has that of its queue`, name)
					}
				}
			}
		}
		return steps
	}}
}

func notWithQueue() []string {
	names := []string{"result"}
	for _, o := range model.StepRetries {
		names = append(names, o.Name)
	}
	return names
}

func signalList() syntax {
	return syntax{json: mappingOf(object{"anyOf": []object{typeJSON, optionsJSON(fieldOptions)}}), read: func(l *loader, section entry) any {
		var signals []*model.Field
		for _, e := range l.atMost(maxMembers, "signals", section) {
			if !l.spend(e, 1) {
				break
			}
			f, settings := l.readField(e)
			f.GoName = l.goName(e, settings)
			signals = append(signals, f)
		}
		return signals
	}}
}

func withoutHeader(s syntax) syntax {
	s.json["not"] = object{"type": "object", "required": []string{"header"}}
	return syntax{json: s.json, read: func(l *loader, e entry) any {
		value := s.read(l, e)
		if label, ok := value.(*model.Label); ok && label.Header {
			l.errorf(label.Pos, e.path, "a run has no headers; name a field of the input")
			return nil
		}
		return value
	}}
}

func readWorkflow(o *model.Object) {
	o.Value, o.Codec.Name = valueOf[*model.Type](o.Settings, "input"), model.Msgpack
	o.Steps, o.Signals = valueOf[[]*model.Step](o.Settings, "steps"), valueOf[[]*model.Field](o.Settings, "signals")
}

// headerOf returns the first of an object's _by options that names a header, or nil.
func headerOf(o *model.Object) *model.Label {
	for _, label := range []*model.Label{o.OrderBy, o.FairBy, o.PriorityBy} {
		if label != nil && label.Header {
			return label
		}
	}
	return nil
}

// findCalledQueues gives the steps that name a queue that queue, and its result.
func (l *loader) findCalledQueues() {
	queues := map[string]*model.Object{}
	var names []string
	for _, o := range l.schema.Objects {
		if o.Kind.Option("capacity") != nil {
			queues[o.Name], names = o, append(names, o.Name)
		}
	}
	for _, o := range l.schema.Objects {
		for _, step := range o.Steps {
			given := step.Settings["queue"]
			name, calls := given.Value.(string)
			path := phrase.Path(phrase.Path(o.Path(), "steps"), step.Name)
			switch q := queues[name]; {
			case !calls || l.full():
			case q == nil:
				l.errorf(given.ValuePos, path, "%s is not in queues or delayed_queues%s", phrase.Quote(name), phrase.Suggest(name, names...))
			case len(q.Params) > 0:
				l.errorf(given.ValuePos, path, "%s has params, and a step calls one queue; use fair_by or order_by in their place", q.Path())
			case q.Debounce != nil:
				l.errorf(given.ValuePos, path, "%s has debounce, so an offer could replace a job that a run waits for", q.Path())
			case headerOf(q) != nil:
				l.errorf(given.ValuePos, path, "%s is scheduled by the header %s, which a step's jobs do not have", q.Path(), phrase.Quote(headerOf(q).Field))
			default:
				step.Queue, step.Result = q, q.Result
			}
		}
	}
}

// checkMemberNames finds steps and signals whose names meet in the types that are generated for a workflow.
func (l *loader) checkMemberNames(o *model.Object) {
	if o.Variant.Family != model.Workflows {
		return
	}
	fits := func(name string, at owner) {
		if len(name) > maxStoredName {
			l.errorf(at.pos, at.path, "the name is stored with each run, and so has at most %d bytes", maxStoredName)
		}
	}
	fits(o.Name, owner{o.Path(), o.Pos})
	run := scope{}
	for _, name := range runNames {
		run[name] = owner{path: "the generated " + o.RunName() + "." + name}
	}
	for _, step := range o.Steps {
		at := owner{phrase.Path(phrase.Path(o.Path(), "steps"), step.Name), step.Pos}
		fits(step.Name, at)
		l.claim(run, step.GoName, at)
	}
	for _, signal := range o.Signals {
		at := owner{phrase.Path(phrase.Path(o.Path(), "signals"), signal.Name), signal.Pos}
		fits(signal.Name, at)
		if l.claim(run, signal.GoName, at) && slices.Contains(workflowNames, signal.GoName) {
			l.claim(scope{signal.GoName: {path: "the generated " + o.WrapperName() + "." + signal.GoName}}, signal.GoName, at)
		}
	}
}
