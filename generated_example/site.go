package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
)

// site is where the sale runs. Its stores share nothing but Redis, as separate processes would.
type site struct {
	prefix   string
	embedded *embedded.Server // nil on a server of the user's
	clients  []*redis.Client
	stores   []*store.Store
}

func connect(ctx context.Context, redisURL string, stores int) (s *site, err error) {
	s = &site{prefix: "rgen-demo-" + rand.Text()}
	if redisURL == "" {
		if s.embedded, err = embedded.Start(); err != nil {
			return nil, err
		}
		redisURL = "redis://" + s.embedded.Addr()
	}
	for range stores {
		if err := s.add(ctx, redisURL); err != nil {
			return nil, errors.Join(err, s.disconnect())
		}
	}
	return s, nil
}

func (s *site) add(ctx context.Context, redisURL string) error {
	options, err := redis.ParseURL(redisURL)
	if err != nil {
		// The parser's error would show the password.
		return errors.New("REDIS_URL is not of the form redis://user:password@host:6379/0")
	}
	rdb := redis.NewClient(options)
	s.clients = append(s.clients, rdb)
	if err := rdb.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("connect to %s: %w", options.Addr, err)
	}
	st, err := store.New(rdb, runtime.Prefix(s.prefix))
	if err == nil {
		s.stores = append(s.stores, st)
	}
	return err
}

func (s *site) String() string {
	if s.embedded != nil {
		return "the embedded server"
	}
	return s.clients[0].Options().Addr + " under " + s.prefix
}

// close removes the sale's keys, even if ctx has ended.
func (s *site) close(ctx context.Context) (err error) {
	for _, st := range s.stores {
		err = errors.Join(err, st.Close())
	}
	ctx = context.WithoutCancel(ctx)
	keys := s.clients[0].Scan(ctx, 0, s.prefix+":*", 1000).Iterator()
	for key := range keys.Vals(ctx) {
		if failure := s.clients[0].Unlink(ctx, key).Err(); failure != nil {
			return errors.Join(err, failure, s.disconnect())
		}
	}
	return errors.Join(err, keys.Err(), s.disconnect())
}

func (s *site) disconnect() (err error) {
	for _, rdb := range s.clients {
		err = errors.Join(err, rdb.Close())
	}
	if s.embedded != nil {
		s.embedded.Close()
	}
	return err
}
