package oncall

import (
	"context"

	"github.com/rgen/rgen/internal/tool/model"
)

// A Backlog is the messages of one tenant, or those that wait for one key.
type Backlog struct {
	Name    string `json:"name"`
	Tenant  string `json:"tenant,omitzero"` // of a key
	Waiting int    `json:"waiting"`
	Active  int    `json:"active,omitzero"` // of a tenant
	Label   string `json:"-"`               // Name as a Filter takes it
	Head    string `json:"head,omitzero"`   // the id of the message that has the key
}

// Breakdown says where the messages of a queue with order_by, fair_by or batches are.
type Breakdown struct {
	Tenants []Backlog `json:"tenants,omitzero"` // the largest
	Keys    []Backlog `json:"keys,omitzero"`    // those with the longest lines
	Sampled bool      `json:"sampled,omitzero"` // a small tenant or key may be missing
	Batches []Batch   `json:"batches,omitzero"` // the open ones first, then the newest
}

// Breakdown returns up to n tenants, keys and batches.
func (h QueueHandle) Breakdown(ctx context.Context, n int) (b Breakdown, err error) {
	o := h.Target.Object
	if o.FairBy != nil || o.OrderBy != nil || o.Debounce != nil {
		crowding, err := h.queue.Crowding(ctx, n)
		if err != nil {
			return b, h.session.explain(err)
		}
		for _, t := range crowding.Tenants {
			if o.FairBy != nil {
				b.Tenants = append(b.Tenants, Backlog{Name: spell(labelType(o.FairBy), t.Name), Label: t.Name, Waiting: t.Waiting, Active: t.Active})
			}
		}
		for _, k := range crowding.Keys {
			b.Keys = append(b.Keys, Backlog{Name: spell(labelType(o.OrderBy), k.Name), Label: k.Name, Tenant: k.Tenant, Waiting: k.Waiting, Head: k.Holder})
		}
		b.Sampled = crowding.Sampled
	}
	if h.HasBatches() {
		b.Batches, _, err = h.Batches(ctx, Page{Limit: n})
	}
	return b, h.session.explain(err)
}

func labelType(l *model.Label) *model.Type {
	if l != nil && l.Header {
		return &model.Type{Form: model.Builtin, Name: "string"}
	}
	if l == nil || l.Type == nil {
		return &model.Type{Form: model.Local} // a type of the user's
	}
	return l.Type
}
