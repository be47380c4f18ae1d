package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/rgen/rgen/internal/tool/model"
)

// JSONSchema describes the schema language to editors. It accepts every valid
// schema, and refuses what can be told without reading Go types, comparing
// durations or matching names against each other.
func JSONSchema() ([]byte, error) {
	properties := object{}
	for _, h := range headings {
		properties[h.name] = described(h.doc, h.json)
	}
	for _, kind := range model.Kinds {
		each := optionsJSON(kind.Options)
		rules := []object{variantsJSON(kind, kind.Variants), partitionsJSON(kind)}
		if rules = slices.DeleteFunc(rules, func(rule object) bool { return len(rule) == 0 }); len(rules) > 0 {
			each["allOf"] = rules
		}
		properties[kind.Section] = described(kind.Doc, mappingOf(each))
	}
	out, err := json.MarshalIndent(object{
		"$schema":              "http://json-schema.org/draft-07/schema#",
		"title":                "rgen schema",
		"type":                 "object",
		"required":             []string{"version"},
		"properties":           properties,
		"patternProperties":    object{"^" + extension: object{"description": "Ignored by rgen: a place for YAML anchors."}},
		"additionalProperties": false,
	}, "", "  ")
	return append(out, '\n'), err
}

func described(doc string, o object) object {
	o = maps.Clone(o)
	o["description"] = doc
	return o
}

func mappingOf(value object) object {
	return object{"type": []string{"object", "null"}, "propertyNames": object{"minLength": 1}, "additionalProperties": value}
}

func optionsJSON(options []*model.Option) object {
	properties, dependencies := object{}, object{}
	var required []string
	for _, o := range options {
		properties[o.Name] = described(o.Doc, syntaxOf(o).json)
		if o.Required {
			required = append(required, o.Name)
		}
		if o.Excludes != "" {
			dependencies[o.Name] = object{"properties": object{o.Excludes: object{"const": false}}}
		}
	}
	out := object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if required != nil {
		out["type"], out["required"] = "object", required
	}
	if len(dependencies) > 0 {
		out["dependencies"] = dependencies
	}
	return out
}

// variantsJSON chains the variants' rules with if, then and else.
func variantsJSON(kind *model.Kind, variants []*model.Variant) object {
	v := variants[0]
	rules := object{}
	if v.Needs != nil {
		rules["type"], rules["required"] = "object", v.Needs
	}
	if v.Refuses != nil {
		refused := object{}
		for _, name := range v.Refuses {
			refused[name] = false
			if _, flag := kind.Option(name).Syntax.(model.Flag); flag {
				refused[name] = object{"const": false}
			}
		}
		rules["properties"] = refused
	}
	if v.When == "" {
		return rules
	}
	otherwise := variantsJSON(kind, variants[1:])
	if len(rules) == 0 && len(otherwise) == 0 {
		return nil
	}
	condition := object{"type": "object", "required": []string{v.When}}
	if v.Equals != nil {
		condition["properties"] = object{v.When: object{"const": v.Equals}}
	}
	return object{"if": condition, "then": rules, "else": otherwise}
}
