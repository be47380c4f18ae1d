package queuestore

import (
	"cmp"
	"encoding"
	"fmt"
	"math/bits"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/canon"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/pack"
)

// Mask says by which options a message was labelled.
type Mask int

// The bits of a mask.
const (
	ByPriority Mask = 1 << iota
	ByTenant
	ByKey
)

// Placement is what a message is scheduled by.
type Placement struct {
	Tenant, Key string
	Priority    int64
}

const labelsMark = "#"

// ByHeader names the headers that hold parts of a placement.
type ByHeader struct{ Tenant, Key, Priority string }

// Place fills in those parts.
func (by ByHeader) Place(headers map[string]string, p *Placement) (err error) {
	if by == (ByHeader{}) {
		return nil
	}
	read := func(name string, into *string) {
		if text, ok := headers[name]; ok && name != "" {
			*into = text
		} else if name != "" && err == nil {
			err = fmt.Errorf("%w: %q", ErrNoHeader, name)
		}
	}
	var priority string
	read(by.Tenant, &p.Tenant)
	read(by.Key, &p.Key)
	if read(by.Priority, &priority); err == nil && by.Priority != "" {
		if p.Priority, err = strconv.ParseInt(priority, 10, 64); err != nil {
			err = fmt.Errorf("the header %q is the priority, which is an integer, not %.40q", by.Priority, priority)
		}
	}
	return err
}

// PlaceMessage returns the placement of an encoded value with its headers. After an error it is what could be read.
func (d *Definition) PlaceMessage(headers map[string]string, payload []byte) (p Placement, err error) {
	if d.Place != nil {
		p, err = d.Place(payload)
	}
	lacking := d.ByHeader.Place(headers, &p)
	return p, cmp.Or(err, lacking)
}

// LabelText returns a field as a key or tenant. A pointer stands for what it points to, and nil for the empty string.
func LabelText(field any) (string, error) {
	v := reflect.ValueOf(field)
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		return LabelText(v.Elem().Interface())
	}
	switch {
	case !v.IsValid(), v.Kind() == reflect.Pointer:
		return "", nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), nil
	}
	switch field := field.(type) {
	case time.Time:
		return canon.Key(field)
	case encoding.TextMarshaler:
		text, err := field.MarshalText()
		return string(text), err
	}
	data, err := pack.MarshalHeld(field, pack.Canonical)
	return string(data), err
}

// storedPriority returns text that sorts first for the highest priority: a letter for the sign and the
// number of hex digits, then those digits.
func storedPriority(priority int64) string {
	magnitude := uint64(max(priority, ^priority))
	digits := (bits.Len64(magnitude) + 3) / 4
	letter := 'a' + rune(digits)
	if priority >= 0 {
		letter, magnitude = 'Q'-rune(digits), ^magnitude&(1<<(4*digits)-1)
	}
	if digits == 0 {
		return string(letter)
	}
	return fmt.Sprintf("%c%0*x", letter, digits, magnitude)
}

func parsePriority(stored string) int64 {
	if stored == "" {
		return 0
	}
	magnitude, _ := strconv.ParseUint(stored[1:], 16, 64)
	if stored[0] >= 'a' {
		return ^int64(magnitude)
	}
	return int64(^magnitude & (1<<(4*(len(stored)-1)) - 1))
}

// labels returns what goes between a record's head and its envelope, which is nothing in a queue without
// options. See lua/lib/record.lua.
func (s *Settings) labels(p Placement, idGiven bool, owner string) string {
	if s.Mask == 0 && s.Keep == 0 && s.Dedupe == 0 && owner == "" {
		return ""
	}
	var keep, dedupe string
	if s.Keep > 0 {
		keep = strconv.FormatInt(script.Millis(s.Keep), 10)
	}
	if idGiven {
		dedupe = strconv.FormatInt(script.Millis(s.Dedupe), 10)
	}
	placement := "0,,"
	if s.Mask != 0 {
		placement = strconv.Itoa(int(s.Mask)) + keyspace.Shorten(p.Tenant) + "," + keyspace.Shorten(p.Key) + "," + storedPriority(p.Priority)
	}
	return labelsMark + placement + "," + keep + "," + dedupe + "," + owner + ";"
}

// parseLabels returns the tenant, key and priority in a record's labels.
func parseLabels(labels string) Placement {
	parts := strings.Split(labels[min(len("#0"), len(labels)):], ",")
	if len(parts) < 3 {
		return Placement{}
	}
	return Placement{unescaped(parts[0]), unescaped(parts[1]), parsePriority(parts[2])}
}

// unescaped reverses keyspace.Escape, and leaves text as it is that did not come from there.
func unescaped(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
