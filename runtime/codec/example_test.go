package codec_test

import (
	"errors"
	"fmt"

	"github.com/rgen/rgen/runtime/codec"
)

func ExampleMsgpack() {
	type before struct{ Name, Fax string }
	type after struct {
		Email string
		Name  string
	}
	stored, _ := codec.Msgpack[before]().Marshal(before{Name: "shop", Fax: "none"})
	v, err := codec.Msgpack[after]().Unmarshal(stored)
	fmt.Printf("%+v %v\n", v, err)

	_, err = codec.Msgpack[int8]().Unmarshal([]byte("300"))
	fmt.Println(errors.Is(err, codec.ErrDecode), err)
	// Output:
	// {Email: Name:shop} <nil>
	// true cannot decode stored value: "300" as int8: value out of range
}
