package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// This file sorts a queue into another number of partitions. docs/internals/format.md describes what it reads.

const (
	recordHead   = 24 // a sequence number and a due time
	pendingHead  = 13 // a sequence number and a size class
	deadlineSize = 12
)

// labels are those of a message, as they are stored.
type labels struct {
	mask               queuestore.Mask
	tenant, key, batch string
}

// labelsOf reads the labels with which some text may begin.
func labelsOf(text string) labels {
	if len(text) < 2 || text[0] != '#' {
		return labels{}
	}
	spelt, _, _ := strings.Cut(text[2:], ";")
	var f [6]string
	copy(f[:], strings.Split(spelt, ","))
	l := labels{mask: queuestore.Mask(text[1] - '0'), tenant: f[0], key: f[1]}
	if !strings.ContainsAny(f[5], ">*") { // which mark a job that was called, and one that was debounced
		l.batch = f[5]
	}
	return l
}

func labelsIn(record string) labels { return labelsOf(record[min(recordHead, len(record)):]) }

// route returns the new partition of a message, as queuestore would choose it.
func (c *copier) route(id string, l labels) int {
	switch {
	case l.mask&queuestore.ByTenant != 0:
		return keyspace.PartitionOfShort(l.tenant, c.width())
	case l.key != "":
		return keyspace.PartitionOfShort(l.key, c.width())
	case l.batch != "":
		id = unescaped(l.batch)
	}
	return keyspace.PartitionOf(id, c.width())
}

// routeWaiting is route for a message that is still to be delivered, and so must meet the others of its tenant or key.
func (c *copier) routeWaiting(id string, l labels) int {
	if option, _ := c.in.is.Routing(); option != "" && c.width() > 1 {
		needed := queuestore.ByKey
		if option == "fair_by" {
			needed = queuestore.ByTenant
		}
		if l.mask&(needed|queuestore.ByTenant) != needed {
			c.fail(fmt.Errorf("the message %q was stored before %s was as it is now, so its partition is not known; wait until such messages are gone", id, option))
		}
	}
	return c.route(id, l)
}

// routeLine returns the new partition of a tenant, or of "TENANT,KEY".
func (c *copier) routeLine(line string) int {
	tenant, key, _ := strings.Cut(line, ",")
	if c.in.is.FairBy != nil {
		key = tenant
	}
	return keyspace.PartitionOfShort(key, c.width())
}

// byField reports whether the queue has a field that routes its messages.
func (c *copier) byField() bool {
	option, _ := c.in.is.Routing()
	return option != ""
}

func unescaped(text string) string {
	plain, _ := url.QueryUnescape(text) // only keyspace.Escape has written it
	return plain
}

// queues sorts the queue of an instance, those of its groups, and their inner queues.
func (c *copier) queues() {
	c.broadcast(keyspace.TopicGroups, c.mergeRegistries)
	c.history()
	mains := map[string]bool{"": true}
	for part := range c.parts {
		if group, _, _ := strings.Cut(part, "/"); strings.HasPrefix(group, "group:") {
			mains[group] = true
		}
	}
	for main := range mains {
		(&sorter{copier: c, main: main}).sort()
		for _, inner := range []string{keyspace.QueueEnded, keyspace.QueueReplies, keyspace.QueueFailures} {
			(&sorter{copier: c, main: below(main, inner), inner: inner}).sort()
		}
	}
}

func below(main, part string) string { return strings.Trim(main+"/"+part, "/") }

// oldName names a message, a batch or a dead letter within its old partition.
type oldName struct {
	partition int
	name      string
}

// A sorter copies one stored queue of an instance, from all its partitions.
type sorter struct {
	*copier
	main  string // its part
	inner string // which inner queue it is, if any; the messages of those have no labels that route them

	live, ended map[oldName]int    // the new partitions of messages, by id
	letters     map[oldName]string // the entries that have got other ids
}

// copy gives sort each item of a part, with the output for that part.
func (q *sorter) copy(part string, sort func(out *output, s stored, name, value string)) {
	sources := q.pop(below(q.main, part))
	out := q.output(below(q.main, part), lastEnd(sources))
	for _, s := range sources {
		for name, value := range q.scan(s) {
			sort(out, s, name, value)
		}
	}
	out.close()
}

// copyByID copies a part in which each item belongs to a message.
func (q *sorter) copyByID(part string, idOf func(name, value string) string) {
	q.copy(part, func(out *output, s stored, name, value string) {
		if i, ok := q.live[oldName{s.partition, idOf(name, value)}]; ok {
			out.put(i, s.kind, name, value)
		}
	})
}

