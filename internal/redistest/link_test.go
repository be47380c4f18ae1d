package redistest

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestCutReachesTheClientWhileAChildSharesTheSocket(t *testing.T) {
	p := NewProxy(t)
	server, err := p.dialServer(t.Context(), Start(t).Endpoint().Addrs[0])
	check(t, err)
	near, far, err := p.socketPair()
	check(t, err)
	defer func() { _ = near.Close() }()
	shared, err := far.(*net.TCPConn).File() // as a child has it between fork and exec
	check(t, err)
	defer func() { _ = shared.Close() }()

	p.serve(far, server)
	p.Cut()
	check(t, near.SetReadDeadline(time.Now().Add(10*time.Second)))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want EOF", err)
	}
}
