package queuestore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

const (
	// recordHead is the length of a record before any labels and its envelope: sequence and due time.
	recordHead = 24

	// A record that did not come with its claim is read in pieces, which grow until one takes about
	// pieceTime. So no read times out, however slow the link.
	firstPiece  = 128 << 10
	pieceGrowth = 8
	pieceTime   = time.Second

	// maxReaders is how many records a client reads at once.
	maxReaders = 4
)

var readOp = script.Load(lua, "queue_read", script.ReadOnly)

// Record is a message as it is stored. See lua/lib/record.lua.
type Record string

// Due returns when the message fell due, in milliseconds.
func (r Record) Due() int64 {
	if len(r) < recordHead {
		return 0
	}
	due, _ := strconv.ParseInt(string(r[recordHead/2:recordHead]), 16, 64)
	return due
}

// Envelope returns the message's headers and payload.
func (r Record) Envelope() string {
	_, sealed := r.cut()
	return sealed
}

// Tenant returns the message's tenant as its labels spell it.
func (r Record) Tenant() string {
	labels, _ := r.cut()
	tenant, _, _ := strings.Cut(labels[min(len("#0"), len(labels)):], ",")
	return tenant
}

func (r Record) cut() (labels, sealed string) {
	rest := string(r[min(recordHead, len(r)):])
	if strings.HasPrefix(rest, labelsMark) {
		end := strings.IndexByte(rest, ';') + 1
		return rest[:end], rest[end:]
	}
	return "", rest
}

// The headers in which a message's own limits travel.
const (
	limitHeaders      = "rgen-"
	maxAttemptsHeader = limitHeaders + "max-attempts"
	timeoutHeader     = limitHeaders + "timeout"
	failuresHeader    = limitHeaders + "failures"
)

// Limits are the settings that one message can have for itself. Zero stands for the queue's.
type Limits struct {
	MaxAttempts int
	Timeout     time.Duration
	TellsDeath  bool // in Failures
}

// Limits returns the message's own limits. It costs nearly nothing for a message without any.
func (r Record) Limits() Limits {
	sealed := r.Envelope()
	if len(sealed) < 2 || sealed[1] == 0 || !strings.Contains(sealed, limitHeaders) {
		return Limits{}
	}
	headers, _, _, _ := envelope.Open(sealed)
	timeout, _ := time.ParseDuration(headers[timeoutHeader])
	_, tells := headers[failuresHeader]
	return Limits{max(int(script.Int(headers[maxAttemptsHeader])), Unlimited), max(timeout, 0), tells}
}

// Or returns the limits that hold for the message in a queue.
func (l Limits) Or(q *Queue) Limits {
	return Limits{cmp.Or(l.MaxAttempts, q.MaxAttempts), cmp.Or(l.Timeout, q.Timeout), l.TellsDeath || q.TellsDeaths}
}

// AddTo returns headers that also have the limits. It leaves the given ones as they are.
func (l Limits) AddTo(headers map[string]string) map[string]string {
	if l == (Limits{}) {
		return headers
	}
	all := map[string]string{}
	maps.Copy(all, headers)
	if l.MaxAttempts != 0 {
		all[maxAttemptsHeader] = strconv.Itoa(l.MaxAttempts)
	}
	if l.Timeout != 0 {
		all[timeoutHeader] = l.Timeout.String()
	}
	if l.TellsDeath {
		all[failuresHeader] = ""
	}
	return all
}

// TakeFrom reverses AddTo, in place. So a handler that passes its headers on does not pass on its limits.
func (l Limits) TakeFrom(headers map[string]string) map[string]string {
	if l == (Limits{}) {
		return headers
	}
	delete(headers, maxAttemptsHeader)
	delete(headers, failuresHeader)
	if delete(headers, timeoutHeader); len(headers) == 0 {
		return nil
	}
	return headers
}

// readers holds a token for each record that a client is reading.
type readers struct{ busy chan struct{} }

// ReadRecord reads a leased message, which nobody changes meanwhile.
func (q *Queue) ReadRecord(ctx context.Context, id string) (Record, error) {
	r := core.Attach(q.Object.Client, func() *readers { return &readers{make(chan struct{}, maxReaders)} })
	select {
	case r.busy <- struct{}{}:
		defer func() { <-r.busy }()
	case <-ctx.Done():
		return "", script.Cancelled(ctx)
	}

	var record strings.Builder
	for length := firstPiece; ; {
		began := time.Now()
		call := script.Run(step(readOp, q.keys[:1], id, record.Len(), length)).Expect(length)
		size, err := q.Object.Send(ctx, call)
		if err != nil {
			return "", err
		}
		pieces := attached(call)
		if len(pieces) != 1 {
			return "", errors.New("the reply lacks the record")
		}
		record.WriteString(pieces[0])
		if int64(record.Len()) >= script.Int(size) {
			return Record(record.String()), nil
		}
		growth := min(float64(pieceTime)/float64(time.Since(began)+1), pieceGrowth)
		length = max(int(float64(length)*growth), firstPiece/pieceGrowth)
	}
}
