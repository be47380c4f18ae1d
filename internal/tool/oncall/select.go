package oncall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// QueueFamilies are those whose objects have messages.
var QueueFamilies = []model.Family{model.Queues, model.Schedules, model.Workflows}

func belongs(o *model.Object, families []model.Family) bool {
	return len(families) == 0 || slices.Contains(families, o.Variant.Family)
}

// Names returns what Select accepts for each object of the families, or of all if none is given.
func Names(s *model.Schema, families ...model.Family) []string {
	uses := map[string]int{}
	for _, o := range s.Objects {
		uses[o.Name]++
	}
	var names []string
	for _, o := range s.Objects {
		switch {
		case !belongs(o, families):
		case uses[o.Name] > 1:
			names = append(names, o.Path())
		default:
			names = append(names, o.Name)
		}
	}
	return names
}

// All returns a target without params for each object of the families, or of all.
func All(s *model.Schema, families ...model.Family) (targets []Target) {
	for _, o := range s.Objects {
		if belongs(o, families) {
			targets = append(targets, Target{Object: o})
		}
	}
	return targets
}

// Select reads "NAME [PARAM...] [ITEM]". The name may start with its section, as in locks.Orders. A
// param is NAME=VALUE, or the value of the first one that is still open. The object must belong to
// one of the families, if any are given.
func Select(s *model.Schema, args []string, families ...model.Family) (Target, error) {
	o, err := lookUp(s, args[0], families)
	if err != nil {
		return Target{}, err
	}
	t := Target{Object: o}
	var bare []string
	for _, arg := range args[1:] {
		name, value, named := strings.Cut(arg, "=")
		i := slices.IndexFunc(o.Params, func(p model.Param) bool { return p.Name == name })
		if _, twice := t.params[name]; named && twice {
			return t, fmt.Errorf("the param %s is given twice", name)
		}
		if !named || i < 0 {
			bare = append(bare, arg)
		} else if t, err = t.With(o.Params[i], value); err != nil {
			return t, err
		}
	}
	open := t.Open()
	if len(bare) == len(open)+1 && ItemName(o) != "" {
		t.Item, bare = &bare[len(open)], bare[:len(open)]
	}
	if len(bare) > len(open) {
		return t, fmt.Errorf("too many params: it is %s", Target{Object: o})
	}
	for i, value := range bare {
		if t, err = t.With(open[i], value); err != nil {
			return t, err
		}
	}
	return t, nil
}

// ItemName says by what one item of an object can be looked up, or returns "" if none can.
func ItemName(o *model.Object) string {
	if belongs(o, QueueFamilies) {
		return "id"
	}
	return contents[o.Variant.Key].item
}

func lookUp(s *model.Schema, name string, families []model.Family) (*model.Object, error) {
	var fit []*model.Object
	var misfit *model.Object
	for _, o := range s.Objects {
		switch {
		case o.Name != name && o.Path() != name:
		case belongs(o, families):
			fit = append(fit, o)
		default:
			misfit = o
		}
	}
	switch {
	case len(fit) == 1:
		return fit[0], nil
	case len(fit) > 1:
		return nil, fmt.Errorf("%q names several objects; say %s or %s", name, fit[0].Path(), fit[1].Path())
	case misfit != nil:
		return nil, fmt.Errorf("%s is a %s, not a %s", name, misfit.Variant.Noun, families[0])
	}
	advice := cmp.Or(phrase.Suggest(name, Names(s, families...)...), `; "rgen inspect" lists them`)
	return nil, fmt.Errorf("%s has no object %s%s", s.File, phrase.Quote(name), advice)
}
