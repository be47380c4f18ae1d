package collection

import (
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// partition returns one partition of a map or a set that is spread, or else the object itself.
func (o *object) partition(i int) *object {
	if o.Partitions == 0 {
		return o
	}
	p := *o
	p.Object, p.keys = o.Partition(i), make([]string, len(o.keys))
	for k, key := range o.keys {
		p.keys[k] = p.Key + key[len(o.Key):]
	}
	return &p
}

// indexOf returns the partition of a map key or a member, which is 0 in an object that is not spread.
func (o *object) indexOf(member string) int {
	if o.Partitions == 0 {
		return 0
	}
	return keyspace.PartitionOf(member, o.Partitions)
}

// holding returns the object that has a map key or a member.
func (o *object) holding(member string) *object { return o.partition(o.indexOf(member)) }

// sumAcross calls do for each partition, all at once, and adds up the results.
func (o *object) sumAcross(do func(p *object) (int, error)) (sum int, err error) {
	if o.Partitions == 0 {
		return do(o)
	}
	counts, err := core.Across(&o.Object, func(i int) (int, error) { return do(o.partition(i)) })
	for _, n := range counts {
		sum += n
	}
	return sum, err
}

// inShares is inChunks for items that begin with a map key or a member. Each partition gets its own, and the
// answers are added up.
func (o *object) inShares(args []any, width int, send func(p *object, chunk []any) (int, error)) (int, error) {
	inOrder := func(p *object, args []any) (sum int, err error) {
		err = inChunks(args, width, func(chunk []any) error {
			n, err := send(p, chunk)
			sum += n
			return err
		})
		return sum, err
	}
	switch {
	case o.Partitions == 0 || len(args) == 0:
		return inOrder(o, args)
	case len(args) == width:
		return inOrder(o.holding(args[0].(string)), args)
	}
	shares := make([][]any, o.Partitions)
	for at := 0; at < len(args); at += width {
		i := o.indexOf(args[at].(string))
		shares[i] = append(shares[i], args[at:at+width]...)
	}
	return o.sumAcross(func(p *object) (int, error) { return inOrder(p, shares[p.Home-1]) })
}

// readShares returns a result for each member. Read returns those for the members of one partition.
func readShares[R any](o *object, members []string, read func(p *object, members []string) ([]R, error)) ([]R, error) {
	if o.Partitions == 0 {
		return read(o, members)
	}
	shares, places := make([][]string, o.Partitions), make([][]int, o.Partitions)
	for at, member := range members {
		i := o.indexOf(member)
		shares[i], places[i] = append(shares[i], member), append(places[i], at)
	}
	results := make([]R, len(members))
	_, err := o.sumAcross(func(p *object) (int, error) {
		some, err := read(p, shares[p.Home-1])
		for n, result := range some {
			results[places[p.Home-1][n]] = result
		}
		return 0, err
	})
	return results, err
}

// partitionCursor is the state of a scan that goes through one partition after the other.
type partitionCursor struct {
	scanCursor
	partition int
}

// more moves on to the next partition once one is done, and reports whether anything is left.
func (c *partitionCursor) more(o *object) bool {
	if c.at == 0 {
		*c = partitionCursor{scanCursor{count: c.count}, c.partition + 1}
	}
	return c.partition < max(o.Partitions, 1)
}
