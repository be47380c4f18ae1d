package redistest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const roleVariable = "RGEN_TEST_ROLE"

// A Role is a program that a copy of the test binary runs instead of the tests.
type Role struct{ name string }

var roles = map[string]func(*Parent) error{}

// NewRole registers a role. Call it to initialise a package-level variable.
func NewRole(name string, run func(*Parent) error) Role {
	if roles[name] != nil {
		panic("redistest: two roles are named " + name)
	}
	roles[name] = run
	return Role{name}
}

// An assignment is what a child finds in its environment.
type assignment struct {
	Role     string
	Endpoint Endpoint
	Args     []string
}

// RunRole must come first in the TestMain of a package that calls [Spawn]. In
// a child it runs the role and exits; otherwise it returns at once.
func RunRole() {
	encoded := os.Getenv(roleVariable)
	if encoded == "" {
		return
	}
	var a assignment
	err := json.Unmarshal([]byte(encoded), &a)
	if err == nil {
		parent := &Parent{Args: a.Args, endpoint: a.Endpoint, lines: newMailbox()}
		go func() {
			parent.lines.fill(os.Stdin)
			os.Exit(3) // the parent is gone
		}()
		err = roles[a.Role](parent)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Parent is a child's view of the test that spawned it.
type Parent struct {
	Args     []string
	endpoint Endpoint
	lines    *mailbox
}

// Client returns a new client of the target that was given to [Spawn].
func (p *Parent) Client(tweaks ...func(*redis.UniversalOptions)) redis.UniversalClient {
	rdb, err := p.endpoint.client(tweaks)
	if err != nil {
		panic(err)
	}
	return rdb
}

// Say sends the test one line.
func (p *Parent) Say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// Next waits for a line from [Child.Send]. A role that has nothing left to do
// but be killed can wait here.
func (p *Parent) Next() string {
	line, ok := p.lines.take(nil)
	if !ok {
		select {} // the process is exiting
	}
	return line
}

// A Child is a process that runs a [Role].
type Child struct {
	tb      testing.TB
	role    string
	process *process
	stdin   io.Writer
	lines   *mailbox
	logFile string
}

// Spawn starts a copy of the test binary in the given role. It is killed when
// the test ends, and a data race or panic in it fails the test.
func Spawn(tb testing.TB, role Role, target Target, args ...string) *Child {
	tb.Helper()
	self, err := os.Executable()
	check(tb, err)
	encoded, err := json.Marshal(assignment{role.name, target.Endpoint(), args})
	check(tb, err)
	c := &Child{tb: tb, role: role.name, lines: newMailbox(), logFile: filepath.Join(tb.TempDir(), "stderr")}
	log, err := os.Create(c.logFile)
	check(tb, err)
	said, stdout, err := os.Pipe()
	check(tb, err)

	cmd := exec.Command(self, "-test.run=^$") // without RunRole, the child must not run the tests
	cmd.Env = append(os.Environ(), roleVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	cmd.Stdout, cmd.Stderr = stdout, log
	c.stdin, err = cmd.StdinPipe()
	check(tb, err)
	c.process, err = startProcess(cmd)
	_, _ = stdout.Close(), log.Close()
	check(tb, err)

	var reader sync.WaitGroup
	reader.Go(func() { c.lines.fill(said) })
	tb.Cleanup(func() {
		c.Kill()
		reader.Wait()
		_ = said.Close()
		if log := c.stderr(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "\ngoroutine ") {
			tb.Errorf("child %s:\n%s", c.role, log)
		} else if tb.Failed() && log != "" {
			tb.Logf("child %s:\n%s", c.role, log)
		}
	})
	return c
}

func (c *Child) stderr() string {
	log, _ := os.ReadFile(c.logFile)
	return string(log)
}

// Send gives the child a line for [Parent.Next].
func (c *Child) Send(line string) {
	c.tb.Helper()
	if _, err := io.WriteString(c.stdin, line+"\n"); err != nil {
		c.tb.Fatalf("child %s has ended (%v): %v", c.role, c.Wait(), err)
	}
}

// Expect waits for the child's next line, fails the test unless it starts with
// prefix, and returns the rest of it without surrounding space.
func (c *Child) Expect(prefix string) string {
	c.tb.Helper()
	line, ok := c.lines.take(time.After(patience))
	if !ok {
		c.tb.Fatalf("child %s ended or fell silent before it said %q", c.role, prefix)
	}
	rest, ok := strings.CutPrefix(line, prefix)
	if !ok {
		c.tb.Fatalf("child %s said %q, want %q (does TestMain call RunRole?)", c.role, line, prefix)
	}
	return strings.TrimSpace(rest)
}

// Rest waits for the child to end, and returns the lines that Expect has not taken.
func (c *Child) Rest() []string {
	c.tb.Helper()
	_ = c.Wait()
	var lines []string
	for line, ok := c.lines.take(nil); ok; line, ok = c.lines.take(nil) {
		lines = append(lines, line)
	}
	return lines
}

// Wait waits for the child to end, and returns nil if its role did.
func (c *Child) Wait() error {
	c.tb.Helper()
	select {
	case <-c.process.exited:
	case <-time.After(patience):
		c.tb.Fatalf("child %s is still running", c.role)
	}
	if c.process.err != nil {
		return fmt.Errorf("child %s: %w: %s", c.role, c.process.err, c.stderr())
	}
	return nil
}

// Kill ends the child with SIGKILL and waits until it is gone.
func (c *Child) Kill() { c.process.kill() }

// Pause freezes the child with SIGSTOP.
func (c *Child) Pause() {
	c.tb.Helper()
	c.process.pause(c.tb)
}

// Resume undoes [Child.Pause].
func (c *Child) Resume() {
	c.tb.Helper()
	c.process.resume(c.tb)
}

// A mailbox queues lines without limit for one reader, so that a process never
// waits for the other to listen.
type mailbox struct {
	mu      sync.Mutex
	lines   []string
	ended   bool
	changed chan struct{}
}

func newMailbox() *mailbox { return &mailbox{changed: make(chan struct{}, 1)} }

func (m *mailbox) fill(r io.Reader) {
	for in, ended := bufio.NewReader(r), false; !ended; {
		line, err := in.ReadString('\n')
		ended = err != nil // a line without its end was cut short by a kill
		m.mu.Lock()
		if m.ended = ended; !ended {
			m.lines = append(m.lines, strings.TrimSuffix(line, "\n"))
		}
		m.mu.Unlock()
		select {
		case m.changed <- struct{}{}:
		default:
		}
	}
}

func (m *mailbox) take(timeout <-chan time.Time) (line string, ok bool) {
	for {
		m.mu.Lock()
		if ok = len(m.lines) > 0; ok {
			line, m.lines = m.lines[0], m.lines[1:]
		}
		ended := m.ended
		m.mu.Unlock()
		if ok || ended {
			return line, ok
		}
		select {
		case <-m.changed:
		case <-timeout:
			return "", false
		}
	}
}
