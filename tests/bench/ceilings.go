package main

import (
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
)

// A sketch does the least that any implementation of rgen's guarantees and stored format must do. It
// handles no fault and no contention, so its rate is a ceiling for the row that it is named after.

// Every write notes its sequence number in a resend record, which is its last key.
const (
	recordLua  = "redis.call('SET', KEYS[#KEYS], ARGV[1], 'PX', '300000', 'GET') "
	setLua     = recordLua + "redis.call('SET', KEYS[1], ARGV[2]) return ''"
	releaseLua = recordLua + "redis.call('HDEL', KEYS[1], 'owner') return ''"
	acquireLua = recordLua + `redis.call('EXISTS', KEYS[1])
		local token = table.concat(redis.call('TIME'))
		redis.call('HSET', KEYS[1], 'owner', token)
		redis.call('PEXPIRE', KEYS[1], '30000')
		redis.call('SET', KEYS[2], ARGV[1] .. token, 'KEEPTTL')
		return token`
	purchaseLua = "redis.call('SET', KEYS[4], ARGV[1]) redis.call('SADD', KEYS[5], ARGV[1]) "
	passLua     = recordLua + "redis.call('PUBLISH', ARGV[2], '') return ''"

	// queueLua keeps the stored queue: it checks the holder, makes the first waiter the holder, and
	// gives the old holder the last place, which so costs no request of its own.
	queueLua = `local lock, holders, waiters, own = KEYS[1], KEYS[2], KEYS[3], ARGV[3]
		local first = redis.call('ZRANGE', waiters, '0', '0')[1]
		redis.call('HMGET', lock, 'state', own, first)
		local token = table.concat(redis.call('TIME'))
		redis.call('ZSCORE', holders, own)
		redis.call('ZADD', holders, ARGV[1], first)
		redis.call('ZREM', holders, own)
		redis.call('ZADD', waiters, ARGV[1], own)
		redis.call('ZREM', waiters, first)
		redis.call('HSET', lock, 'state', token, first, token, own, '0')
		`
)

// cancellable returns a function that has another goroutine make a call, so that its caller could leave.
func cancellable(r *run) func(call func()) {
	calls, done := make(chan func()), make(chan struct{}, 1)
	r.Cleanup(func() { close(calls) })
	go func() {
		for call := range calls {
			call()
			done <- struct{}{}
		}
	}()
	return func(call func()) {
		calls <- call
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func sketchLoneLock(r *run) result {
	rdb, send := r.client(1), cancellable(r)
	scripts, keys := []*redis.Script{redis.NewScript(acquireLua), redis.NewScript(releaseLua)}, []string{"{0}:lock", "{0}:record"}
	return hammer(1, func(_ int, i int64) {
		for _, script := range scripts {
			send(func() { check(script.Run(ctx, rdb, keys, i).Err()) })
		}
	})
}

// sketchManyLocks pipelines through rueidis, as the peer does.
func sketchManyLocks(r *run) result {
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: r.endpoint.Addrs}))
	r.Cleanup(client.Close)
	scripts := []*rueidis.Lua{rueidis.NewLuaScript(acquireLua), rueidis.NewLuaScript(releaseLua)}
	return hammer(512, func(g int, i int64) {
		tag := "{" + strconv.Itoa(g) + "}"
		for _, script := range scripts {
			check(script.Exec(ctx, client, []string{tag + ":lock", tag + ":record"}, []string{digits(i)}).Error())
		}
	})
}

// sketchReplicatedLocks is sketchManyLocks with a WAIT behind each batch. Each primary has two lanes.
func sketchReplicatedLocks(r *run) result {
	type call struct {
		args []any
		done chan struct{}
	}
	cluster := r.client(1).(*redis.ClusterClient)
	digests := []string{must(cluster.ScriptLoad(ctx, acquireLua).Result()), must(cluster.ScriptLoad(ctx, releaseLua).Result())}
	lane := func(primary *redis.Client, calls chan *call) {
		for first := range calls {
			batch, pipe := []*call{first}, primary.Pipeline()
			for more := true; more; {
				select {
				case c := <-calls:
					batch = append(batch, c)
				default:
					more = false
				}
			}
			for _, c := range batch {
				pipe.Do(ctx, c.args...)
			}
			pipe.Do(ctx, "wait", 1, 1000)
			must(pipe.Exec(ctx))
			for _, c := range batch {
				c.done <- struct{}{}
			}
		}
	}
	var (
		byPrimary = map[*redis.Client]chan *call{}
		turns     [512]func(i int64)
	)
	for g := range turns {
		tag := "{" + strconv.Itoa(g) + "}"
		primary := must(cluster.MasterForKey(ctx, tag))
		calls := byPrimary[primary]
		if calls == nil {
			calls = make(chan *call, len(turns))
			byPrimary[primary] = calls
			r.Cleanup(func() { close(calls) })
			go lane(primary, calls)
			go lane(primary, calls)
		}
		c := &call{[]any{"evalsha", "", 2, tag + ":lock", tag + ":record", 0}, make(chan struct{}, 1)}
		turns[g] = func(i int64) {
			for _, digest := range digests {
				c.args[1], c.args[5] = digest, i
				calls <- c
				<-c.done
			}
		}
	}
	return hammer(len(turns), func(g int, i int64) { turns[g](i) })
}

