package collection

import (
	"context"
	"fmt"
	"hash/maphash"
	"iter"

	"github.com/redis/go-redis/v9"
)

// The bounds of one request of a bulk call or an iteration. They keep Redis responsive.
const (
	pageItems = 256
	pageBytes = 512 << 10
)

// inChunks passes args to send in chunks, one after the other. Each item is width arguments.
func inChunks(args []any, width int, send func(chunk []any) error) error {
	for start := 0; start < len(args); {
		end := start
		for size := 0; end < len(args) && (end-start)/width < pageItems && size < pageBytes; end += width {
			for _, arg := range args[end : end+width] {
				switch arg := arg.(type) {
				case string:
					size += len(arg)
				case []byte:
					size += len(arg)
				}
			}
		}
		if err := send(args[start:end:end]); err != nil {
			if start > 0 {
				return fmt.Errorf("after %d of %d: %w", start/width, len(args)/width, err)
			}
			return err
		}
		start = end
	}
	return nil
}

// arguments converts every value before any is sent, so that a bad one changes nothing.
func arguments[V, A any](values []V, convert func(V) (A, error)) ([]any, error) {
	args := make([]any, len(values))
	for i, value := range values {
		arg, err := convert(value)
		if err != nil {
			return nil, err
		}
		args[i] = arg
	}
	return args, nil
}

// members is arguments for map keys and members.
func members[V any](o *object, values []V) ([]any, error) {
	return arguments(values, func(value V) (string, error) { return member(o, value) })
}

func asArguments(texts []string) []any {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = text
	}
	return args
}

// inPages returns a result for each field. Read returns those of the first fields that it is given,
// as many as fit a reply and at least one.
func inPages[R any](fields []string, read func(page []string) ([]R, error)) ([]R, error) {
	results := make([]R, 0, len(fields))
	for most := pageItems; len(results) < len(fields); {
		rest, n := fields[len(results):], 0
		for size := 0; n < min(len(rest), most) && size < pageBytes; n++ {
			size += len(rest[n])
		}
		some, err := read(rest[:n])
		if err != nil {
			return nil, err
		}
		results, most = append(results, some...), min(4*len(some), pageItems)
	}
	return results, nil
}

// scanCursor is the state of an HSCAN or SSCAN. Those take a count and know nothing of bytes. But
// they go in the order of a hash, so what they have returned is a fair sample of what is to come:
// the count starts at one, and grows while pages stay small.
type scanCursor struct {
	at    uint64
	count int
	seen  [2]map[[2]uint64]struct{} // hashes of the latest names, and of those before them
}

// maxSeen bounds the names in each half of a scan's memory. A table that shrinks to an nth makes a
// scan go back by about n names.
const maxSeen = 1 << 18

var scanSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// repeats reports whether the scan has returned a name before.
func (c *scanCursor) repeats(name string) bool {
	hash := [2]uint64{maphash.String(scanSeeds[0], name), maphash.String(scanSeeds[1], name)}
	for _, seen := range c.seen {
		if _, found := seen[hash]; found {
			return true
		}
	}
	if c.seen[0] == nil || len(c.seen[0]) == maxSeen {
		c.seen[0], c.seen[1] = map[[2]uint64]struct{}{}, c.seen[0]
	}
	c.seen[0][hash] = struct{}{}
	return false
}

func (c *scanCursor) command(ctx context.Context, name, key string) *redis.ScanCmd {
	c.count = max(c.count, 1)
	return redis.NewScanCmd(ctx, nil, name, key, c.at, "count", c.count)
}

// advance moves past the page that a scan has read, and returns it.
func (c *scanCursor) advance(scan *redis.ScanCmd) (page []string) {
	page, c.at = scan.Val()
	size := 1
	for _, text := range page {
		size += len(text)
	}
	if len(page) > 0 {
		c.count = min(4*c.count, c.count*pageBytes/size, pageItems)
	}
	return page
}

// iterate yields the items of every page. Page moves a cursor on from start, and reports whether more
// follow. An item that cannot be parsed is yielded as an error, and the iteration goes on; a page that
// fails ends it.
func iterate[Cursor, Raw, T any](
	ctx context.Context, o object, verb string, start Cursor,
	page func(context.Context, *Cursor) ([]Raw, bool, error), parse func(Raw) (T, error),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor, more := start, true; more; {
			items, err := call(ctx, &o, verb, func(ctx context.Context) (items []Raw, err error) {
				items, more, err = page(ctx, &cursor)
				return items, err
			})
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, raw := range items {
				if item, err := parse(raw); !yield(item, o.Fail(verb, err)) {
					return
				}
			}
		}
	}
}
