package breaking

import (
	"cmp"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// workflow finds what the journals of running workflows could no longer be read with.
func (c *comparer) workflow(old, now *model.Object) {
	if now.Variant.Family != model.Workflows {
		return
	}
	const gone = "%s %s was removed or renamed, so runs that have it cannot go on; keep it until they have ended (go_name renames only the Go side)"
	member := func(name string) subject { return subject{now.Kind.Section, now.Name, name} }
	if old.Result == nil && now.Result != nil {
		c.breaks(now.Where("result"), objectSubject(now), "result was added, which runs that are kept or end on an old worker do not have")
	}
	for _, was := range old.Steps {
		name := phrase.Quote(was.Name)
		switch is := now.Step(was.Name); {
		case is == nil:
			c.breaks(now.Where("steps"), member(was.Name), gone, "step", name)
		case queueOf(was) != queueOf(is):
			c.breaks(is.Pos, member(was.Name), "the queue of step %s changed from %s to %s; add a step with another name", name, orNone(queueOf(was)), orNone(queueOf(is)))
		case !c.reads(was.Result, is.Result, builtIn):
			c.breaks(cmp.Or(is.Settings["result"].ValuePos, is.Pos), member(was.Name), "the result of step %s changed from %s to %s", name, typeOrNone(was.Result), typeOrNone(is.Result))
		}
	}
	for _, was := range old.Signals {
		switch is := now.Signal(was.Name); {
		case is == nil:
			c.breaks(now.Where("signals"), member(was.Name), gone, "signal", phrase.Quote(was.Name))
		case !c.reads(was.Type, is.Type, builtIn):
			c.breaks(is.Type.Pos, member(was.Name), "signal %s changed from %s to %s", phrase.Quote(was.Name), was.Type, is.Type)
		}
	}
}

func queueOf(s *model.Step) string {
	if s.Queue == nil {
		return ""
	}
	return s.Queue.Name
}

func typeOrNone(t *model.Type) string {
	if t == nil {
		return "none"
	}
	return t.String()
}
