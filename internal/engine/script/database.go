package script

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Database returns the number of the database that calls go to. It does no I/O.
func (s *Sender) Database() (number int) {
	if rdb, ok := s.inner.(singleClient); ok {
		return rdb.Options().DB
	}
	// A closure may hide the options, but the Tx that it hands out ends its description in " db:N>".
	// A cluster hands out none, and has only database 0.
	defer func() { _ = recover() }() // a mock may lack the method
	_ = s.rdb.Watch(context.Background(), func(tx *redis.Tx) error {
		_, digits, _ := strings.Cut(strings.TrimSuffix(tx.String(), ">"), " db:")
		number = int(Int(digits))
		return nil
	})
	return number
}
