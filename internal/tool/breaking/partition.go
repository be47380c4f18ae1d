package breaking

import (
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// migrates ends the message of a change that rgen migrate follows.
const migrates = `; "rgen migrate" moves the data`

// SameRouting reports whether the messages of two queues go to their partitions by the same field.
func SameRouting(old, now *model.Object) bool {
	_, was := old.Routing()
	_, is := now.Routing()
	if was == nil || is == nil {
		return was == is
	}
	return sameField(was, is) && (old.FairBy == nil) == (now.FairBy == nil)
}

func routingOf(o *model.Object) string {
	if option, label := o.Routing(); label != nil {
		return option + " " + phrase.Quote(fieldOf(label))
	}
	return "their ids"
}

func (c *comparer) partitions(old, now *model.Object) {
	option, _ := now.Routing()
	switch it := objectSubject(now); {
	case now.Spread() == 0:
	case !SameRouting(old, now) && old.Spread() > 0:
		c.breaks(now.Where(option), it, "messages went to their partitions by %s and now go by %s, so those that wait are in the wrong ones; drain the queue first",
			routingOf(old), routingOf(now))
	case !SameRouting(old, now):
		c.breaks(now.Where(option), it, "messages now go to partitions by %s, and those that wait were stored by %s; drain the queue first, or add partitions in a later change",
			routingOf(now), routingOf(old))
	case option != "" && old.Spread() == 0:
		c.note(now.Where("partitions"), it, "with partitions a given id, and dedupe, are sure to count only among the messages that agree in %s; keep ids unique in the whole queue", routingOf(now))
	}
}
