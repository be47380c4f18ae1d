package redistest

import (
	"bufio"
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

//go:embed lua54.lua
var lua54Host string

// lua54 stands in front of a server, and runs the scripts itself. Their commands go to the server.
type lua54 struct {
	mu          sync.Mutex // held while a script runs
	scripts     map[string]string
	toLua       io.Writer
	fromLua     *bufio.Reader
	toServer    io.Writer
	fromServer  *bufio.Reader
	backendAddr string
}

// StartLua54 is [Start] for a server whose scripts run on Lua 5.4, as Dragonfly's do. It cannot be
// restarted. Without that Lua in PATH the test is skipped, or fails if $CI is set.
func StartLua54(tb testing.TB) *Server {
	tb.Helper()
	host := exec.Command(findLua54(tb), "-e", "\n"+lua54Host) // or its first comment reads as an option
	s := Start(tb)
	toLua, err := host.StdinPipe()
	check(tb, err)
	fromLua, err := host.StdoutPipe()
	check(tb, err)
	host.Stderr = os.Stderr
	check(tb, host.Start())
	tb.Cleanup(func() { _, _ = toLua.Close(), host.Wait() })
	backend, err := net.Dial("tcp", s.Addr())
	check(tb, err)
	listener, err := net.Listen("tcp", loopback(0))
	check(tb, err)
	tb.Cleanup(func() { _, _ = listener.Close(), backend.Close() })

	l := &lua54{
		scripts: map[string]string{}, backendAddr: s.Addr(),
		toLua: toLua, fromLua: bufio.NewReader(fromLua), toServer: backend, fromServer: bufio.NewReader(backend),
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.serve(client)
		}
	}()
	s.front = listener.Addr().String()
	return s
}

func findLua54(tb testing.TB) string {
	tb.Helper()
	for _, name := range []string{"lua5.4", "lua54", "lua"} {
		if version, _ := exec.Command(name, "-v").Output(); strings.HasPrefix(string(version), "Lua 5.4") {
			return name
		}
	}
	const missing = "needs lua5.4 in PATH; `make test` installs it"
	if os.Getenv("CI") != "" {
		tb.Fatal(missing)
	}
	tb.Skip(missing)
	return ""
}

func (l *lua54) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", l.backendAddr)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for requests := bufio.NewReader(client); err == nil; {
		var request frame
		if request, err = readFrame(requests); err == nil {
			err = l.forward(server, request.strings)
		}
	}
}

// forward sends a command to the server. In place of a script it sends one that only returns its result.
func (l *lua54) forward(server io.Writer, c Command) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !Scripts(c) {
		return writeCommand(server, c...)
	}
	if strings.HasPrefix(c.Name(), "evalsha") {
		if c[1] = l.scripts[c[1]]; c[1] == "" {
			return writeCommand(server, "evalsha", strings.Repeat("0", 2*sha1.Size), "0")
		}
	} else {
		sum := sha1.Sum([]byte(c[1]))
		l.scripts[hex.EncodeToString(sum[:])] = c[1]
	}
	for err := writeCommand(l.toLua, c...); ; {
		var call, reply frame
		if err == nil {
			call, err = readFrame(l.fromLua)
		}
		if err != nil {
			return err
		}
		if call.strings[0] == "RETURN" {
			return writeCommand(server, "eval", call.strings[1], "0")
		}
		if _, err = l.toServer.Write(call.raw); err == nil {
			reply, err = readFrame(l.fromServer)
		}
		if err == nil {
			_, err = l.toLua.Write(reply.raw)
		}
	}
}

func writeCommand(w io.Writer, args ...string) error {
	raw := fmt.Appendf(nil, "*%d\r\n", len(args))
	for _, arg := range args {
		raw = fmt.Appendf(raw, "$%d\r\n%s\r\n", len(arg), arg)
	}
	_, err := w.Write(raw)
	return err
}
