package sale

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rgen/rgen/generated_example/store"
)

// Totals count the orders of a finished sale.
type Totals struct{ Shipped, Expired int64 }

// Pending returns how many orders are still to expire or ship. Once nobody buys or pays any more,
// zero means that the sale is finished.
func (s Sale) Pending(ctx context.Context) (int, error) {
	unpaid, err1 := s.Store.Unpaid.Len(ctx)
	paid, err2 := s.Store.Fulfil.Len(ctx)
	return unpaid + paid, errors.Join(err1, err2)
}

// Audit checks from what is in Redis that a finished sale oversold, lost and doubled nothing. The
// error lists every discrepancy.
func (s Sale) Audit(ctx context.Context, products []Product) (Totals, error) {
	var a audit
	unpaid, err1 := s.Store.Unpaid.Stats(ctx)
	paid, err2 := s.Store.Fulfil.Stats(ctx)
	lastID, err3 := s.Store.OrderIDs.Get(ctx)
	if err := errors.Join(err1, err2, err3); err != nil {
		return Totals{}, err
	}
	a.expect(unpaid.Ready+unpaid.Delayed+unpaid.Leased+unpaid.Dead == 0, "messages are left in Unpaid: %+v", unpaid)
	a.expect(paid.Ready+paid.Delayed+paid.Leased+paid.Dead == 0, "messages are left in Fulfil: %+v", paid)

	orders := map[store.SKU][]store.Order{}
	for entry, err := range s.Store.Orders.All(ctx) {
		if err != nil {
			return Totals{}, err
		}
		o := entry.Value
		a.expect(o.ID == entry.Key && o.ID <= lastID, "order %d has an id that the counter did not give it", entry.Key)
		a.expect(o.State == store.Shipped || o.State == store.Expired, "order %d is stuck as %s", o.ID, o.State)
		orders[o.SKU] = append(orders[o.SKU], o)
	}
	for _, p := range products {
		if err := a.product(ctx, s.Store, p, orders[p.SKU]); err != nil {
			return Totals{}, err
		}
		delete(orders, p.SKU)
	}
	a.expect(len(orders) == 0, "%d products have orders but were not on sale", len(orders))
	return a.Totals, errors.Join(a.findings...)
}

type audit struct {
	Totals
	findings []error
}

func (a *audit) expect(ok bool, format string, args ...any) {
	if !ok {
		a.findings = append(a.findings, fmt.Errorf(format, args...))
	}
}

func (a *audit) product(ctx context.Context, s *store.Store, p Product, orders []store.Order) error {
	stock, _, err1 := s.Stock.Get(ctx, p.SKU)
	price, _, err2 := s.Prices.Get(ctx, p.SKU)
	shipped, _, err3 := s.Shipped.Get(ctx, p.SKU)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	var prices, buyers, members []int64
	for member, err := range s.Buyers.Of(p.SKU).All(ctx) {
		if err != nil {
			return err
		}
		members = append(members, member)
	}
	for _, o := range orders {
		prices = append(prices, o.Cents)
		if o.State == store.Shipped {
			buyers = append(buyers, o.Buyer)
		}
	}
	sold, placed := int64(len(buyers)), int64(len(orders))
	a.Shipped += sold
	a.Expired += placed - sold

	slices.Sort(prices)
	slices.Sort(buyers)
	slices.Sort(members)
	a.expect(stock >= 0 && stock+sold == p.Units, "%s: %d in stock and %d sold, of %d", p.SKU, stock, sold, p.Units)
	a.expect(shipped == sold, "%s: %d shipments for %d orders", p.SKU, shipped, sold)
	a.expect(slices.Equal(buyers, members), "%s: the set of buyers does not match the orders one to one", p.SKU)
	a.expect(price == p.Cents+placed, "%s: the price rose %d times for %d orders", p.SKU, price-p.Cents, placed)
	for i, cents := range prices {
		if want := p.Cents + int64(i); cents != want {
			a.expect(false, "%s: an order has the price %d where %d was next", p.SKU, cents, want)
			break
		}
	}
	return nil
}
