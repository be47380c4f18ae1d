package schema

import (
	"go/types"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

var (
	// fieldName matches the names that both msgpack and JSON tags can carry.
	fieldName = regexp.MustCompile(`^[_.$@-]*[\p{L}\p{Nd}][\p{L}\p{Nd}_.$@-]*$`)

	fieldOptions = []*model.Option{
		{Name: "type", Syntax: model.AsValue, Required: true, Doc: "The field's Go type."}, model.Doc, model.GoName,
	}
	fieldsJSON = object{
		"type":                 []string{"object", "null"},
		"propertyNames":        object{"pattern": fieldName.String()},
		"additionalProperties": object{"anyOf": []object{typeJSON, optionsJSON(fieldOptions)}},
	}

	// structOptions are those of a struct's long form. Its fields are read
	// later, when every struct has a name.
	structOptions = []*model.Option{
		{
			Name: "fields", Doc: "The fields, by their stored names.",
			Syntax: syntax{json: fieldsJSON, read: func(_ *loader, e entry) any { return e }},
		},
		model.Doc, model.GoName,
	}
	typesJSON = mappingOf(object{
		"if": object{
			"type": "object", "required": []string{"fields"},
			"properties": object{"fields": object{"type": []string{"object", "null"}}},
		},
		"then": optionsJSON(structOptions),
		"else": fieldsJSON,
	})
)

func (l *loader) readStructs(section entry) {
	entries := l.atMost(maxObjects, "types", section)
	for i, e := range entries {
		var settings map[string]model.Given
		if l.isLongForm(e) {
			settings = l.read(e, structOptions)
			entries[i], _ = settings["fields"].Value.(entry)
		}
		s := &model.Struct{Name: e.name, GoName: l.goName(e, settings), Pos: e.pos}
		s.Doc, _ = settings["doc"].Value.(string)
		if types.Universe.Lookup(s.Name) != nil {
			l.errorf(e.pos, section.path, "%s already has a meaning in Go; choose another name", phrase.Quote(s.Name))
		} else {
			l.structs[s.Name] = s
		}
		l.schema.Structs = append(l.schema.Structs, s)
	}
	for _, s := range l.schema.Structs {
		if l.structs[s.GoName] == nil {
			l.structs[s.GoName] = s
		}
	}
	for i, s := range l.schema.Structs {
		if !l.stopped {
			l.readFields(s, entries[i])
		}
	}
}

// isLongForm tells {doc: ..., fields: {...}} from a plain list of fields.
func (l *loader) isLongForm(e entry) bool {
	return e.value.Kind == yaml.MappingNode &&
		slices.ContainsFunc(l.entries(e), func(e entry) bool { return e.name == "fields" && isMapping(e.value) })
}

func (l *loader) readFields(s *model.Struct, fields entry) {
	names := scope{}
	for _, e := range l.entries(fields) {
		f, settings := l.readField(e)
		if !fieldName.MatchString(f.Name) {
			l.errorf(e.pos, fields.path, "a field's name is letters and digits, with any of _ - . $ @; found %s", phrase.Quote(f.Name))
			continue
		}
		f.GoName = l.goName(e, settings)
		l.claim(names, f.GoName, owner{e.path, e.pos})
		s.Fields = append(s.Fields, f)
	}
}

// readField reads a type, or the long form that has one.
func (l *loader) readField(e entry) (*model.Field, map[string]model.Given) {
	f := &model.Field{Name: e.name, Pos: e.pos}
	var settings map[string]model.Given
	if e.value.Kind == yaml.MappingNode {
		settings = l.read(e, fieldOptions)
		f.Type, _ = settings["type"].Value.(*model.Type)
		f.Doc, _ = settings["doc"].Value.(string)
	} else {
		f.Type = l.readType(e, model.AsValue)
	}
	return f, settings
}
