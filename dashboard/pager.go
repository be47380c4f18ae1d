package dashboard

import (
	"encoding/base64"
	"fmt"
	"strings"
)

// A pager links to the neighbours of a page.
type pager struct {
	Label             string
	First, Back, Next string
}

// A trail is the places at which the pages so far have begun, each behind a dot. The way back is in
// the URL, because a scan cannot be walked backwards. A "-" at its start stands for the places that no longer fit.
type trail string

// maxTrail keeps an address within what proxies accept.
const maxTrail = 3000

// place returns where the present page begins.
func (t trail) place() string {
	place, _ := base64.RawURLEncoding.DecodeString(string(t[strings.LastIndexByte(string(t), '.')+1:]))
	return string(place)
}

func (t trail) on(place string) trail {
	t += trail("." + base64.RawURLEncoding.EncodeToString([]byte(place)))
	for len(t) > maxTrail && strings.Count(string(t), ".") > 1 {
		_, rest, _ := strings.Cut(strings.TrimLeft(string(t), "-")[1:], ".")
		t = trail("-." + rest)
	}
	return t
}

// back returns the trail of the page before, if that is remembered.
func (t trail) back() (_ trail, ok bool) {
	before := t[:max(strings.LastIndexByte(string(t), '.'), 0)]
	return before, t != "" && before != "-"
}

// pagerTo is for a list that is read by places. Next is that of the following page, or "".
func (v view) pagerTo(next, fragment string) pager {
	at := func(t trail) string {
		v.Trail = t
		return v.URL() + fragment
	}
	p, here := pager{}, v.Trail
	if !strings.HasPrefix(string(here), "-") {
		p.Label = fmt.Sprint("Page ", 1+strings.Count(string(here), "."))
	}
	if here != "" {
		p.First = at("")
	}
	if before, ok := here.back(); ok {
		p.Back = at(before)
	}
	if next != "" {
		p.Next = at(here.on(next))
	}
	return p
}

// pagerOf is for a list of total items, of which the view shows some. A skip beyond last is not offered.
func (v view) pagerOf(shown, total, last int) (p pager) {
	at := func(skip int) string {
		other := v
		other.Skip = skip
		return other.URL()
	}
	if shown > 0 {
		p.Label = fmt.Sprintf("%s–%s of %s", grouped(v.Skip+1), grouped(v.Skip+shown), grouped(max(total, v.Skip+shown)))
	}
	if v.Skip > 0 {
		p.First, p.Back = at(0), at(max(v.Skip-pageRows, 0))
	}
	if next := v.Skip + shown; shown > 0 && next < min(total, last) {
		p.Next = at(next)
	}
	return p
}