// after returns what follows the nth comma.
func after(n int, member string) string {
	parts := strings.SplitN(member, ",", n+1)
	return parts[len(parts)-1]
}

func (q *sorter) sort() {
	q.live, q.ended, q.letters = map[oldName]int{}, map[oldName]int{}, map[oldName]string{}
	q.messages()
	q.copyByID("pending", func(member, _ string) string { return member[min(pendingHead, len(member)):] })
	q.copyByID("leased", func(id, _ string) string { return id })
	q.copyByID("holders", func(_, member string) string { return after(2, member) })
	q.dead()
	q.lines()
	q.records()
	q.batches()
	q.broadcast(below(q.main, keyspace.QueuePaused), slices.Min)
	if q.main == "" {
		q.journals()
	}
}

// claims notes the old partition of each id in each new one. Two messages cannot have one id there.
type claims map[oldName]int

func (c claims) add(q *sorter, s stored, id string, partition int) {
	if q.in.from.spread == 0 {
		return
	}
	if other, taken := c[oldName{partition, id}]; taken && other != s.partition {
		q.fail(fmt.Errorf("two tenants or keys use the id %q, and would come into one partition; wait until one of those messages is gone", id))
	}
	c[oldName{partition, id}] = s.partition
}

// messages copies the records and their states. Sequence numbers stay, so each new partition goes on from the highest.
func (q *sorter) messages() {
	ids, used := claims{}, map[int]bool{}
	q.copy("", func(out *output, s stored, id, record string) {
		route := q.routeWaiting
		if q.inner != "" {
			route = q.route
		}
		if q.inner == keyspace.QueueReplies && q.byField() && q.width() > 1 { // it must stay beside its job, or that could run again
			q.fail(fmt.Errorf("the end of the job %q has not reached its workflow; let the workers run until it has", id))
		}
		if q.inner == keyspace.QueueFailures && strings.HasSuffix(id, ";") && q.width() > 1 { // its ack puts the letter beside it
			q.fail(fmt.Errorf("the failure %q stands in for a dead letter, as Redis was out of memory; let the workers handle it", id))
		}
		i := route(id, labelsIn(record))
		ids.add(q, s, id, i)
		q.live[oldName{s.partition, id}], used[i] = i, true
		out.put(i, s.kind, id, record)
	})
	var sequence int64
	q.copyByID("state", func(id, state string) string {
		if id == "" {
			sequence = max(sequence, script.Int(state))
		}
		return id
	})
	q.setCounter("state", 0, used, sequence)
}

// setCounter writes the empty field of a hash, in some partitions.
func (q *sorter) setCounter(part string, ends int64, partitions map[int]bool, n int64) {
	out := q.output(below(q.main, part), ends)
	for i := range partitions {
		out.put(i, "hash", "", strconv.FormatInt(n, 10))
	}
	out.close()
}

// dead copies the dead letters. Those of one millisecond may need other ids.
func (q *sorter) dead() {
	part := below(q.main, keyspace.QueueDead)
	out, last := q.output(part, 0), map[int]entry{}
	for e := range q.merged(q.pop(part)) {
		var f [10]string
		copy(f[:], e.fields)
		i, id := q.route(f[1], labelsOf(f[9])), e.id()
		if before, ok := last[i]; ok && before.millis == e.millis && before.number >= e.number {
			e.number = before.number + 1
			q.letters[oldName{e.from, id}] = e.id()
		}
		last[i], q.ended[oldName{e.from, f[1]}] = e, i
		out.entry(i, e.id(), e.fields)
	}
	out.close()
}

// lines copies where scheduled messages stand. A turn goes wherever a message of it is ready.
func (q *sorter) lines() {
	turns := map[oldName]map[int]bool{}
	q.copy("lines", func(out *output, s stored, member, score string) {
		if member[0] == 'd' {
			entry := after(2, member)
			line := strings.TrimSuffix(member, entry)
			out.put(q.routeLine(line[1:len(line)-1]), s.kind, line+cmp.Or(q.letters[oldName{s.partition, entry}], entry), score)
			return
		}
		commas := 1 + strings.IndexByte("arw", member[0])
		i, ok := q.live[oldName{s.partition, after(commas, member)}]
		if ok {
			out.put(i, s.kind, member, score)
		}
		if turn, _, _ := strings.Cut(member[1:], ","); ok && member[0] == 'r' {
			at := oldName{s.partition, turn}
			if turns[at] == nil {
				turns[at] = map[int]bool{}
			}
			turns[at][i] = true
		}
	})
	q.copy("turns", func(out *output, s stored, turn, score string) {
		for i := range turns[oldName{s.partition, turn}] {
			out.put(i, s.kind, turn, score)
		}
	})
}

