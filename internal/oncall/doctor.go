package oncall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A Status says how a finding bears on rgen's guarantees.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warn    Status = "warn" // a guarantee holds only until something fails
	Fail    Status = "fail" // rgen does not work, or breaks a guarantee in normal running
	Unknown Status = "unknown"
)

// A Finding is the result of one check, on all servers that gave the same.
type Finding struct {
	Check   string   `json:"check"`
	Status  Status   `json:"status"`
	Found   string   `json:"found"`
	Meaning string   `json:"meaning"`
	Servers []string `json:"servers"`
}

// A Diagnosis is what Doctor found.
type Diagnosis struct {
	Place
	Servers  []string  `json:"servers"`
	Findings []Finding `json:"findings"`
}

// A patient is one primary, or one server of the quorum.
type patient struct {
	*redis.Client
	name   string
	voter  bool
	config *Config
}

var checks = []struct {
	name string
	run  func(patient, context.Context) Finding
}{
	{"version", patient.version},
	{"scripting", patient.scripting},
	{"channels", patient.channels},
	{"eviction", patient.eviction},
	{"persistence", patient.persistence},
	{"replicas", patient.replicas},
}

// Doctor checks each primary and each server of the quorum. It stores nothing.
func (s *Session) Doctor(ctx context.Context) (*Diagnosis, error) {
	var patients []patient
	addresses := append([]Address{s.config.Redis}, s.config.Quorum...)
	for i, rdb := range append([]redis.UniversalClient{s.rdb}, s.quorum...) {
		primaries, err := nodes(ctx, rdb, false)
		if err != nil {
			return nil, explain(addresses[i], err)
		}
		for _, node := range primaries {
			p := patient{node, addresses[i].String(), i > 0, &s.config}
			if addresses[i].topology == cluster {
				p.name = node.Options().Addr
			}
			if p.voter {
				p.name += " (quorum)"
			}
			patients = append(patients, p)
		}
	}
	results := make([][]Finding, len(patients))
	var wg sync.WaitGroup
	for i, p := range patients {
		wg.Go(func() { results[i] = p.examine(ctx) })
	}
	wg.Wait()

	d := &Diagnosis{Place: s.place()}
	for i, p := range patients {
		d.Servers = append(d.Servers, p.name)
		for _, f := range results[i] {
			d.add(f, p.name)
		}
	}
	return d, ctx.Err()
}

// add joins a finding to an equal one, or puts it after the others of its check.
func (d *Diagnosis) add(f Finding, server string) {
	at := len(d.Findings)
	for i, old := range d.Findings {
		if old.Check != f.Check {
			continue
		}
		if at = i + 1; old.Found == f.Found && old.Meaning == f.Meaning {
			d.Findings[i].Servers = append(old.Servers, server)
			return
		}
	}
	f.Servers = []string{server}
	d.Findings = slices.Insert(d.Findings, at, f)
}

func (p patient) examine(ctx context.Context) []Finding {
	if err := greet(ctx, p.Client, Address{shown: "it"}); err != nil {
		meaning := "Objects on this server cannot be used until it is back or replaced."
		if p.voter {
			meaning = "Quorum locks work only while a majority of their servers answers."
		}
		return []Finding{{Check: "connection", Status: Fail, Found: err.Error(), Meaning: meaning}}
	}
	findings := make([]Finding, len(checks))
	for i, check := range checks {
		findings[i] = check.run(p, ctx)
		findings[i].Check = check.name
	}
	return findings
}

func finding(status Status, found, meaning string) Finding {
	return Finding{Status: status, Found: found, Meaning: meaning}
}

// unknown is the finding of a check whose command failed.
func unknown(command string, err error, advice string) Finding {
	if isReply(err) {
		return finding(Unknown, command+" is not allowed", advice)
	}
	return finding(Unknown, command+" failed: "+err.Error(), advice)
}

func (p patient) version(ctx context.Context) Finding {
	about, _ := hello(ctx, p.Client) // INFO is tried next
	product, _ := about["server"].(string)
	version, _ := about["version"].(string)
	if version == "" {
		info := p.InfoMap(ctx, "server")
		if version = info.Item("Server", "redis_version"); info.Err() != nil {
			return unknown("INFO", info.Err(), "rgen needs Redis 6.2 or later, or Valkey.")
		}
	}
	return judgeVersion(cmp.Or(product, "redis"), version)
}

func judgeVersion(product, version string) Finding {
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
func (p patient) settings(ctx context.Context, names ...string) (map[string]string, error) {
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

func (p patient) eviction(ctx context.Context) Finding {
	set, err := p.settings(ctx, "maxmemory-policy", "maxmemory")
	if err != nil {
		return unknown("CONFIG", err, "Make sure that maxmemory-policy is noeviction. Any other lets a full server drop held locks.")
	}
	policy := set["maxmemory-policy"]
	risk := "held locks, so that two holders overlap, and the records that keep a resent write from counting twice"
	if !strings.HasPrefix(policy, "volatile") {
		risk = "any key: held locks, so that two holders overlap, and whole queues and maps"
	}
	switch {
	case policy == "noeviction":
		return finding(OK, policy, "A full server refuses writes, and drops no lock or message.")
	case set["maxmemory"] == "0":
		return finding(Warn, policy+", without a memory limit", "Once maxmemory is set, a full server can drop "+risk+". Use noeviction.")
	}
	return finding(Fail, policy, "A full server can drop "+risk+". Use noeviction.")
}

func (p patient) persistence(ctx context.Context) Finding {
	set, err := p.settings(ctx, "appendonly", "appendfsync", "save")
	if err != nil {
		return unknown("CONFIG", err, "Make sure that appendonly is yes. Without it a restart loses messages and forgets held locks.")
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

func (p patient) replicas(ctx context.Context) Finding {
	info := p.InfoMap(ctx, "replication")
	if info.Err() != nil {
		return unknown("INFO", info.Err(), "If there are replicas, a failover can lose the latest locks and messages unless the application sets runtime.WaitReplicas.")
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
		return finding(Warn, "none", "Nothing can take over if this server fails, and with runtime.WaitReplicas every grant and queue write fails.")
	default:
		return finding(OK, found, "Replication is asynchronous: a failover can lose the latest locks and messages unless the application sets runtime.WaitReplicas.")
	}
}
