package collection_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
)

// The two versions of a cart that meet in a rolling deploy.
type (
	oldLine struct {
		SKU   string `json:"sku,omitempty"`
		Count int    `json:"count,omitempty"`
	}
	newLine struct {
		SKU   string `json:"sku,omitempty"`
		Gift  string `json:"gift"`
		Count int    `json:"count,omitempty"`
	}
	oldCart struct {
		Note  string `json:",omitempty"`
		Lines []oldLine
		Saved map[string]*oldLine
	}
	newCart struct {
		Coupon string
		Note   string `json:",omitempty"`
		Lines  []newLine
		Saved  map[string]newLine
		Points int64
	}
)

func fullCart() newCart {
	return newCart{"SALE", "hi", []newLine{{"a", "A", 1}, {"b", "B", 2}, {"c", "C", 3}}, map[string]newLine{"x": {"x", "X", 1}}, 1<<53 + 1}
}

func TestAnOlderProgramKeepsTheFieldsOfANewerOne(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		keepsFields(t, s, codec.Msgpack[oldCart](), codec.Msgpack[newCart]())
		keepsFields(t, s, codec.JSON[oldCart](), codec.JSON[newCart]())
	})
}

func keepsFields(t *testing.T, s *shop, oldCodec codec.Codec[oldCart], newCodec codec.Codec[newCart]) {
	older := collection.NewMap[int](s.Client, named("Carts"), collection.Config[oldCart]{Codec: oldCodec})
	newer := collection.NewMap[int](s.Client, named("Carts"), collection.Config[newCart]{Codec: newCodec})
	read := func() oldCart {
		cart, _, err := older.Get(ctx, 1)
		return must(cart, err)
	}
	ways := map[string]func(to oldCart) results{
		"Update": func(to oldCart) results {
			return of(older.Update(ctx, 1, func(oldCart, bool) (oldCart, error) { return to, nil }))
		},
		"CompareAndSwap": func(to oldCart) results { return of(older.CompareAndSwap(ctx, 1, read(), to)) },
		"a commit": func(to oldCart) results {
			return of(s.Atomic(ctx, func(tx *runtime.Tx) { older.In(tx).CompareAndSwap(1, read(), to) }))
		},
	}
	for name, c := range map[string]struct {
		change func(*oldCart)
		want   func(*newCart)
	}{
		"nothing":           {func(*oldCart) {}, func(*newCart) {}},
		"a field cleared":   {func(c *oldCart) { c.Note = "" }, func(c *newCart) { c.Note = "" }},
		"an entry changed":  {func(c *oldCart) { c.Saved["x"].Count = 0 }, func(c *newCart) { c.Saved["x"] = newLine{"x", "X", 0} }},
		"an entry removed":  {func(c *oldCart) { clear(c.Saved) }, func(c *newCart) { clear(c.Saved) }},
		"the lines removed": {func(c *oldCart) { c.Lines = nil }, func(c *newCart) { c.Lines = nil }},
		"lines reversed":    {func(c *oldCart) { slices.Reverse(c.Lines) }, func(c *newCart) { slices.Reverse(c.Lines) }},
		"every line changed": {
			func(c *oldCart) { c.Lines = []oldLine{{"a", 2}, {"b", 3}, {"c", 4}} },
			func(c *newCart) { c.Lines = []newLine{{"a", "A", 2}, {"b", "B", 3}, {"c", "C", 4}} },
		},
		"one line removed and the next changed": {
			func(c *oldCart) { c.Lines = []oldLine{{"b", 9}, {"c", 3}} },
			func(c *newCart) { c.Lines = []newLine{{"b", "B", 9}, {"c", "C", 3}} },
		},
		"a line put before a changed one": {
			func(c *oldCart) { c.Lines = []oldLine{{"z", 7}, {"a", 9}, {"b", 2}, {"c", 3}} },
			func(c *newCart) { c.Lines = []newLine{{"z", "", 7}, {"a", "A", 9}, {"b", "B", 2}, {"c", "C", 3}} },
		},
		"the first line dropped for a new last one": {
			func(c *oldCart) { c.Lines = append(c.Lines[1:], oldLine{"z", 1}) },
			func(c *newCart) { c.Lines = append(c.Lines[1:], newLine{"z", "", 1}) },
		},
	} {
		for way, write := range ways {
			of(newer.Put(ctx, 1, fullCart())).are(t)
			cart, want := read(), fullCart()
			c.change(&cart)
			c.want(&want)
			t.Run(name+" by "+way, func(t *testing.T) {
				write(cart).are(t)
				of(newer.Get(ctx, 1)).are(t, want, true)
			})
		}
	}
}

func TestUpdateOfJSONThatAnotherLanguageWrote(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		type doc struct {
			Name string `json:"name,omitempty"`
			Any  any
			Days map[time.Time]int `json:",omitempty"`
		}
		b := collection.NewBucket(s.Client, named("Banner"), collection.Config[doc]{Codec: codec.JSON[doc]()})
		for stored, want := range map[string]string{
			`{ "NAME": "a", "any": 9007199254740993, "more": [1] }`: `{"Any":9007199254740993,"more":[1]}`,
			`{"Any":1,"Days":{"2030-01-01T00:00:00.000Z":1}}`:       `{"Any":1}`,
		} {
			of(s.banner.Set(ctx, stored)).are(t)
			of(b.Update(ctx, func(d doc, _ bool) (doc, error) { return doc{Any: d.Any}, nil })).are(t)
			of(s.banner.Get(ctx)).are(t, want, true)
		}
	})
}
