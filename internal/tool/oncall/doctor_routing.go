package oncall

import (
	"context"
	"crypto/rand"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/marker.lua
var markerSource string

// markerScript is in no server's cache until this process has sent it there.
var markerScript = redis.NewScript(markerSource + "-- " + rand.Text())

// routingProbes is how many keys are tried. With two servers, all meet the same once in 2^31 times.
const routingProbes = 32

// routing looks for a proxy that sends each script to the server of its first key. It loads a script
// through one key and calls it by its hash through others: NOSCRIPT comes from another server.
func (p checkedServer) routing(ctx context.Context) Finding {
	const advice = "Behind a proxy that shards by key, such as Envoy or twemproxy, the application needs runtime.OneSlotPerScript."
	if _, ok := p.whole.Client.(clusterClient); ok {
		return finding(OK, "Redis Cluster", "Each script keeps to one slot.")
	}
	if p.config.OneSlot {
		return finding(OK, "one slot a script, as you say", "With runtime.OneSlotPerScript in every process, a proxy may shard by key.")
	}
	keys := make([]string, routingProbes)
	for n := range keys {
		keys[n] = p.probeKey(n)
	}
	switch err := markerScript.Eval(ctx, p, keys).Err(); {
	case redis.HasErrorPrefix(err, "CROSSSLOT"):
		return finding(OK, "scripts across slots are refused", "rgen notices that, and keeps each script to one slot.")
	case err != nil:
		return unknown("EVAL", err, advice)
	}
	for n := range keys {
		switch err := markerScript.EvalSha(ctx, p, keys[n:n+1]).Err(); {
		case n > 0 && redis.HasErrorPrefix(err, "NOSCRIPT"):
			return finding(Fail, "a proxy routes each script by its first key",
				"Calls that share a script reach the wrong server, so a lock can have two holders. "+
					"Give every process runtime.OneSlotPerScript, and then run this with "+p.config.setting("--one-slot-per-script", "OneSlotPerScript")+".")
		case err != nil:
			return unknown("EVALSHA", err, advice)
		}
	}
	return finding(OK, "all keys reach one server", "Calls on different objects can share a script.")
}
