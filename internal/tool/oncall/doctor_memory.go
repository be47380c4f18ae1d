package oncall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
)

func (p checkedServer) memory(ctx context.Context) Finding {
	info := p.info(ctx, "memory")
	item := func(name string) int {
		n, _ := strconv.Atoi(info.Item("Memory", name))
		return n
	}
	if item("used_memory") == 0 {
		return unknown("INFO", cmp.Or(info.Err(), errors.New("the server does not say how much memory it uses")), "Make sure that used_memory stays below maxmemory.")
	}
	return memoryFinding(item("used_memory")-item("mem_not_counted_for_evict"), item("maxmemory"))
}

// memoryFinding calls a server full a little early, because one that refuses writes hovers at its limit.
func memoryFinding(used, limit int) Finding {
	const effect = "A full server refuses new locks, messages and entries. Drain or delete some, or raise maxmemory."
	if limit == 0 {
		return finding(OK, Bytes(used)+" used, and no limit", "Redis takes what the machine gives it.")
	}
	percent := 100 * used / limit
	found := fmt.Sprintf("%s of %s used (%d%%)", Bytes(used), Bytes(limit), percent)
	switch {
	case percent >= 97:
		return finding(Fail, "full: "+found, effect)
	case percent >= 80:
		return finding(Warn, found, effect)
	}
	return finding(OK, found, "There is room for writes.")
}
