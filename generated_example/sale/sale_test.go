package sale

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/rgentest"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

var hats = []Product{{SKU: "hat", Units: 2, Cents: 100}}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func second[T any](_ T, err error) error { return err }

// finished plays a small sale, with every refusal and with an order shipped twice.
func finished(t *testing.T) (s Sale, shipped, expired store.Order) {
	ctx, server := t.Context(), embedded.ForTest(t)
	st, err := store.New(server.Client())
	is(t, err, nil)
	t.Cleanup(func() { is(t, st.Close(), nil) })
	s = Sale{Store: st, PayWithin: 15 * time.Minute}
	is(t, s.Open(ctx, hats), nil)

	shipped, err = s.Buy(ctx, "hat", 1)
	is(t, err, nil)
	is(t, second(s.Buy(ctx, "hat", 1)), ErrAlreadyBought)
	expired, err = s.Buy(ctx, "hat", 2)
	is(t, err, nil)
	is(t, second(s.Buy(ctx, "hat", 3)), ErrSoldOut)
	is(t, second(s.Buy(ctx, "no such product", 3)), ErrSoldOut)

	is(t, s.Pay(ctx, shipped), nil)
	is(t, s.Pay(ctx, shipped), ErrTooLate)
	rgentest.Drain(t, server, s.Worker(), s.PayWithin+time.Second)
	is(t, s.Pay(ctx, expired), ErrTooLate)

	d, err := st.Fulfil.Take(ctx)
	is(t, err, nil)
	is(t, errors.Join(s.ship(ctx, d.Value), s.ship(ctx, d.Value), d.Ack(ctx)), nil)
	return s, shipped.With(store.Shipped), expired.With(store.Expired)
}

func TestAUnitReturnsOnceHoweverOftenItsOrderExpires(t *testing.T) {
	s, _, expired := finished(t)
	d := rgentest.Deliver(t, s.Store.Unpaid, expired)
	is(t, s.expire(t.Context(), d), nil)
	is(t, s.expire(t.Context(), d), queue.ErrSettled)
}

func TestAuditPassesAnHonestSale(t *testing.T) {
	s, _, _ := finished(t)
	if totals, err := s.Audit(t.Context(), hats); err != nil || totals != (Totals{Shipped: 1, Expired: 1}) {
		t.Errorf("got %+v, %v", totals, err)
	}
}

func TestAuditFindsTampering(t *testing.T) {
	ctx := t.Context()
	put := func(s *store.Store, o store.Order) error { return s.Orders.Put(ctx, o.ID, o) }
	for finding, tamper := range map[string]func(s *store.Store, shipped, expired store.Order) error{
		"2 in stock and 1 sold": func(s *store.Store, _, _ store.Order) error { return second(s.Stock.Add(ctx, "hat", 1)) },
		"0 in stock and 1 sold": func(s *store.Store, _, _ store.Order) error { return second(s.Stock.Add(ctx, "hat", -1)) },
		"2 shipments for 1":     func(s *store.Store, _, _ store.Order) error { return second(s.Shipped.Add(ctx, "hat", 1)) },
		"set of buyers":         func(s *store.Store, _, _ store.Order) error { return second(s.Buyers.Of("hat").Add(ctx, 2)) },
		"rose 2 times for 1":    func(s *store.Store, _, o store.Order) error { return second(s.Orders.Delete(ctx, o.ID)) },
		"stuck as placed":       func(s *store.Store, _, o store.Order) error { return put(s, o.With(store.Placed)) },
		"left in Fulfil":        func(s *store.Store, o, _ store.Order) error { return second(s.Fulfil.Offer(ctx, o)) },
		"left in Unpaid":        func(s *store.Store, o, _ store.Order) error { return second(s.Unpaid.Schedule(ctx, o, time.Hour)) },
		"counter did not give":  func(s *store.Store, _, _ store.Order) error { return s.OrderIDs.Clear(ctx) },
		"price 100 where 101": func(s *store.Store, first, o store.Order) error {
			o.Cents = first.Cents
			return put(s, o)
		},
		"not on sale": func(s *store.Store, o, _ store.Order) error {
			o.ID, o.SKU = 9, "cap"
			return put(s, o)
		},
	} {
		t.Run(finding, func(t *testing.T) {
			s, shipped, expired := finished(t)
			is(t, tamper(s.Store, shipped, expired), nil)
			if _, err := s.Audit(ctx, hats); err == nil || !strings.Contains(err.Error(), finding) {
				t.Errorf("the audit said: %v", err)
			}
		})
	}
}