// sketchTurns has four clients pass one turn round by pub/sub. A turn reads a count, and ends with the
// script, which publishes to the next client's channel. The count is stored by the script, or before it.
func sketchTurns(lua string, stores bool) func(*run) result {
	const clients = 4
	script := redis.NewScript(lua)
	keys := []string{"{sale}:lock", "{sale}:holders", "{sale}:waiters", countKey, "{sale}:buyers", "{sale}:record"}
	if !stores {
		keys = slices.Delete(keys, 3, 5)
	}
	channel := func(c int) string { return "{sale}:" + strconv.Itoa(c%clients) } // on the node of the keys
	return func(r *run) result {
		var turns [clients]func()
		for c := range clients {
			rdb, send, own, next := r.client(1), cancellable(r), channel(c), channel(c+1)
			inbox := closing(r, rdb.Subscribe(ctx, own))
			must(inbox.Receive(ctx))
			if c > 0 {
				check(rdb.ZAdd(ctx, keys[2], redis.Z{Member: own}).Err())
			}
			messages := inbox.Channel()
			turns[c] = func() {
				select {
				case <-messages:
					count := readCount(rdb) + 1
					if !stores {
						check(rdb.Set(ctx, countKey, count, 0).Err())
					}
					send(func() { check(script.Run(ctx, rdb, keys, count, next, own).Err()) })
				case <-time.After(100 * time.Millisecond): // the client before has stopped
				}
			}
		}
		check(r.client(1).Publish(ctx, channel(0), "").Err())
		return hammer(clients, func(c int, _ int64) { turns[c]() })
	}
}

func hotCeilingRows() []row {
	return []row{
		{"One hot key", sketchTurns(passLua, false), everyLockPeer(hotKey)},
		{"One hot key, with the stored queue", sketchTurns(queueLua+passLua, false), everyLockPeer(hotKey)},
		{"Hot purchase", sketchTurns(purchaseLua+passLua, true), everyLockPeer(purchaseByHand)},
		{"Hot purchase, with the stored queue", sketchTurns(purchaseLua+queueLua+passLua, true), everyLockPeer(purchaseByHand)},
	}
}

func loneCeilingRows() []row {
	write := redis.NewScript(setLua)
	get := func(r *run, send func(func())) result {
		rdb := r.client(1)
		check(rdb.Set(ctx, "order", encoded(), 0).Err())
		return hammer(1, func(int, int64) { send(func() { decode(must(rdb.Get(ctx, "order").Bytes())) }) })
	}
	return []row{
		{"Lock + unlock, 1 goroutine", sketchLoneLock, []peer{{"redislock", ownKeys(1, redislockMutex)}}},
		{"A lone read", func(r *run) result { return get(r, cancellable(r)) }, []peer{{"by hand", func(r *run) result {
			return get(r, func(call func()) { call() })
		}}}},
		{"A lone write", func(r *run) result {
			rdb, send := r.client(1), cancellable(r)
			return hammer(1, func(_ int, i int64) {
				keys := []string{"profile:" + digits(i%entries), "record"}
				send(func() { check(write.Run(ctx, rdb, keys, i, encoded()).Err()) })
			})
		}, []peer{{"a script of one SET", func(r *run) result {
			rdb := r.client(1)
			return hammer(1, func(_ int, i int64) { scriptedSet(rdb, i%entries) })
		}}}},
	}
}

func clusterCeilingRows() []row {
	peers := []peer{{"rueidislock", ownKeys(512, rueidisMutex(0))}}
	return append([]row{
		{"Lock + unlock, 512 goroutines", sketchManyLocks, peers},
		{"The same, waiting for replicas", sketchReplicatedLocks, peers},
	}, hotCeilingRows()...)
}

// distantCeilingRows stores a message with its two commands, pipelined, and with no script or resend record.
func distantCeilingRows() []row {
	return []row{{"Watermill publish, 64 goroutines", func(r *run) result {
		client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: r.endpoint.Addrs, ForceSingleClient: true}))
		r.Cleanup(client.Close)
		return hammer(64, func(_ int, i int64) {
			msg := newMessage()
			for _, reply := range client.DoMulti(ctx,
				client.B().Hset().Key("messages").FieldValue().FieldValue(msg.UUID, string(msg.Payload)).Build(),
				client.B().Zadd().Key("ready").ScoreMember().ScoreMember(float64(i), msg.UUID).Build(),
			) {
				check(reply.Error())
			}
		})
	}, []peer{{"redisstream", streamBroker.publish}}}}
}
