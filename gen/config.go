package gen

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/model"
)

// config lists the options that the schema sets, and leaves the defaults to
// the runtime.
func (g *generator) config(o *model.Object, more ...jen.Code) jen.Code {
	var fields []jen.Code
	oneLine := 1
	for _, option := range o.Kind.Options {
		value, set := model.Setting[any](o, option.Name)
		if !set || option.Field == "" {
			continue
		}
		fields = append(fields, g.configFields(o, option, value)...)
		if _, long := value.(*model.Label); long || len(o.Limits) > 2 {
			oneLine = 0
		}
	}
	if o.Result != nil && o.ResultCodec() == model.JSON {
		fields = append(fields, field("JSONResults", jen.True()))
	}
	if o.Variant.Defined && len(o.Params) > 0 {
		fields = append(fields, field("Params", g.literal(o, o.ParamNames())))
	}
	typ := g.inPackage(o, o.Variant.Config)
	if len(more) > 0 {
		fields, oneLine = append(fields, more...), 0
	}
	if o.Codec != (model.Codec{}) { // a config is generic for its codec, or for the fields of its values
		typ = g.instance(typ, o.Value)
	}
	return composite(typ, oneLine, fields)
}

func (g *generator) configFields(o *model.Object, option *model.Option, value any) []jen.Code {
	switch v := value.(type) {
	case []model.Rate:
		rates := make([]jen.Code, len(v))
		for i, r := range v {
			rates[i] = g.rate(r)
		}
		return []jen.Code{field(option.Field, composite(jen.Index().Add(g.qual(limitPath, "Rate")), 2, rates))}
	case *model.Debounce:
		var fields []jen.Code
		if o.OrderBy == nil { // or else it names the same field
			fields = append(fields, field(option.Field, g.label(o, v.By)))
		}
		if fields = append(fields, field("DebounceFor", g.duration(v.For))); v.Max > 0 {
			fields = append(fields, field("DebounceMax", g.duration(v.Max)))
		}
		return fields
	case *model.Label:
		fields := []jen.Code{field(option.Field+"Header", jen.Lit(v.Field))}
		if !v.Header {
			fields[0] = field(option.Field, g.label(o, v))
		}
		for _, inner := range option.Syntax.(model.FieldOrHeader) {
			if inner.Name == "max_active" && v.MaxActive > 0 {
				fields = append(fields, field(inner.Field, g.literal(o, v.MaxActive)))
			} else if inner.Name == "rate" && v.Limits != nil {
				fields = append(fields, field(inner.Field, g.rate(v.Limits[0])))
			}
		}
		return fields
	}
	if names, ok := value.([]string); ok {
		return []jen.Code{field(option.Field, g.literal(o, names))}
	}
	switch constant := option.Constants[value]; {
	case constant == "false" || value == false || value == model.Codec{Name: model.Msgpack}:
		return nil
	case constant == "":
		return []jen.Code{field(option.Field, g.literal(o, value))}
	case constant == "true":
		return []jen.Code{field(option.Field, jen.True())}
	default:
		pkg, name, _ := strings.Cut(constant, ".")
		return []jen.Code{field(option.Field, g.qual(runtimePath+"/"+pkg, name))}
	}
}

// label writes the function that reads a field of the value. Where rgen cannot
// see the field's type, the compiler checks it.
func (g *generator) label(o *model.Object, label *model.Label) jen.Code {
	v := g.file.inner().declare("v", "")
	result, read := jen.Any(), jen.Id(v).Dot(label.GoName)
	if label == o.PriorityBy {
		switch result = jen.Int64(); {
		case label.Type != nil && label.Type.Is("int64"):
		case label.Type != nil && slices.ContainsFunc([]string{"int", "int8", "int16", "int32", "uint8", "uint16", "uint32"}, label.Type.Is):
			read = jen.Int64().Call(read)
		default:
			read = g.qual(runtimePath+"/queue", "Rank").Call(read)
		}
	}
	fn := jen.Func().Params(jen.Id(v).Add(g.typeOf(o.Value))).Add(result)
	if o.Value.Form == model.Pointer {
		fn.Block(jen.If(jen.Id(v).Op("==").Nil()).Block(jen.Id(v).Op("=").New(g.typeOf(o.Value.Elem))), jen.Return(read))
	} else {
		fn.Custom(jen.Options{Open: "{", Close: "}"}, jen.Return(read))
	}
	return fn
}

func (g *generator) literal(o *model.Object, value any) jen.Code {
	switch v := value.(type) {
	case time.Duration:
		return g.duration(v)
	case []string:
		return jen.Index().String().ValuesFunc(func(list *jen.Group) {
			for _, text := range v {
				list.Lit(text)
			}
		})
	case int64:
		return number(v)
	case model.Rate:
		return g.rate(v)
	case *model.LocalCache:
		return g.qual(localCachePath, "New").Call(number(v.Size), g.duration(v.TTL))
	case model.Codec:
		if v.Type != nil {
			// This spells the zero value of a type of any kind.
			return jen.Op("*").New(g.typeOf(v.Type))
		}
		return g.codec(v.Name, o.Value)
	}
	return jen.Lit(value)
}

func (g *generator) codec(name string, of *model.Type) jen.Code {
	constructor := map[string]string{model.Msgpack: "Msgpack", model.JSON: "JSON", model.Raw: "Raw"}[name]
	return g.instance(g.qual(runtimePath+"/codec", constructor), of).Call()
}

func number(n int64) jen.Code { return jen.Id(strconv.FormatInt(n, 10)) }

func (g *generator) rate(r model.Rate) jen.Code {
	code := g.qual(limitPath, "Per").Call(number(int64(r.Count)), g.duration(r.Per))
	if r.Burst > 0 {
		code.Dot("WithBurst").Call(number(int64(r.Burst)))
	}
	return code
}

var units = []struct {
	name string
	size time.Duration
}{
	{"Hour", time.Hour}, {"Minute", time.Minute}, {"Second", time.Second},
	{"Millisecond", time.Millisecond}, {"Microsecond", time.Microsecond},
}

// duration spells d in the largest unit that divides it.
func (g *generator) duration(d time.Duration) jen.Code {
	for _, unit := range units {
		if d == unit.size {
			return g.qual("time", unit.name)
		}
		if d != 0 && d%unit.size == 0 {
			return jen.Add(number(int64(d / unit.size))).Op("*").Add(g.qual("time", unit.name))
		}
	}
	return number(int64(d))
}
