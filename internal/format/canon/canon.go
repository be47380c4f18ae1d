// Package canon gives params, map keys and set members their stored form:
// equal values have equal bytes, different values have different bytes, and
// the value can be read back.
package canon

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/rgen/rgen/internal/format/pack"
	"github.com/rgen/rgen/internal/format/plain"
)

// Key returns the canonical bytes of v. Strings, bools and numbers are plain
// text, a time is RFC 3339 in UTC, a type with MarshalText and UnmarshalText
// is its text, and anything else is canonical msgpack.
func Key[T any](v T) (string, error) {
	if !plain.Is[T]() {
		key, err := composite(v)
		if err != nil {
			return "", refuse[T](err)
		}
		return key, nil
	}
	value := reflect.ValueOf(v)
	if value.CanFloat() {
		switch f := value.Float(); {
		case math.IsNaN(f):
			return "", refuse[T](pack.ErrNaN)
		case f == 0:
			return "0", nil
		}
	}
	return plain.Format(value), nil
}

func refuse[T any](err error) error {
	return fmt.Errorf("cannot use %s as a key: %w", reflect.TypeFor[T](), err)
}

func composite[T any](v T) (key string, err error) {
	if !isText[T]() {
		data, err := pack.Marshal(v, pack.Canonical)
		return string(data), err
	}
	defer pack.Recover(&err)
	pointer := reflect.ValueOf(&v)
	if pointer.Elem().Kind() == reflect.Pointer {
		if pointer = pointer.Elem(); pointer.IsNil() {
			return "", errors.New("it is nil")
		}
	}
	marshaler := pointer.Interface().(encoding.TextMarshaler)
	if t, ok := marshaler.(*time.Time); ok {
		marshaler = t.UTC()
	}
	text, err := marshaler.MarshalText()
	return string(text), err
}

// ParseKey is the inverse of [Key].
func ParseKey[T any](key string) (T, error) {
	if plain.Is[T]() {
		return plain.Parse[T](key)
	}
	v, err := parseComposite[T](key)
	if err != nil {
		var zero T
		return zero, fmt.Errorf("%.40q as %s: %w", key, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func parseComposite[T any](key string) (v T, err error) {
	if !isText[T]() {
		return pack.Unmarshal[T]([]byte(key), pack.Canonical)
	}
	defer pack.Recover(&err)
	pointer := reflect.ValueOf(&v)
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		pointer = pointer.Elem()
		pointer.Set(reflect.New(t.Elem()))
	}
	err = pack.UnmarshalText(pointer.Elem(), []byte(key))
	if t, ok := pointer.Interface().(*time.Time); ok {
		*t = t.UTC()
	}
	return v, err
}

// isText reports whether T, or what it points to, is stored as its own text.
func isText[T any]() bool {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return pack.IsText(t)
}
