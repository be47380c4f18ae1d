package collection

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var bitmapSetOp = script.Load(scripts, "bitmap_set", script.Writes)

// BitmapConfig configures a bitmap.
type BitmapConfig struct {
	TTL time.Duration // of the whole bitmap, from the write that finds none; zero for none
}

// Bitmap is a row of bits that all start off. It takes one byte for every eight offsets up to the
// highest that was ever set, so it suits small, dense numbers. Offsets are 0 to 2³²-1.
type Bitmap struct{ object object }

// NewBitmap returns the handle of a bitmap. It does not contact Redis.
func NewBitmap(c *runtime.Client, name runtime.Name, config BitmapConfig) Bitmap {
	return Bitmap{newObject(c, keyspace.Bitmap, name).withTTL(config.TTL)}
}

func checkOffset(offset int64) error {
	if offset < 0 || offset > math.MaxUint32 {
		return fmt.Errorf("offset %d is %w: it is 0 to %d", offset, ErrOutOfRange, uint32(math.MaxUint32))
	}
	return nil
}

// Set turns a bit on or off, and reports whether it was on. An offset that would make the bitmap
// larger than runtime.MaxValueSize is runtime.ErrTooLarge.
func (b Bitmap) Set(ctx context.Context, offset int64, on bool) (was bool, err error) {
	return call(ctx, &b.object, "Set", func(ctx context.Context) (bool, error) {
		if err := checkOffset(offset); err != nil {
			return false, err
		}
		if err := b.object.Fits(int(offset/8) + 1); err != nil {
			return false, fmt.Errorf("offset %d: %w", offset, err)
		}
		bit := 0
		if on {
			bit = 1
		}
		reply, err := b.object.send(ctx, b.object.writeStep(bitmapSetOp, offset, bit))
		return on == (reply == "same"), err
	})
}

// Get reports whether a bit is on.
func (b Bitmap) Get(ctx context.Context, offset int64) (bool, error) {
	return call(ctx, &b.object, "Get", func(ctx context.Context) (bool, error) {
		if err := checkOffset(offset); err != nil {
			return false, err
		}
		get := redis.NewIntCmd(ctx, "getbit", b.object.Key, offset)
		err := b.object.read(ctx, get)
		return err == nil && get.Val() == 1, err
	})
}

// Count returns the number of bits that are on.
func (b Bitmap) Count(ctx context.Context) (int64, error) {
	return b.object.count(ctx, "Count", "bitcount")
}

// TTL returns the time until the bitmap expires, or zero if it does not, and whether it exists.
func (b Bitmap) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return b.object.timeLeft(ctx)
}

// Clear turns all bits off at once, and gives the bitmap's memory back.
func (b Bitmap) Clear(ctx context.Context) error {
	return b.object.run(ctx, "Clear", b.object.step(clearOp, "string"))
}
