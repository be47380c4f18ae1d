package codec_test

import (
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rgen/rgen/runtime/codec"
)

func BenchmarkStruct(b *testing.B) {
	type order struct {
		ID       int64     `msgpack:"id"`
		SKU      sku       `msgpack:"sku"`
		Tags     []string  `msgpack:"tags"`
		PlacedAt time.Time `msgpack:"placed_at"`
	}
	v := order{300, "tea", []string{"gift", "express"}, noon}
	data := marshal(b, v)
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("marshal/codec", func() error { _, err := codec.Msgpack[order]().Marshal(v); return err })
	run("marshal/library", func() error { _, err := msgpack.Marshal(&v); return err })
	run("unmarshal/codec", func() error { _, err := codec.Msgpack[order]().Unmarshal(data); return err })
	run("unmarshal/library", func() error { return msgpack.Unmarshal(data, new(order)) })
}
