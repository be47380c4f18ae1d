package merge

import (
	"bytes"
	"slices"
)

// maxPairs bounds the search for the elements that are most alike.
const maxPairs = 1 << 16

// origins returns, for each element of next, the index of the known one that it was made from, or -1.
// An unchanged element is found wherever it has gone. A changed one is looked for only among those
// that have gone from its place, so that a new element inherits nothing from one removed elsewhere.
func origins(s Syntax, known, next []Part) []int {
	places := map[string][]int{}
	for i, p := range known {
		places[string(p.Value)] = append(places[string(p.Value)], i)
	}
	from, taken := slices.Repeat([]int{-1}, len(next)), make([]bool, len(known))
	take := func(i, place int) { from[i], taken[place] = place, true }
	for i := 0; len(known) == len(next) && i < len(next); i++ {
		if bytes.Equal(known[i].Value, next[i].Value) {
			take(i, i)
		}
	}
	for i, p := range next {
		free := places[string(p.Value)]
		for ; from[i] < 0 && len(free) > 0; free = free[1:] {
			if !taken[free[0]] {
				take(i, free[0])
			}
		}
		places[string(p.Value)] = free
	}
	for start := 0; start < len(next); start++ {
		first, end := 0, start
		if start > 0 {
			first = from[start-1] + 1
		}
		for end < len(next) && from[end] < 0 {
			end++
		}
		last := first
		for end > start && last < len(known) && !taken[last] {
			last++
		}
		for i, place := range pair(s, known[first:last], next[start:end]) {
			take(start+i, first+place)
		}
		start = end
	}
	return from
}

// pair maps changed elements to those that they replace: first those that are more like each other
// than like any other, and then the rest in order, if as many have come as gone.
func pair(s Syntax, gone, come []Part) map[int]int {
	pairs, paired := map[int]int{}, map[int]bool{}
	if len(gone)*len(come) <= maxPairs {
		old, now := membersOf(s, gone), membersOf(s, come)
		for i := range now {
			if j := likest(now[i], old); j >= 0 && likest(old[j], now) == i {
				pairs[i], paired[j] = j, true
			}
		}
	}
	for i, j := 0, 0; len(gone) == len(come) && i < len(come); i++ {
		if _, done := pairs[i]; !done {
			for paired[j] {
				j++
			}
			pairs[i], paired[j] = j, true
		}
	}
	return pairs
}

func membersOf(s Syntax, elements []Part) []map[string][]byte {
	all := make([]map[string][]byte, len(elements))
	for i, e := range elements {
		all[i] = s.Split(e.Value).byName()
	}
	return all
}

// likest returns the one candidate that has most members in common with an element, or -1.
func likest(element map[string][]byte, candidates []map[string][]byte) int {
	best, most := -1, 0
	for i, candidate := range candidates {
		common := 0
		for name, value := range element {
			if bytes.Equal(value, candidate[name]) {
				common++
			}
		}
		if common > most {
			best, most = i, common
		} else if common == most {
			best = -1
		}
	}
	return best
}
