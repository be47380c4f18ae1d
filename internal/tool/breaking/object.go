package breaking

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// storedAs is equal for objects that differ in their calls, not in what they store.
func storedAs(o *model.Object) string { return strings.TrimPrefix(o.Variant.Noun, "delayed ") }

func (c *comparer) objects(old, now *model.Object) {
	it := objectSubject(now)
	if storedAs(old) != storedAs(now) {
		c.breaks(now.Pos, it, "changed kind from %s to %s", old.Variant.Noun, now.Variant.Noun)
		return
	}
	for _, option := range now.Kind.Options {
		c.option(old, now, option)
	}
	c.params(old, now)
	if !c.reads(old.Key, now.Key, canonical) {
		c.breaks(now.Where("key"), it, "key changed from %s to %s", old.Key, now.Key)
	}
	if !c.reads(old.Value, now.Value, encodingOf(now)) {
		c.breaks(now.Where(now.ValueOption()), it, "%s changed from %s to %s", now.ValueOption(), old.Value, now.Value)
	}
	if old.Codec.Name != now.Codec.Name || !c.reads(old.Codec.Type, now.Codec.Type, unknown) {
		c.breaks(now.Where("codec"), it, "codec changed from %s to %s", old.Codec, now.Codec)
	}
	if old.Result != nil && now.Result != nil && !c.reads(old.Result, now.Result, builtIn) {
		c.breaks(now.Where("result"), it, "result changed from %s to %s", old.Result, now.Result)
	}
	c.scores(old, now)
	c.workflow(old, now)
	c.limits(now, cmp.Or(now.Settings["rate"].ValuePos, now.Where("limits")), old.Limits, now.Limits)
	c.scheduling(old, now)
	c.debounce(old, now)
	c.partitions(old, now)
	c.history(old, now)
	for _, group := range old.Groups {
		if !slices.Contains(now.Groups, group) {
			c.breaks(now.Where("groups"), it, "group %s was removed; its messages pile up until the group is deleted in Redis", phrase.Quote(group))
		}
	}
}

// option applies what the table says of an option.
func (c *comparer) option(old, now *model.Object, option *model.Option) {
	text := func(o *model.Object) string {
		if value, set := model.Setting[any](o, option.Name); set && option.InKey {
			return fmt.Sprint(value)
		}
		return ""
	}
	advice := migrates
	if option.Name == "redis_key" {
		advice = ""
	}
	if was, is := text(old), text(now); was != is {
		c.breaks(now.Where(option.Name), objectSubject(now), "%s changed from %s to %s, which moves its keys%s", option.Name, orNone(was), orNone(is), advice)
	}
}

func uses(o *model.Object, option string) bool {
	given, set := o.Settings[option]
	return set && given.Value != false
}

func (c *comparer) scores(old, now *model.Object) {
	if old.Score != nil && old.Score.Is("float64") && now.Score.Is("int64") {
		c.breaks(now.Where("score"), objectSubject(now), "score changed from float64 to int64, which cannot read fractions")
	}
	if old.Lowest != now.Lowest {
		c.note(now.Where("order"), objectSubject(now), "order was reversed; the scores stay, and the best member becomes the worst")
	}
}

// limits notes a window that replaces another. Usage is stored by its length.
func (c *comparer) limits(o *model.Object, pos model.Pos, old, now []model.Rate) {
	for _, r := range now {
		if old != nil && !slices.ContainsFunc(old, func(was model.Rate) bool { return was.Per == r.Per }) {
			c.note(pos, objectSubject(o), "the limit %s has a new duration, so its usage starts empty", r)
		}
	}
}

