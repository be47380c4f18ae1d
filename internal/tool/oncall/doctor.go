package oncall

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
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

// A checkedServer is one primary, or one server of the quorum.
type checkedServer struct {
	redis.UniversalClient
	name   string
	voter  bool
	whole  Server // the cluster of which it is a node, or else itself
	config *Config
}

var checks = []struct {
	name string
	run  func(checkedServer, context.Context) Finding
}{
	{"version", checkedServer.version},
	{"scripting", checkedServer.scripting},
	{"channels", checkedServer.channels},
	{"memory", checkedServer.memory},
	{"eviction", checkedServer.eviction},
	{"persistence", checkedServer.persistence},
	{"replicas", checkedServer.replicas},
	{"expiry", checkedServer.expiry},
}

// Doctor checks each primary and each server of the quorum. It writes no key.
func (s *Session) Doctor(ctx context.Context) (*Diagnosis, error) {
	var servers []checkedServer
	for i, whole := range s.servers() {
		primaries, err := whole.nodes(ctx, false)
		if err != nil {
			return nil, explain(whole.Address, err)
		}
		for _, node := range primaries {
			p := checkedServer{node.Client, node.Address.String(), i > 0, whole, &s.config}
			if p.voter {
				p.name += " (quorum)"
			}
			servers = append(servers, p)
		}
	}
	results := make([][]Finding, len(servers))
	var wg sync.WaitGroup
	for i, p := range servers {
		wg.Go(func() { results[i] = p.check(ctx) })
	}
	wg.Wait()

	d := &Diagnosis{Place: s.Place()}
	for i, p := range servers {
		d.Servers = append(d.Servers, p.name)
		for _, f := range results[i] {
			d.add(f, p.name)
		}
	}
	return d, ctx.Err()
}

// With returns the findings of one status.
func (d *Diagnosis) With(status Status) []Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f Finding) bool { return f.Status != status })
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

func (p checkedServer) check(ctx context.Context) []Finding {
	if err := (Server{p.UniversalClient, Address{shown: "it"}}).Ping(ctx); err != nil {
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

// probeKey returns the n-th of some keys under the prefix, in various slots, that are never written.
func (p checkedServer) probeKey(n int) string {
	return keyspace.Name{Object: "doctor-" + strconv.Itoa(n)}.Key(p.config.Prefix, keyspace.Lock)
}

// ownKey returns a probe key that this server serves. Some hosts refuse a script that names no key.
func (p checkedServer) ownKey(ctx context.Context) string {
	const tries = 1 << 16 // four times the number of slots
	if c, ok := p.whole.Client.(clusterClient); ok {
		for n := range tries {
			if node, err := c.MasterForKey(ctx, p.probeKey(n)); err != nil || redis.UniversalClient(node) == p.UniversalClient {
				return p.probeKey(n)
			}
		}
	}
	return p.probeKey(0)
}
