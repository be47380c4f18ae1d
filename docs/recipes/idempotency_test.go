package recipes_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

var errKeyReused = errors.New("the idempotency key belongs to another payment")

// pay takes the money once, however often it is called with one key.
func pay(ctx context.Context, s *store.Store, key string, p store.Payment) error {
	err := s.Atomic(ctx, func(tx *runtime.Tx) {
		s.Requests.In(tx).PutIfAbsent(key, p)
		s.Balances.In(tx).Add(p.Account, -p.Cents, collection.Min(0))
	})
	if !errors.Is(err, collection.ErrExists) {
		return err
	}
	first, found, err := s.Requests.Get(ctx, key)
	if found && first != p {
		return errKeyReused
	}
	return err
}

func Example_idempotencyKeys() {
	s, _, closeAll := open()
	defer closeAll()
	ctx := context.Background()
	must.Do(s.Balances.Put(ctx, "shop", 1000))

	fmt.Println(pay(ctx, s, "key-1", store.Payment{Account: "shop", Cents: 700}))
	fmt.Println(pay(ctx, s, "key-1", store.Payment{Account: "shop", Cents: 700}))
	fmt.Println(pay(ctx, s, "key-1", store.Payment{Account: "shop", Cents: 5}))
	fmt.Println(must.Get(s.Balances.GetAll(ctx, "shop")))
	// Output:
	// <nil>
	// <nil>
	// the idempotency key belongs to another payment
	// map[shop:300]
}
