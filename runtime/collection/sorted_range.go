package collection

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/rgen/rgen/internal/engine/script"
)

// maxMembers stands for all members, and is small enough for Lua to count with.
const maxMembers = math.MaxInt32

var sortedPageOp = script.Load(scripts, "zset_page", script.ReadOnly)

// storedRank is a member of a sorted set as Redis holds it.
type storedRank struct {
	member, score string
	rank          int
}

func parseRanked[V any, S Score](stored storedRank) (Ranked[V, S], error) {
	value, memberErr := parseMember[V](stored.member)
	score, scoreErr := parseScore[S](stored.score)
	return Ranked[V, S]{value, score, stored.rank}, errors.Join(memberErr, scoreErr)
}

func checkCount(n int) error {
	if n < 0 {
		return fmt.Errorf("the count %d is %w: it cannot be negative", n, ErrOutOfRange)
	}
	return nil
}

// sortedRange is what is left to read of a range of a sorted set, in the terms of zset_page.lua. Each
// page starts after the last member of the one before, so changes elsewhere shift nothing.
type sortedRange struct {
	count int
	worst string
	start []any
}

func (r *sortedRange) next(ctx context.Context, o *object, order any) (page []storedRank, more bool, err error) {
	step := o.step(sortedPageOp, append([]any{order, pageItems, r.count, r.worst}, r.start...)...)
	reply, found, err := o.sendForItems(ctx, step)
	if err != nil || len(found) == 0 {
		return nil, false, err
	}
	head := script.Fields(reply)
	index, rank, left := int(script.Int(head[0])), int(script.Int(head[1])), int(script.Int(head[2]))
	page = make([]storedRank, len(found)/2)
	for i := range page {
		page[i].member, _ = found[2*i].(string)
		page[i].score, _ = found[2*i+1].(string)
		if i > 0 && !sameScore(page[i].score, page[i-1].score) {
			rank = index + i + 1
		}
		page[i].rank = rank
	}
	last := page[len(page)-1]
	if r.start = []any{"after", last.member, last.score}; r.count < maxMembers {
		r.count = left
	}
	return page, left > 0, nil
}

func sameScore(a, b string) bool { return a == b || a == "-"+b && b == "0" || b == "-"+a && a == "0" }

// list is a whole call that returns a range.
func (s SortedSet[V, S]) list(ctx context.Context, verb string, r sortedRange, err error) ([]Ranked[V, S], error) {
	return call(ctx, &s.object, verb, func(ctx context.Context) (all []Ranked[V, S], _ error) {
		for more := true; more && err == nil; {
			var page []storedRank
			page, more, err = r.next(ctx, &s.object, s.order)
			for _, stored := range page {
				ranked, err := parseRanked[V, S](stored)
				if err != nil {
					return nil, err
				}
				all = append(all, ranked)
			}
		}
		return all, err
	})
}

func (s SortedSet[V, S]) iterate(ctx context.Context, verb string, whole sortedRange, err error) iter.Seq2[Ranked[V, S], error] {
	return iterate(ctx, s.object, verb, whole, func(ctx context.Context, r *sortedRange) ([]storedRank, bool, error) {
		if err != nil {
			return nil, false, err
		}
		return r.next(ctx, &s.object, s.order)
	}, parseRanked[V, S])
}

// Top returns the best n members, best first. Ties are in a fixed order, and n may cut through one.
// Up to 256 members are read at one instant, and more a page at a time, as All does.
func (s SortedSet[V, S]) Top(ctx context.Context, n int) ([]Ranked[V, S], error) {
	return s.list(ctx, "Top", sortedRange{count: min(n, maxMembers), start: []any{"index", 0}}, checkCount(n))
}

// RangeByRank returns the members from place first to place last of the order that Top has, both
// included. Places start at 1, and each member has its own, so that pages of a ranking never overlap.
func (s SortedSet[V, S]) RangeByRank(ctx context.Context, first, last int) ([]Ranked[V, S], error) {
	var err error
	if first < 1 || last < 0 {
		err = fmt.Errorf("places %d to %d are %w: they start at 1", first, last, ErrOutOfRange)
	}
	first, last = min(first, maxMembers), min(last, maxMembers)
	return s.list(ctx, "RangeByRank", sortedRange{count: max(last-first+1, 0), start: []any{"index", first - 1}}, err)
}

// Around returns value between its neighbours: up to n members before it and n after it, in the order
// that Top has. It returns none if value is no member.
func (s SortedSet[V, S]) Around(ctx context.Context, value V, n int) ([]Ranked[V, S], error) {
	text, err := member(&s.object, value)
	return s.list(ctx, "Around", sortedRange{count: min(n, maxMembers), start: []any{"around", text}}, errors.Join(err, checkCount(n)))
}

// RangeByScore is All for the members with a score from low to high, both included.
func (s SortedSet[V, S]) RangeByScore(ctx context.Context, low, high S) iter.Seq2[Ranked[V, S], error] {
	var err error
	if math.IsNaN(float64(low)) || math.IsNaN(float64(high)) {
		err = errors.New("a bound is NaN")
	}
	best, worst := formatScore(high), formatScore(low)
	if s.order == "lowest" {
		best, worst = worst, best
	}
	return s.iterate(ctx, "RangeByScore", sortedRange{maxMembers, worst, []any{"score", best}}, err)
}

// All yields the members, best first, reading them a page at a time. A member that keeps its score
// from start to end is yielded exactly once, whatever else changes. Errors are as for [Map.All].
func (s SortedSet[V, S]) All(ctx context.Context) iter.Seq2[Ranked[V, S], error] {
	return s.iterate(ctx, "All", sortedRange{count: maxMembers, start: []any{"index", 0}}, nil)
}
