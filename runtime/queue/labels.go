package queue

import (
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/canon"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/pack"
	"github.com/rgen/rgen/runtime/codec"
)

// Label reads a message's key or tenant from its value. See Config.
type Label[V any] struct{ read func(V) any }

// LabelOf returns the Label that is a field of the value. A pointer stands for what it points to, and nil
// for the empty string.
func LabelOf[V any, F comparable](field func(V) F) *Label[V] {
	return &Label[V]{func(value V) any { return field(value) }}
}

// Priority reads a message's priority from its value. See Config.
type Priority[V any] struct{ read func(V) int64 }

// PriorityOf returns the Priority that a function gives. Higher goes first.
func PriorityOf[V any](priority func(V) int64) *Priority[V] { return &Priority[V]{priority} }

// Rank returns a field as a priority. True is 1, and what int64 cannot hold is its maximum.
func Rank[F ~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64](field F) int64 {
	switch v := reflect.ValueOf(field); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(min(v.Uint(), math.MaxInt64))
	default:
		return int64(flag(v.Bool()))
	}
}

// The bits of a mask, which says by which options a message was labelled.
const (
	byPriority = 1 << iota
	byTenant
	byKey
)

const (
	labelsMark = "#"

	// maxLabelSize bounds a key or tenant as it is stored. A longer one ends in its hash.
	maxLabelSize = 128

	// unscheduled is the placement of a message in a queue without OrderBy, FairBy and PriorityBy.
	unscheduled = "0,,"
)

// placer finds a message's placement: the mask, tenant, key and priority with which its labels begin.
type placer[V any] struct {
	mask        int
	key, tenant *Label[V]
	priority    *Priority[V]
	codec       codec.Codec[V]
}

// payloadPlacer is a placer for those that do not know the type of the values.
type payloadPlacer interface {
	placePayload(payload []byte) (string, error)
}

func (p *placer[V]) place(value V) (placement string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the key, tenant or priority of the value panicked: %v", cause)
		}
	}()
	tenant, err := p.tenant.text(value)
	if err != nil {
		return "", fmt.Errorf("its tenant: %w", err)
	}
	key, err := p.key.text(value)
	if err != nil {
		return "", fmt.Errorf("its key: %w", err)
	}
	var priority int64
	if p.priority != nil {
		priority = p.priority.read(value)
	}
	return placementOf(p.mask, tenant, key, priority), nil
}

func (p *placer[V]) placePayload(payload []byte) (string, error) {
	value, err := core.Decode(p.codec, payload)
	if err != nil {
		return "", err
	}
	return p.place(value)
}

// placementFor returns the placement of a value that has been encoded as payload.
func placementFor[V any](e *engine, value V, payload []byte) (string, error) {
	if typed, ok := e.placer.(*placer[V]); ok && !e.raw {
		return typed.place(value)
	}
	return e.placePayload(payload)
}

func (e *engine) placePayload(payload []byte) (string, error) {
	if e.placer == nil {
		return unscheduled, nil
	}
	return e.placer.placePayload(payload)
}

func placementOf(mask int, tenant, key string, priority int64) string {
	return strconv.Itoa(mask) + storedLabel(tenant) + "," + storedLabel(key) + "," + storedPriority(priority)
}

func (l *Label[V]) text(value V) (string, error) {
	if l == nil {
		return "", nil
	}
	return labelText(l.read(value))
}

func labelText(field any) (string, error) {
	v := reflect.ValueOf(field)
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		return labelText(v.Elem().Interface())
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

func storedLabel(text string) string {
	if len(text) <= maxLabelSize {
		if escaped := keyspace.Escape(text); len(escaped) <= maxLabelSize {
			return escaped
		}
	}
	sum := sha256.Sum256([]byte(text))
	return keyspace.Escape(text[:32]) + "*" + hex.EncodeToString(sum[:16])[:31] // escaping leaves no other star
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
func (s *settings) labels(placement string, idGiven bool, batch string) string {
	if placement == unscheduled && s.keep == 0 && s.dedupe == 0 && batch == "" {
		return ""
	}
	var keep, dedupe string
	if s.keep > 0 {
		keep = strconv.FormatInt(script.Millis(s.keep), 10)
	}
	if idGiven {
		dedupe = strconv.FormatInt(script.Millis(s.dedupe), 10)
	}
	return labelsMark + placement + "," + keep + "," + dedupe + "," + keyspace.Escape(batch) + ";"
}

// cutRecord splits a record after its head and any labels.
func cutRecord(record string) (labels, envelope string) {
	rest := record[min(recordHead, len(record)):]
	if strings.HasPrefix(rest, labelsMark) {
		end := strings.IndexByte(rest, ';') + 1
		return rest[:end], rest[end:]
	}
	return "", rest
}

// parseLabels returns the tenant, key and priority in a record's labels.
func parseLabels(labels string) (tenant, key string, priority int64) {
	parts := strings.Split(labels[min(len("#0"), len(labels)):], ",")
	if len(parts) < 3 {
		return "", "", 0
	}
	return unescaped(parts[0]), unescaped(parts[1]), parsePriority(parts[2])
}

// unescaped reverses keyspace.Escape, and leaves text as it is that did not come from there.
func unescaped(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
