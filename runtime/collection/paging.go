package collection

import (
	"context"
	"fmt"
	"iter"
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

// iterate yields the items of every page. A page returns the cursor of the next, or zero. An item
// that cannot be parsed is yielded as an error, and the iteration goes on; a page that fails ends it.
func iterate[Raw, T any](ctx context.Context, o object, page func(ctx context.Context, cursor uint64) ([]Raw, uint64, error), parse func(Raw) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := uint64(0); ; {
			items, err := call(ctx, &o, "All", func(ctx context.Context) (items []Raw, err error) {
				items, cursor, err = page(ctx, cursor)
				return items, err
			})
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, raw := range items {
				if item, err := parse(raw); !yield(item, o.Fail("All", err)) {
					return
				}
			}
			if cursor == 0 {
				return
			}
		}
	}
}
