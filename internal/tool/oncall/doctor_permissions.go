package oncall

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
)

//go:embed lua/forbidden.lua
var forbiddenScript string

// commands are what the runtime sends or its scripts call, apart from scripts and pub/sub, which
// have checks of their own.
var commands = strings.Fields(`
	bitcount del exists geoadd geodist geopos geosearch get getbit getrange hdel hexists hget hgetall
	hincrby hlen hmget hrandfield hscan hset hsetnx hstrlen lindex llen lpush lrange lrem lset ltrim
	persist pexpire pexpireat pfadd pfcount pfmerge pttl rename rpush sadd scard set setbit sismember
	srem sscan strlen time type unlink xadd xdel xlen xrange xrevrange xtrim zadd zcard zcount zlexcount
	zmscore zpopmax zpopmin zrange zrangebylex zrangebyscore zrank zrem zremrangebylex zremrangebyrank
	zremrangebyscore zrevrange zrevrangebylex zrevrangebyscore zrevrank zscore`)

// redissonKeys returns a key of each Redisson lock. They lie outside the prefix.
func (p checkedServer) redissonKeys() (keys []string) {
	for _, o := range p.config.Schema.Objects {
		if template, ok := redissonKey(o); ok && !p.voter {
			keys = append(keys, expand(template, o, func(string) string { return "0" }))
		}
	}
	return keys
}

func (p checkedServer) scripting(ctx context.Context) Finding {
	const meaning = "Every lock, queue and write is a script, and fails without this."
	own := p.ownKey(ctx)
	var args []any
	for _, name := range commands {
		args = append(args, name)
	}
	script := redis.NewScript(forbiddenScript)
	forbidden, err := script.Eval(ctx, p, []string{own}, args...).StringSlice()
	listed := !errors.Is(err, redis.Nil)
	if err == nil || !listed {
		err = script.EvalSha(ctx, p, []string{own}).Err()
	}
	switch {
	case err == nil || errors.Is(err, redis.Nil):
	case forbidsKey(err):
		return finding(Fail, "the keys are forbidden", "No object can be used. Allow ~"+p.config.Prefix+":*")
	case isBusy(err):
		return finding(Warn, "the server is loading its data, or busy with a script", "Calls wait until it has finished.")
	case isReply(err):
		return finding(Fail, "scripts are refused", meaning+" Allow +eval +evalsha +time.")
	default:
		return unknown("EVAL", err, meaning)
	}
	for _, key := range p.redissonKeys() {
		// A cluster's node checks permissions before it redirects.
		if forbidsKey(script.Eval(ctx, p, []string{key}).Err()) {
			return finding(Fail, "the key "+key+" is forbidden", "That Redisson lock cannot be taken. Its key does not get the prefix, so it needs a pattern of its own.")
		}
	}
	switch {
	case len(forbidden) > 0:
		found := "forbidden: " + strings.Join(forbidden[:min(len(forbidden), 8)], ", ")
		if len(forbidden) > 8 {
			found += " and more"
		}
		return finding(Fail, found, "Calls that need these commands fail, and a script cannot undo what it wrote before. Allow +@read +@write.")
	case !listed:
		return finding(OK, "scripts and keys are allowed", "This server cannot check the commands inside scripts; they need +@read +@write.")
	}
	return finding(OK, "scripts, their commands and the keys are allowed", "Each call is atomic.")
}

func forbidsKey(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") && strings.Contains(err.Error(), " to access ")
}

func (p checkedServer) channels(ctx context.Context) Finding {
	const effect = "Waiters and consumers wake only on a timer, about once a second, a forced unlock is noticed only at the next renewal, and broadcast topics fail."
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	own := keyspace.Inbox(p.config.Prefix, "doctor-"+rand.Text())
	subscription := p.Subscribe(ctx, own)
	defer subscription.Close() //nolint:errcheck // nothing is lost with it
	_, err := subscription.Receive(ctx)
	if err == nil {
		err = p.Publish(ctx, own, "").Err()
	}
	if isReply(err) {
		return finding(Fail, "pub/sub is refused", effect+" Allow +@pubsub &"+p.config.Prefix+":*")
	}
	if err == nil {
		_, err = subscription.ReceiveMessage(ctx)
	}
	if err != nil {
		return finding(Fail, "a published message did not arrive", effect)
	}
	for _, key := range p.redissonKeys() {
		if !strings.Contains(key, "{") {
			key = "{" + key + "}"
		}
		if err = subscription.Subscribe(ctx, "redisson_lock__channel:"+key); err == nil {
			_, err = subscription.Receive(ctx)
		}
		if isReply(err) {
			return finding(Fail, "Redisson's channels are forbidden", "Waiters for a Redisson lock are not woken by its release. Allow &redisson_lock__channel:*")
		} else if err != nil {
			return unknown("SUBSCRIBE", err, effect)
		}
	}
	return finding(OK, "a published message arrived", "Waiters and consumers wake at once.")
}
