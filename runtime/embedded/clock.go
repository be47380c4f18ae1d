package embedded

import (
	"bufio"
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// miniredis ages TTLs only in a sweep that sorts every key. So sweeps are
// spaced by the number of keys, and in a large database a key outlives its
// TTL by up to that spacing: 10 ms for each thousand keys.
const (
	minSweepGap    = 500 * time.Microsecond
	sweepGapPerKey = 10 * time.Microsecond
)

// A clock drives TIME and the TTLs of a miniredis. Its gate serialises it.
type clock struct {
	mini    *miniredis.Miniredis
	started time.Time
	ahead   time.Duration // the sum of all advances
	now     time.Time     // what TIME answers
	swept   time.Time     // the time to which TTLs have been aged
	gap     time.Duration // from one sweep to the next

	peer  *server.Peer // the clock's own client
	reply bytes.Buffer // what peer was told
}

func newClock(mini *miniredis.Miniredis) *clock {
	started := time.Now()
	now := started.Truncate(time.Microsecond)
	c := &clock{mini: mini, started: started, now: now, swept: now}
	c.peer = server.NewPeer(bufio.NewWriter(&c.reply))
	c.tick() // sweeps, which gives peer its context before the gate can take it for a client
	return c
}

// tick moves to the present, and by at least a microsecond. It follows the
// monotonic clock, so a step of the system's time does not reach it.
func (c *clock) tick() {
	present := c.started.Add(time.Since(c.started)).Add(c.ahead).Truncate(time.Microsecond)
	c.now = c.now.Add(max(present.Sub(c.now), time.Microsecond))
	c.mini.SetTime(c.now)
	if c.now.Sub(c.swept) >= c.gap {
		c.sweep()
	}
}

func (c *clock) advance(d time.Duration) {
	c.ahead += d
	c.gap = 0 // makes the tick sweep
	c.tick()
}

func (c *clock) sweep() {
	c.mini.FastForward(c.now.Sub(c.swept))
	c.swept = c.now
	c.gap = max(minSweepGap, time.Duration(c.countKeys())*sweepGapPerKey)
}

// countKeys asks DBSIZE, since miniredis's own Keys would sort them again.
func (c *clock) countKeys() int {
	c.reply.Reset()
	c.mini.Server().Dispatch(c.peer, []string{"DBSIZE"})
	c.peer.Flush()
	n, _ := strconv.Atoi(strings.Trim(c.reply.String(), ":\r\n"))
	return n
}

// compensate lengthens any TTL that a command sets by the time since the last
// sweep, which the next sweep will take from it although it did not yet exist.
func (c *clock) compensate(cmd string, args []string) {
	lag := c.now.Sub(c.swept)
	if lag < time.Millisecond || len(args) < 2 {
		return
	}
	switch cmd {
	case "PEXPIRE", "PEXPIREAT", "PSETEX":
		lengthen(&args[1], lag, time.Millisecond)
	case "EXPIRE", "EXPIREAT", "SETEX", "HEXPIRE":
		lengthen(&args[1], lag, time.Second)
	case "SET":
		lengthenOption(args[2:], lag)
	case "GETEX":
		lengthenOption(args[1:], lag)
	}
}

func lengthenOption(options []string, lag time.Duration) {
	for i := 1; i < len(options); i++ {
		switch strings.ToUpper(options[i-1]) {
		case "PX", "PXAT":
			lengthen(&options[i], lag, time.Millisecond)
		case "EX", "EXAT":
			lengthen(&options[i], lag, time.Second)
		}
	}
}

// lengthen leaves alone what Redis would refuse or take as "expire now".
func lengthen(arg *string, lag, unit time.Duration) {
	if n, err := strconv.ParseInt(*arg, 10, 64); err == nil && n > 0 && n < math.MaxInt64/2 {
		*arg = strconv.FormatInt(n+int64((lag+unit-1)/unit), 10)
	}
}
