package redistest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
)

// An Option configures a server, or each data server of a topology.
type Option func(*settings)

type settings struct {
	lines    []string
	tls      bool
	sentinel bool
	replicas int
	shards   int
}

func settingsOf(opts []Option) (set settings) {
	for _, opt := range opts {
		opt(&set)
	}
	return set
}

// WithReplicas sets how many replicas each primary of a topology has.
func WithReplicas(n int) Option { return func(s *settings) { s.replicas = n } }

// Unreplicated gives a Cluster so many primaries, and no replicas.
func Unreplicated(primaries int) Option { return func(s *settings) { s.shards = primaries } }

// Config adds lines to redis.conf, such as "maxmemory 2mb".
func Config(lines ...string) Option {
	return func(s *settings) { s.lines = append(s.lines, lines...) }
}

// AOF makes every confirmed write survive [Server.Kill] and [Server.Restart].
func AOF() Option { return Config("appendonly yes", "appendfsync always") }

// User adds an ACL user with rules such as "~shop:* &shop:* +@all". The default
// user stays, for the harness and for the test's own checks.
func User(name, password, rules string) Option {
	return Config(fmt.Sprintf("user %s on >%s resetchannels %s", name, password, rules))
}

// TLS makes a standalone server speak TLS only, with a certificate of its own.
func TLS() Option { return func(s *settings) { s.tls = true } }

// A Server is one real Redis process.
type Server struct {
	tb       testing.TB
	port     int
	dir      string
	args     []string
	certFile string
	front    string // the address of what stands before it, if anything
	admin    *redis.Client
	process  atomic.Pointer[process]
}

// Start starts an empty server that saves nothing, and waits until it answers.
// The program is $RGEN_TEST_SERVER, else redis-server or valkey-server from
// PATH. Without one the test is skipped, or fails if $CI is set.
func Start(tb testing.TB, opts ...Option) *Server {
	tb.Helper()
	set := settingsOf(opts)
	program := findProgram(tb)
	var err error
	for range 5 { // a program that knows nothing of reservePort can win the port
		s := configure(tb, program, set)
		if err = s.launch(); err == nil {
			tb.Cleanup(s.stop)
			return s
		}
		_ = s.admin.Close()
		if !strings.Contains(err.Error(), "already in use") {
			break
		}
	}
	check(tb, err)
	return nil
}

func findProgram(tb testing.TB) string {
	tb.Helper()
	if chosen := os.Getenv("RGEN_TEST_SERVER"); chosen != "" {
		path, err := exec.LookPath(chosen)
		check(tb, err)
		return path
	}
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "needs redis-server or valkey-server in PATH, or $RGEN_TEST_SERVER; `make test` installs one"
	if os.Getenv("CI") != "" {
		tb.Fatal(missing)
	}
	tb.Skip(missing)
	return ""
}

func configure(tb testing.TB, program string, set settings) *Server {
	tb.Helper()
	s := &Server{tb: tb, port: reservePort(tb), dir: tb.TempDir()}
	s.args = []string{program, filepath.Join(s.dir, "redis.conf")}
	lines := []string{"bind 127.0.0.1", fmt.Sprint("port ", s.port)}
	if set.sentinel {
		s.args = append(s.args, "--sentinel")
	} else {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}
	if set.tls {
		var keyFile string
		s.certFile, keyFile = writeCertificate(tb)
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.port), "tls-auth-clients no",
			fmt.Sprintf("tls-cert-file %q", s.certFile), fmt.Sprintf("tls-key-file %q", keyFile))
	}
	conf := strings.Join(append(lines, set.lines...), "\n") + "\n"
	check(tb, os.WriteFile(s.args[1], []byte(conf), 0o600))

	options := s.options(tb)
	options.DialerRetries = 1
	s.admin = redis.NewClient(options)
	return s
}

var readyLine = regexp.MustCompile(`(?i)ready to accept connections|Sentinel ID is`)

// launch learns from the log that the server is up. Connecting would not show
// that the port is this process's, and needs whatever password was configured.
func (s *Server) launch() error {
	s.tb.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	cmd := exec.Command(s.args[0], s.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	p, err := startProcess(cmd)
	_ = log.Close()
	if err != nil {
		return err
	}
	s.process.Store(p)
	ready := false
	defer func() {
		if !ready {
			p.kill()
		}
	}()
	Eventually(s.tb, func(context.Context) error {
		if ready = readyLine.MatchString(s.Log()); !ready && p.running() {
			return errors.New("server is not ready:\n" + s.Log())
		}
		return nil
	})
	if !ready {
		return fmt.Errorf("%s did not start:\n%s", s.args[0], s.Log())
	}
	return nil
}

func (s *Server) stop() {
	_ = s.admin.Close()
	if p := s.process.Load(); !p.running() && p.cmd.ProcessState.Exited() && p.err != nil {
		s.tb.Logf("server %s ended by itself:\n%s", s.Addr(), s.Log())
	}
	s.Kill()
}

// Addr returns the server's host and port, which a restart keeps.
func (s *Server) Addr() string { return cmp.Or(s.front, loopback(s.port)) }

// CertFile returns the path of the PEM certificate of a server with [TLS].
func (s *Server) CertFile() string { return s.certFile }

// Log returns what the server has logged since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(bytes.TrimSpace(log))
}

// Client returns a new client with go-redis's defaults, as changed by tweaks.
// It is closed when the test ends.
func (s *Server) Client(tb testing.TB, tweaks ...func(*redis.Options)) *redis.Client {
	tb.Helper()
	options := s.options(tb)
	for _, tweak := range tweaks {
		tweak(options)
	}
	rdb := redis.NewClient(options)
	tb.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func (s *Server) options(tb testing.TB) *redis.Options {
	tb.Helper()
	config, err := trust(s.certFile)
	check(tb, err)
	return &redis.Options{Addr: s.Addr(), TLSConfig: config}
}

// trust returns a client configuration for certFile, or nil if there is none.
func trust(certFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	cert, err := os.ReadFile(certFile)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}, err
}

// Kill ends the server with SIGKILL and waits until it is gone.
func (s *Server) Kill() { s.process.Load().kill() }

// Restart kills the server if it is running, and starts it again on the same
// port and files. Without [AOF] it comes back empty.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Kill()
	check(s.tb, s.launch())
}

// Pause freezes the server with SIGSTOP. Connections stay open and go unanswered.
func (s *Server) Pause() {
	s.tb.Helper()
	s.process.Load().pause(s.tb)
}

// Resume undoes [Server.Pause].
func (s *Server) Resume() {
	s.tb.Helper()
	s.process.Load().resume(s.tb)
}

// up reports whether the server is neither killed nor paused.
func (s *Server) up() bool {
	p := s.process.Load()
	return p.running() && !p.paused.Load()
}

// info returns one field of an INFO section.
func (s *Server) info(ctx context.Context, section, field string) string {
	return cmp.Or(fieldOf(s.admin.Info(ctx, section).Val(), field), "unknown")
}

func fieldOf(info, field string) string {
	for line := range strings.Lines(info) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
