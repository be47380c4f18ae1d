// Package site finds a Redis server for a demo, and leaves it as it was.
package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
)

// Site is where a demo runs. Its stores share nothing but Redis, as separate processes would.
type Site[S io.Closer] struct {
	Stores      []S
	URL, Prefix string // for other processes

	embedded *embedded.Server // nil on a server of the user's
	clients  []*redis.Client
}

// NewStore is the New of a generated package.
type NewStore[S io.Closer] func(redis.UniversalClient, ...runtime.Option) (S, error)

// Connect uses the server at redisURL, under a prefix of its own. An empty URL starts an embedded one.
func Connect[S io.Closer](ctx context.Context, redisURL string, stores int, newStore NewStore[S]) (s *Site[S], err error) {
	s = &Site[S]{Prefix: "rgen-demo-" + rand.Text()}
	if redisURL == "" {
		if s.embedded, err = embedded.Start(); err != nil {
			return nil, err
		}
		redisURL = "redis://" + s.embedded.Addr()
	}
	s.URL = redisURL
	for range stores {
		if err := s.add(ctx, redisURL, newStore); err != nil {
			return nil, errors.Join(err, s.disconnect())
		}
	}
	return s, nil
}

func (s *Site[S]) add(ctx context.Context, redisURL string, newStore NewStore[S]) error {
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
	st, err := newStore(rdb, runtime.Prefix(s.Prefix))
	if err == nil {
		s.Stores = append(s.Stores, st)
	}
	return err
}

func (s *Site[S]) String() string {
	if s.embedded != nil {
		return "the embedded server"
	}
	return s.clients[0].Options().Addr + " under " + s.Prefix
}

// Close removes the demo's keys, even if ctx has ended.
func (s *Site[S]) Close(ctx context.Context) (err error) {
	for _, st := range s.Stores {
		err = errors.Join(err, st.Close())
	}
	ctx = context.WithoutCancel(ctx)
	keys := s.clients[0].Scan(ctx, 0, s.Prefix+":*", 1000).Iterator()
	for key := range keys.Vals(ctx) {
		if failure := s.clients[0].Unlink(ctx, key).Err(); failure != nil {
			return errors.Join(err, failure, s.disconnect())
		}
	}
	return errors.Join(err, keys.Err(), s.disconnect())
}

func (s *Site[S]) disconnect() (err error) {
	for _, rdb := range s.clients {
		err = errors.Join(err, rdb.Close())
	}
	if s.embedded != nil {
		s.embedded.Close()
	}
	return err
}
