package script

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
)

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
