package redistest

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come from below the range that systems give to outgoing connections,
// so that nothing takes a killed server's port before it restarts.
const (
	firstPort = 12000
	portCount = 9000
	busOffset = 10000 // Cluster's second port, fixed before Redis 7
)

// reservePort returns a free port, whose Cluster bus port is free too. Other
// tests, in any process, leave both alone until this one ends, because it
// listens on the odd port next to them.
func reservePort(tb testing.TB) int {
	tb.Helper()
	for range 1000 {
		port := firstPort + 2*rand.IntN(portCount/2)
		claim, err := net.Listen("tcp", loopback(port+1))
		if err != nil {
			continue
		}
		if isFree(port) && isFree(port+busOffset) {
			tb.Cleanup(func() { _ = claim.Close() })
			return port
		}
		_ = claim.Close()
	}
	check(tb, errors.New("no free port on loopback"))
	return 0
}

func isFree(port int) bool {
	l, err := net.Listen("tcp", loopback(port))
	return err == nil && l.Close() == nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
