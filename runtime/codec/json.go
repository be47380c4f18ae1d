package codec

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/rgen/rgen/internal/format/merge"
	"github.com/rgen/rgen/internal/format/pack"
)

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Marshal(v T) ([]byte, error) {
	data, err := marshalJSON(&v)
	if err == nil {
		err = readsBack(&v, data)
	}
	return encoded[T](data, err)
}

// readsBack refuses data unless it brings v back: encoding/json loses things without a word.
func readsBack[T any](v *T, data []byte) (err error) {
	defer pack.Recover(&err)
	back, err := unmarshalJSON[T](data)
	if err != nil {
		return fmt.Errorf("it cannot read back what it wrote: %w", err)
	}
	return comparison{}.values(reflect.ValueOf(v).Elem(), reflect.ValueOf(&back).Elem())
}

func (jsonCodec[T]) Unmarshal(data []byte) (T, error) { return decoded(unmarshalJSON[T](data)) }

func (jsonCodec[T]) Syntax() merge.Syntax { return merge.JSON{} }

func marshalJSON(v any) (data []byte, err error) {
	defer pack.Recover(&err)
	return json.Marshal(v)
}

func unmarshalJSON[T any](data []byte) (v T, err error) {
	defer pack.Recover(&err)
	err = json.Unmarshal(data, &v)
	return v, err
}
