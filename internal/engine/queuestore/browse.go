package queuestore

import (
	"context"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var browseOp = script.Load(lua, "queue_browse", script.ReadOnly)

// browse reads up to count items of an index. It may find fewer, or none, and still have a next page.
func (q *Queue) browse(ctx context.Context, index, after string, count int, args ...any) (items []string, next string, _ error) {
	err := q.Object.Do(ctx, "Browse", func(ctx context.Context) error {
		var err error
		items, next, err = paged(q, after, min(max(count, 1), MaxPage), func(p *Queue, after string, count int) ([]string, string, error) {
			reply, err := p.send(ctx, step(browseOp, p.keys, append([]any{index, after, count}, args...)...))
			if err != nil {
				return nil, "", err
			}
			fields := script.Fields(reply)
			return fields[1:], fields[0], nil
		})
		return err
	})
	return items, next, err
}

// EndedIDs returns a page of the ids of kept jobs, the one that is kept longest first.
func (q *Queue) EndedIDs(ctx context.Context, after string, count int) (ids []string, next string, _ error) {
	return q.browse(ctx, "ended", after, count)
}

// MemberIDs returns a page of the ids that the batch has had, in the order of their bytes.
func (b Batch) MemberIDs(ctx context.Context, after string, count int) (ids []string, next string, _ error) {
	return b.home().browse(ctx, "members", after, count, b.stored())
}

// NewestBatches returns a page of batches: the open ones and then the ended ones, each newest first.
func (q *Queue) NewestBatches(ctx context.Context, after string, count int) (page []BatchStatus, next string, _ error) {
	texts, next, err := q.browse(ctx, "batches", after, count)
	page = make([]BatchStatus, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		page[i], err = ParseBatchStatus(texts[i])
	}
	return page, next, err
}

// A Filter chooses messages by their labels. Nil stands for any.
type Filter struct{ Tenant, Key *string }

// Admits reports whether a message has the filter's labels.
func (f Filter) Admits(p Placement) bool {
	is := func(wanted *string, label string) bool { return wanted == nil || label == unescaped(asLabel(*wanted)) }
	return is(f.Tenant, p.Tenant) && is(f.Key, p.Key)
}

// seek returns the arguments with which queue_peek.lua goes straight to a tenant's or a key's ready messages.
func (f Filter) seek() []any {
	switch {
	case f.Tenant == nil:
		return nil
	case f.Key == nil:
		return []any{asLabel(*f.Tenant)}
	}
	return []any{asLabel(*f.Tenant), asLabel(*f.Key)}
}

// asLabel is keyspace.Shorten, but also takes the shortened text in which a long label is read back.
func asLabel(text string) string {
	if len(text) == 64 && text[32] == '*' && strings.Trim(text[33:], "0123456789abcdef") == "" {
		return keyspace.Escape(text[:32]) + text[32:]
	}
	return keyspace.Shorten(text)
}