func (c *comparer) scheduling(old, now *model.Object) {
	it := objectSubject(now)
	if uses(old, "batches") && !uses(now, "batches") {
		c.breaks(now.Where("batches"), it, "batches was removed, which strands open batches and the summaries in Batches()")
	}
	if old.Failures && !now.Failures {
		c.breaks(now.Where("failures"), it, "failures was removed, which strands the messages in Failures()")
	} else if now.Failures && !old.Failures {
		c.note(now.Where("failures"), it, "failures was added; a message from a producer without it is told only by a consumer with it")
	}
	if old.Result != nil && now.Result == nil && now.Variant.Family != model.Workflows {
		c.note(now.Pos, it, "result was removed, so kept results expire unread, and jobs end without one")
	}
	for _, option := range []string{"order_by", "fair_by", "priority_by"} {
		was, _ := model.Setting[*model.Label](old, option)
		is, _ := model.Setting[*model.Label](now, option)
		switch {
		case was == nil && is == nil:
		case was != nil && is != nil && sameField(was, is):
			c.limits(now, now.Where(option), was.Limits, is.Limits)
		case option != "priority_by" && old.OrderBy != nil && now.OrderBy != nil:
			c.note(now.Where(option), it, "%s changed from %s to %s, which changes what a key is; drain the queue first to keep the order across the change",
				option, orNone(fieldOf(was)), orNone(fieldOf(is)))
		case was != nil:
			c.note(now.Where(option), it, "%s changed from %s to %s; messages that already wait keep their old place",
				option, orNone(fieldOf(was)), orNone(fieldOf(is)))
		default:
			c.note(now.Where(option), it, "%s was added; it holds once every process has the new schema", option)
		}
	}
}

// debounce fails what would let an offer replace a message of another key, which would then be lost.
func (c *comparer) debounce(old, now *model.Object) {
	it, pos, was := objectSubject(now), now.Where("debounce"), old.OrderBy
	if old.Debounce != nil {
		was = old.Debounce.By
	}
	switch {
	case now.Debounce == nil && old.Debounce != nil:
		c.note(pos, it, "debounce was removed; messages that already wait keep their times and keys")
	case now.Debounce == nil:
	case was != nil && !sameField(was, now.Debounce.By):
		c.breaks(pos, it, "the key changed from %s to %s under debounce, so an offer could replace an unrelated message; drain the queue first",
			orNone(was.Field), orNone(now.Debounce.By.Field))
	case old.Debounce == nil:
		c.note(pos, it, "debounce was added; it holds once every process has the new schema, and not for older dead letters")
	case (old.FairBy == nil) != (now.FairBy == nil) || old.FairBy != nil && !sameField(old.FairBy, now.FairBy):
		c.breaks(now.Where("fair_by"), it, "fair_by changed under debounce, so an older value could run after a newer one; drain the queue first")
	}
}

func (c *comparer) history(old, now *model.Object) {
	was, _ := model.Setting[time.Duration](old, "retain")
	is, _ := model.Setting[time.Duration](now, "retain")
	switch it, pos := objectSubject(now), now.Where("retain"); {
	case was == 0 && is > 0:
		c.note(pos, it, "retain was added; the history begins when the first process with the new schema uses the topic, and lacks what an older rgen publishes")
	case was > 0 && is == 0:
		c.breaks(pos, it, "retain was removed, which deletes the history")
	case is < was:
		c.breaks(pos, it, "retain was shortened from %s to %s, which deletes the older history", old.Settings["retain"].Text, now.Settings["retain"].Text)
	}
}

// sameField knows that a field of the user's own type has several spellings.
func sameField(a, b *model.Label) bool {
	return a.Header == b.Header && (a.Field == b.Field || !a.Header && a.Type == nil && b.Type == nil && a.GoName == b.GoName)
}

func fieldOf(label *model.Label) string {
	if label == nil {
		return ""
	}
	if label.Header {
		return "{header: " + label.Field + "}"
	}
	return label.Field
}

func orNone(s string) string {
	if s == "" {
		return "none"
	}
	return phrase.Quote(s)
}

func (c *comparer) params(old, now *model.Object) {
	it, was, is := objectSubject(now), old.ParamNames(), now.ParamNames()
	for _, p := range now.Params {
		if i := slices.Index(was, p.Name); i < 0 {
			c.breaks(p.Pos, it, "param %s was added, which moves its keys", phrase.Quote(p.Name))
		} else if !c.reads(old.Params[i].Type, p.Type, canonical) {
			c.breaks(p.Type.Pos, it, "param %s changed from %s to %s", phrase.Quote(p.Name), old.Params[i].Type, p.Type)
		}
	}
	for _, name := range was {
		if !slices.Contains(is, name) {
			c.breaks(now.Where("params"), it, "param %s was removed, which moves its keys", phrase.Quote(name))
		}
	}
	if !slices.Equal(was, is) && slices.Equal(slices.Sorted(slices.Values(was)), slices.Sorted(slices.Values(is))) {
		c.note(now.Where("params"), it, "params were reordered; no key changes, but calls must follow the new order")
	}
}
