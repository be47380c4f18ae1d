// Package codec turns values into the bytes that are stored in Redis.
//
// [Msgpack] is the default; [JSON] and [Raw] suit data that other programs
// read. Any type that implements [Codec] can take their place.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/rgen/rgen/internal/format/merge"
	"github.com/rgen/rgen/internal/format/pack"
	"github.com/rgen/rgen/internal/format/plain"
)

// ErrDecode is matched by every error that reports stored bytes which are not
// a value of the wanted type.
var ErrDecode = errors.New("cannot decode stored value")

// A Codec converts values of one type. It must be safe for concurrent use.
type Codec[T any] interface {
	// Marshal returns bytes that the caller may keep.
	Marshal(T) ([]byte, error)
	// Unmarshal must neither change its input nor keep a reference to it.
	Unmarshal([]byte) (T, error)
}

// Msgpack returns the default codec. Strings, bools and numbers are stored as
// plain text, and everything else as MessagePack.
//
// A struct field is stored under its msgpack tag, else its json tag, else its
// Go name, so structs may gain, lose and reorder fields. Times keep their
// instant and come back in UTC. Equal maps give equal bytes.
func Msgpack[T any]() Codec[T] {
	if plain.Is[T]() {
		return plainCodec[T]{}
	}
	return msgpackCodec[T]{}
}

// JSON returns a codec that stores strings, bools and numbers as plain text,
// and everything else as [encoding/json] does. It refuses a value that would
// come back changed.
func JSON[T any]() Codec[T] {
	if plain.Is[T]() {
		return plainCodec[T]{}
	}
	return jsonCodec[T]{}
}

// Raw returns a codec that stores bytes or text as they are.
func Raw[T ~[]byte | ~string]() Codec[T] { return rawCodec[T]{} }

type plainCodec[T any] struct{}

func (plainCodec[T]) Marshal(v T) ([]byte, error) {
	return []byte(plain.Format(reflect.ValueOf(v))), nil
}

func (plainCodec[T]) Unmarshal(data []byte) (T, error) {
	return decoded(plain.Parse[T](string(data)))
}

type msgpackCodec[T any] struct{}

func (msgpackCodec[T]) Marshal(v T) ([]byte, error) {
	return encoded[T](pack.Marshal(v, pack.Value))
}

func (msgpackCodec[T]) Unmarshal(data []byte) (T, error) {
	return decoded(pack.Unmarshal[T](data, pack.Value))
}

func (msgpackCodec[T]) Syntax() merge.Syntax { return pack.Syntax{} }

type rawCodec[T ~[]byte | ~string] struct{}

func (rawCodec[T]) Marshal(v T) ([]byte, error) { return append([]byte{}, v...), nil }

func (rawCodec[T]) Unmarshal(data []byte) (T, error) {
	if plain.Is[T]() {
		return T(data), nil // making a string copies
	}
	return T(bytes.Clone(data)), nil
}

func encoded[T any](data []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, fmt.Errorf("cannot encode %s: %w", reflect.TypeFor[T](), err)
	}
	return data, nil
}

func decoded[T any](v T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, fmt.Errorf("%w: %w", ErrDecode, err)
	}
	return v, nil
}
