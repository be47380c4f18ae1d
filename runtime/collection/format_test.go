package collection_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

// These tests pin what is stored. Data written by one release must be read by the next.

func TestFormatOfMaps(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		const key = "rgen:v1:map:{Orders:user=7}"
		name := runtime.Name{Object: "Orders", Params: []runtime.Param{runtime.ParamOf("user", 7)}}
		m := collection.NewMap[int](s.Client, name, collection.Config[order]{})
		inHours := func(millis float64) int {
			return int(time.UnixMilli(int64(millis)).Sub(must(s.rdb.Time(ctx).Result())).Round(time.Hour).Hours())
		}
		of(m.Put(ctx, -1, order{1, map[string]int{"a": 2}})).are(t)
		of(m.Put(ctx, 2, order{}, collection.TTL(time.Hour))).are(t)
		of(m.Expire(ctx, 3*time.Hour)).are(t)
		of(s.stock.Add(ctx, "sku", -1<<63)).are(t)
		of(m.GetOrLoad(ctx, 3, func(context.Context) (order, error) {
			equal(t, s.storedKeys(), []string{stockKey, key, key + "/deadline", key + "/expiry", key + "/loads"})
			equal(t, must(s.rdb.HGetAll(ctx, key).Result()), map[string]string{
				"-1": "\x82\xa2id\x01\xa4tags\x81\xa1a\x02",
				"2":  "\x82\xa2id\x00\xa4tags\xc0",
			})
			ends, ticket, _ := strings.Cut(must(s.rdb.HGet(ctx, key+"/loads", "3").Result()), " ")
			equal(t, inHours(must(strconv.ParseFloat(ends, 64))), 0)
			equal(t, len(ticket) > 16, true)
			return order{}, nil
		})).are(t)
		of(s.rdb.ZRange(ctx, key+"/expiry", 0, -1).Result()).are(t, []string{"2"})
		equal(t, inHours(must(s.rdb.ZScore(ctx, key+"/expiry", "2").Result())), 1)
		equal(t, inHours(float64(must(s.rdb.Get(ctx, key+"/deadline").Int64()))), 3)
		equal(t, must(s.rdb.HGetAll(ctx, stockKey).Result()), map[string]string{"sku": "-9223372036854775808"})
	})
}

func TestFormatOfTheOtherKinds(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		name := runtime.Name{Object: "X"}
		of(collection.NewBucket(s.Client, name, collection.Config[order]{}).Set(ctx, order{ID: 1})).are(t)
		of(collection.NewList(s.Client, name, collection.ListConfig[float64]{}).Append(ctx, 1.5, 2)).are(t)
		of(collection.NewSet[order](s.Client, name, collection.SetConfig{}).Add(ctx, order{ID: 1})).are(t)
		of(collection.NewCounter(s.Client, name, collection.CounterConfig{Block: 10}).Next(ctx)).are(t, 1)
		of(collection.NewGeo[int](s.Client, name, collection.GeoConfig{}).Add(ctx, 7, collection.Point{Lat: 38.115556, Lon: 13.361389})).are(t)
		of(collection.NewBitmap(s.Client, name, collection.BitmapConfig{}).Set(ctx, 9, true)).are(t)
		of(collection.NewHyperLogLog[int](s.Client, name, collection.HyperLogLogConfig{}).Add(ctx, 7)).are(t)

		equal(t, len(s.storedKeys()), 7)
		of(s.rdb.Get(ctx, "rgen:v1:bucket:{X}").Result()).are(t, "\x82\xa2id\x01\xa4tags\xc0")
		of(s.rdb.LRange(ctx, "rgen:v1:list:{X}", 0, -1).Result()).are(t, []string{"1.5", "2"})
		of(s.rdb.SMembers(ctx, "rgen:v1:set:{X}").Result()).are(t, []string{"\x81\xa2id\x01"})
		of(s.rdb.Get(ctx, "rgen:v1:counter:{X}").Result()).are(t, "10")
		of(s.rdb.ZScore(ctx, "rgen:v1:geo:{X}", "7").Result()).are(t, 3479099956230698.0)
		of(s.rdb.Get(ctx, "rgen:v1:bitmap:{X}").Result()).are(t, "\x00\x40")
		of(s.rdb.PFAdd(ctx, "rgen:v1:hll:{X}", "7").Err()).are(t)
		of(s.rdb.PFAdd(ctx, "rgen:v1:hll:{X}", "8").Err()).are(t)
		of(s.rdb.PFCount(ctx, "rgen:v1:hll:{X}").Result()).are(t, 2)
		equal(t, len(s.storedKeys()), 7)
	})
}
