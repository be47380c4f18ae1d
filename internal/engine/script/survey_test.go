package script

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
)

func TestSurveyGoesWithABatchAndIsTakenIn(t *testing.T) {
	m := miniredis.RunT(t)
	m.Server().SetPreHook(func(peer *server.Peer, name string, _ ...string) bool {
		if name == "INFO" {
			peer.WriteBulk("role:master\r\nmaxmemory:1\r\nmaxmemory_policy:allkeys-lru\r\n")
		}
		return name == "INFO"
	})
	rdb := redis.NewClient(&redis.Options{Addr: m.Addr()})
	defer func() { _ = rdb.Close() }()
	s := NewSender(rdb, Config{RetryFor: time.Minute})
	defer s.Close()
	s.home.surveying.Store(true) // so no timer starts
	s.home.company.Store(alone)
	s.home.answered.Store(new(time.Now().Add(-surveyFrom)))
	read := func() *Call { return Read("key", redis.NewIntCmd(t.Context(), "exists", "key")) }
	s.Start(read(), read())
	for limit := time.Now().Add(time.Minute); s.home.evicts.Load() == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("the batch brought no facts")
		}
	}
}

func TestIdleSenderSeesALoneServerDemoted(t *testing.T) {
	m := miniredis.RunT(t)
	m.Server().SetPreHook(func(peer *server.Peer, name string, _ ...string) bool {
		if name == "INFO" {
			peer.WriteBulk("role:slave\r\n")
		}
		return name == "INFO"
	})
	rdb := redis.NewClient(&redis.Options{Addr: m.Addr()})
	defer func() { _ = rdb.Close() }()
	s := NewSender(rdb, Config{})
	defer s.Close()
	s.home.company.Store(alone)
	s.home.idle = 2*idleSurveys - 1
	s.surveyAgain(s.home)
	if s.home.company.Load() != accompanied {
		t.Fatal("reads still go without a witness")
	}
}
