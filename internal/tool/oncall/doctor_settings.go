package oncall

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

func (p checkedServer) version(ctx context.Context) Finding {
	about, _ := hello(ctx, p.UniversalClient) // INFO is tried next
	product, _ := about["server"].(string)
	version, _ := about["version"].(string)
	if own, ok := about["dragonfly_version"].(string); ok {
		return finding(Unknown, "Dragonfly "+strings.TrimPrefix(own, "df-"), "rgen allows for the differences that Dragonfly documents, but is tested only on Redis and Valkey.")
	}
	if version == "" {
		info := p.info(ctx, "server")
		if version = info.Item("Server", "redis_version"); info.Err() != nil {
			return unknown("INFO", info.Err(), "rgen needs Redis 6.2 or later, or Valkey.")
		}
	}
	return versionFinding(cmp.Or(product, "redis"), version)
}

func versionFinding(product, version string) Finding {
	found := strings.ToUpper(product[:1]) + product[1:] + " " + version
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return finding(Unknown, found, "rgen needs Redis 6.2 or later, or Valkey.")
	}
	if major < 6 || major == 6 && minor < 2 {
		return finding(Fail, found, "rgen needs Redis 6.2 or later, or Valkey. Calls fail on commands that this server lacks.")
	}
	return finding(OK, found, "It has every command that rgen uses.")
}

// settings reads one setting at a time, as Redis 6.2 needs.
func (p checkedServer) settings(ctx context.Context, names ...string) (map[string]string, error) {
	all := map[string]string{}
	for _, name := range names {
		values, err := p.ConfigGet(ctx, name).Result()
		if err != nil {
			return nil, err
		}
		value, ok := values[name]
		if !ok {
			return nil, fmt.Errorf("the server hides %s", name)
		}
		all[name] = value
	}
	return all, nil
}

func (p checkedServer) eviction(ctx context.Context) Finding {
	set, err := p.settings(ctx, "maxmemory-policy", "maxmemory")
	policy, limit := set["maxmemory-policy"], set["maxmemory"]
	if err != nil { // as on most managed servers
		info := p.info(ctx, "memory")
		if policy, limit = info.Item("Memory", "maxmemory_policy"), info.Item("Memory", "maxmemory"); policy == "" {
			return unknown("CONFIG", err, "Make sure that maxmemory-policy is noeviction. Any other lets a full server drop held locks.")
		}
	}
	risk := "held locks, so that two holders overlap, and the records that keep a resent write from counting twice"
	when := " while memory is over 80% full"
	if !strings.HasPrefix(policy, "volatile") {
		risk, when = "any key: held locks, so that two holders overlap, and whole queues and maps", ""
	}
	risk += ". So new locks, offers and ids fail" + when
	switch {
	case policy == "noeviction":
		return finding(OK, policy, "A full server refuses writes, and drops no lock or message.")
	case limit == "0":
		return finding(Warn, policy+", without a memory limit", "Once maxmemory is set, a full server can drop "+risk+". Use noeviction.")
	}
	return finding(Fail, policy, "A full server can drop "+risk+". Use noeviction.")
}

func (p checkedServer) persistence(ctx context.Context) Finding {
	set, err := p.settings(ctx, "appendonly", "appendfsync", "save")
	if err != nil {
		const advice = "Make sure that appendonly is yes. Without it a restart loses messages and forgets held locks."
		switch p.info(ctx, "persistence").Item("Persistence", "aof_enabled") {
		case "1":
			return finding(OK, "append-only file", "How much a power cut can undo depends on appendfsync, which this server hides.")
		case "0":
			return finding(Warn, "no append-only file", "Unless the host keeps a log of its own, a restart loses messages and forgets held locks.")
		}
		return unknown("CONFIG", err, advice)
	}
	effect := " Messages from that time are lost, acknowledged ones come back, and a held lock can be granted again."
	if p.voter {
		effect = " A server that forgets its vote can help a second holder to a majority, so keep it down for one lease after a crash."
	}
	switch aof, fsync := set["appendonly"] == "yes", set["appendfsync"]; {
	case aof && fsync == "always":
		return finding(OK, "append-only file, synced always", "Every confirmed write survives a restart or a power cut.")
	case aof && fsync == "everysec":
		return finding(OK, "append-only file, synced every second", "A power cut can undo the last second or two."+effect)
	case aof:
		return finding(Warn, "append-only file, never synced", "A power cut can undo what the system had not yet written, often 30 s."+effect)
	case set["save"] != "":
		return finding(Warn, "snapshots only", "A crash undoes everything since the last snapshot."+effect)
	}
	return finding(Warn, "none", "A restart empties the server: messages and data are lost, and a held lock can be granted again. Set appendonly yes.")
}

func (p checkedServer) replicas(ctx context.Context) Finding {
	info := p.info(ctx, "replication")
	const blind = "Clients cannot see replicas or an eviction policy, so a failover or a full server can lose locks and messages. Allow +info."
	if isReply(info.Err()) {
		return finding(Warn, "INFO is not allowed", blind)
	} else if info.Err() != nil {
		return unknown("INFO", info.Err(), blind)
	}
	online := 0
	for name, value := range info.Val()["Replication"] {
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			online++
		}
	}
	switch found := strconv.Itoa(online) + " online"; {
	case info.Item("Replication", "role") == "slave":
		return finding(Fail, "this server is a replica", "Writes fail here, or reach no other server. Connect to the primary.")
	case p.voter && online == 0:
		return finding(OK, "none", "The servers of a quorum need none.")
	case p.voter:
		return finding(Warn, found, "A promoted replica may lack this server's vote, and give it to a second holder. Do not fail over the servers of a quorum.")
	case online == 0:
		return finding(Warn, "none", "Nothing can take over if this server fails.")
	case isReply(p.Do(ctx, "wait", 0, 1).Err()):
		return finding(Warn, found+", but WAIT is refused", "Writes cannot wait for the replicas, so a failover can lose the latest locks and messages. Allow +wait.")
	default:
		return finding(OK, found, "A write succeeds once every replica has it.")
	}
}

func (p checkedServer) expiry(ctx context.Context) Finding {
	const advice = "When a collection of a million entries expires, Redis stalls for about a second, and short leases can be lost. Set lazyfree-lazy-expire yes."
	set, err := p.settings(ctx, "lazyfree-lazy-expire")
	switch {
	case err != nil:
		return unknown("CONFIG", err, advice)
	case set["lazyfree-lazy-expire"] != "yes":
		return finding(Warn, "lazyfree-lazy-expire is off", advice)
	}
	return finding(OK, "lazyfree-lazy-expire is on", "Large collections are freed in the background when they expire.")
}

func (p checkedServer) info(ctx context.Context, section string) *redis.InfoCmd {
	cmd := redis.NewInfoCmd(ctx, "info", section)
	_ = p.Process(ctx, cmd) // its error is the command's
	return cmd
}
