package breaking_test

import (
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/tool/breaking"
)

func TestPartitions(t *testing.T) {
	for _, c := range []struct {
		old, now, says string
		breaks         bool
	}{
		{"", "partitions: 4", `partitions changed from none to "4", which moves its keys; "rgen migrate"`, true},
		{"partitions: 4", "partitions: 8", `"rgen migrate"`, true},
		{"order_by: a", "order_by: a, partitions: 4", `count only among the messages that agree in order_by "a"`, false},
		{"", "order_by: a, partitions: 4", "add partitions in a later change", true},
		{"partitions: 4", "order_by: a, partitions: 4", `by their ids and now go by order_by "a"`, true},
		{"order_by: a, partitions: 4", "order_by: a, fair_by: b, partitions: 4", "wrong ones", true},
		{"fair_by: b, partitions: 4", "order_by: a, fair_by: b, partitions: 4", "order_by was added", false},
	} {
		schema := func(options string) string {
			return "types: {T: {a: int, b: int}}\nqueues: {Q: {value: T, " + options + "}}"
		}
		found := false
		for _, change := range breaking.Compare(parse(t, schema(c.old)), parse(t, schema(c.now))).Changes {
			found = found || strings.Contains(change.Message, c.says) && change.Breaks == c.breaks
			if change.Breaks && !c.breaks && strings.Contains(c.old, "partitions") {
				t.Errorf("from %q to %q: %s", c.old, c.now, change.Message)
			}
		}
		if !found {
			t.Errorf("from %q to %q, nothing says %q", c.old, c.now, c.says)
		}
	}
}
