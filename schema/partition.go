package schema

import (
	"slices"

	"github.com/rgen/rgen/internal/tool/model"
)

// undivided are the options that hold for a whole object, each with what partitions would make of it.
var undivided = []struct {
	option, why string
	section     string   // if it is so for only one kind
	beside      []string // if it is so only beside one of these
}{
	{option: "rate", why: "each partition would allow that rate; limit each tenant or key instead"},
	{option: "max_active", why: "each partition would allow that many; limit each tenant instead"},
	{option: "capacity", why: "each partition would hold that many"},
	{option: "ttl", why: "each partition would expire at a time of its own", section: "sets"},
	{
		option: "batches", why: "a batch lives in one partition, but its members would go to those of their tenants or keys",
		beside: []string{"fair_by", "order_by"},
	},
}

// checkPartitions refuses what partitions would silently multiply or split.
func (l *loader) checkPartitions(o *model.Object) {
	has := func(option string) bool {
		s, set := o.Settings[option]
		return set && s.Value != false
	}
	switch {
	case !has("partitions") || has("slot_by"):
	case !o.Kind.Spreads:
		l.errorf(o.Settings["partitions"].NamePos, o.Path(), `"partitions" needs "slot_by": one %s cannot be spread, but its instances can`, o.Variant.Noun)
	default:
		for _, u := range undivided {
			if has(u.option) && (u.section == "" || u.section == o.Kind.Section) && (u.beside == nil || slices.ContainsFunc(u.beside, has)) {
				l.errorf(o.Settings[u.option].NamePos, o.Path(), `%q does not go with "partitions": %s`, u.option, u.why)
			}
		}
	}
}

// partitionsJSON is checkPartitions for editors.
func partitionsJSON(kind *model.Kind) object {
	given := func(option string) object {
		rule := object{"required": []string{option}}
		if _, flag := kind.Option(option).Syntax.(model.Flag); flag {
			rule["properties"] = object{option: object{"const": true}}
		}
		return rule
	}
	var refused []object
	for _, u := range undivided {
		switch {
		case kind.Option(u.option) == nil || u.section != "" && u.section != kind.Section:
		case u.beside == nil:
			refused = append(refused, given(u.option))
		default:
			for _, other := range u.beside {
				refused = append(refused, object{"allOf": []object{given(u.option), given(other)}})
			}
		}
	}
	spread := object{"type": "object", "required": []string{"partitions"}, "not": object{"required": []string{"slot_by"}}}
	switch {
	case !kind.Spreads:
		return object{"not": spread}
	case refused == nil:
		return nil
	}
	return object{"if": spread, "then": object{"not": object{"anyOf": refused}}}
}