// records copies kept jobs, taken ids and the usage of rates, and makes their index anew.
func (q *sorter) records() {
	for _, s := range q.pop(below(q.main, "expiry")) {
		q.count(int(s.size))
	}
	kept := claims{}
	index := q.output(below(q.main, "expiry"), lastEnd(q.parts[below(q.main, "records")]))
	q.copy("records", func(out *output, s stored, field, value string) {
		deadline, _ := strconv.ParseInt(value[:min(deadlineSize, len(value))], 16, 64)
		if deadline <= s.now {
			return
		}
		for _, i := range q.routeRecord(s, field, value) {
			if field[0] == 'j' {
				kept.add(q, s, field[1:], i)
			}
			out.put(i, s.kind, field, value)
			index.put(i, "zset", field, strconv.FormatInt(deadline, 10))
		}
	})
	index.close()
}

func (q *sorter) routeRecord(s stored, field, value string) (partitions []int) {
	switch name := field[1:]; field[0] {
	case 'j':
		var f [5]string // the outcome, the time, the sizes of the state and the detail, and the rest
		copy(f[:], strings.SplitN(value, " ", len(f)))
		record := f[4][min(script.Int(f[2])+script.Int(f[3]), int64(len(f[4]))):]
		i, dead := q.ended[oldName{s.partition, name}]
		if record != "" || !dead { // a full server keeps no record, and then only a dead letter has the labels
			i = q.route(name, labelsIn(record))
		}
		q.ended[oldName{s.partition, name}] = i
		return []int{i}
	case 't', 'k':
		return []int{q.routeLine(name)}
	case 'd':
		if q.inner != "" && q.inner != keyspace.QueueReplies || !q.byField() && (q.inner != "" || q.in.is.Settings["batches"].Value != true) {
			return []int{keyspace.PartitionOf(name, q.width())}
		}
		// Its tenant, key or batch is not stored. So it is taken in each partition that those of its old one go to.
		step := gcd(max(q.in.from.spread, 1), q.width())
		for i := s.partition % step; i < q.width(); i += step {
			partitions = append(partitions, i)
		}
	}
	return partitions
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// batches copies each batch to the partition of its name. Serial numbers are made to differ between the old partitions.
func (q *sorter) batches() {
	renumber := func(s stored, serial string) int64 {
		return script.Int(serial)*int64(max(q.in.from.spread, 1)) + int64(s.partition)
	}
	var (
		last     int64
		used     = map[int]bool{}
		bySerial = map[int64]int{}
		ends     = lastEnd(q.parts[below(q.main, "batches")])
	)
	q.copy("batch-index", func(out *output, s stored, member, score string) {
		old, name, _ := strings.Cut(member, " ")
		serial, i := renumber(s, old), q.route("", labels{batch: name})
		if last, bySerial[serial], used[i] = max(last, serial), i, true; strings.HasPrefix(score, "-") {
			score = strconv.FormatInt(-serial, 10)
		}
		out.put(i, s.kind, fmt.Sprint(serial, " ", name), score)
	})
	q.copy("batches", func(out *output, s stored, name, value string) {
		if old, rest, _ := strings.Cut(value, " "); name != "" {
			out.put(q.route("", labels{batch: name}), s.kind, name, fmt.Sprint(renumber(s, old), " ", rest))
		}
	})
	q.setCounter("batches", ends, used, last)
	q.copy("batch-members", func(out *output, s stored, member, score string) {
		old, id, _ := strings.Cut(member, ":")
		if i, ok := bySerial[renumber(s, old)]; ok {
			out.put(i, s.kind, fmt.Sprint(renumber(s, old), ":", id), score)
		}
	})
}

// journals copies the journal of each of a workflow's runs to where the run has gone.
func (q *sorter) journals() {
	ids := claims{}
	for _, part := range slices.Collect(maps.Keys(q.parts)) {
		escaped, ok := strings.CutPrefix(part, "run:")
		if !ok {
			continue
		}
		for _, s := range q.pop(part) {
			run := oldName{s.partition, unescaped(escaped)}
			i, ok := q.live[run]
			if !ok {
				if i, ok = q.ended[run]; !ok {
					i = keyspace.PartitionOf(run.name, q.width())
				}
			}
			if ids.add(q, s, run.name, i); !q.rehearsing {
				q.verbatim(s, i)
			}
		}
	}
}
