package core

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/format/merge"
	"github.com/rgen/rgen/runtime/codec"
)

// ErrTooLarge is exported and documented by package runtime.
var ErrTooLarge = errors.New("too large")

// Fits refuses a value that is over the client's limit.
func (o *Object) Fits(size int) error {
	if o.Client != nil && size > o.Client.settings.MaxValueSize {
		return fmt.Errorf("%w: the value has %d bytes, and the limit is %d (see runtime.MaxValueSize)",
			ErrTooLarge, size, o.Client.settings.MaxValueSize)
	}
	return nil
}

// Encode returns the bytes to store for a value.
func Encode[V any](o *Object, c codec.Codec[V], value V) ([]byte, error) {
	data, err := c.Marshal(value)
	if err != nil {
		return nil, err
	}
	return data, o.Fits(len(data))
}

// Replace returns the bytes to store in place of stored, for a value that was made from it and is
// encoded as next. With rgen's own codecs they keep the fields that V does not have.
func Replace[V any](o *Object, c codec.Codec[V], stored, next []byte) ([]byte, error) {
	own, ok := c.(interface{ Syntax() merge.Syntax })
	if !ok {
		return next, nil
	}
	known := recode(c, stored)
	if known == nil || bytes.Equal(known, stored) {
		return next, nil
	}
	merged := merge.Values(own.Syntax(), stored, known, next)
	if !bytes.Equal(recode(c, merged), recode(c, next)) { // what seemed unknown was another spelling, as of a map's key
		return next, nil
	}
	return merged, o.Fits(len(merged))
}

// recode returns a stored value as this program would write it, or nil if it cannot.
func recode[V any](c codec.Codec[V], stored []byte) []byte {
	value, err := Decode(c, stored)
	if err != nil {
		return nil
	}
	data, _ := c.Marshal(value)
	return data
}

// Decode reads stored bytes. Whatever a user's own codec does with them, a failure is codec.ErrDecode.
func Decode[V any](c codec.Codec[V], data []byte) (value V, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the codec panicked: %v", p)
		}
		if err != nil && !errors.Is(err, codec.ErrDecode) {
			err = fmt.Errorf("%w: %w", codec.ErrDecode, err)
		}
	}()
	return c.Unmarshal(data)
}

// OrMsgpack returns c, or the default codec for nil.
func OrMsgpack[V any](c codec.Codec[V]) codec.Codec[V] {
	if c == nil {
		return codec.Msgpack[V]()
	}
	return c
}
