package core

import (
	"errors"
	"fmt"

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
