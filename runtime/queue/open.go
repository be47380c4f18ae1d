package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
	"github.com/rgen/rgen/runtime/codec"
)

const (
	// A record that did not come with its claim is read in pieces, which grow until one takes about
	// pieceTime. So no read times out, however slow the link.
	firstPiece  = 128 << 10
	pieceGrowth = 8
	pieceTime   = time.Second

	// maxReaders is how many records a client reads at once.
	maxReaders = 4
)

var readOp = script.Load(lua, "queue_read", script.ReadOnly)

// open fills in a delivery, and hands it to the application unless it fails. For a message that can
// never be decoded it returns undecodable, and for one that could not be read this time, unread.
func (d *Delivery[V]) open(ctx context.Context, c codec.Codec[V]) (undecodable, unread error) {
	l := &d.lease
	record := l.record
	if l.record = ""; record == "" {
		if record, unread = l.readRecord(ctx); unread != nil {
			return nil, fmt.Errorf("read message %s: %w", l.id, unread)
		}
	}
	var (
		due, sealed = splitRecord(record)
		payload     []byte
	)
	if d.Headers, l.head, payload, undecodable = envelope.Open(sealed); undecodable == nil {
		d.Value, undecodable = core.Decode(c, payload)
	}
	// If all this took longer than the lease, another consumer may have the message by now.
	if lost := l.watch.Lost(); lost != nil {
		return nil, lost
	}
	if undecodable != nil {
		return Permanent(undecodable), nil
	}
	l.engine.obj.Emit(core.Delivered, time.Duration(l.now-due)*time.Millisecond, nil)
	l.start()
	return nil, nil
}

// readers holds a token for each record that a client is reading.
type readers struct{ busy chan struct{} }

// readRecord reads the message from Redis. Nobody changes it while it is leased.
func (l *lease) readRecord(ctx context.Context) (string, error) {
	o := &l.engine.obj
	r := core.Attach(o.Client, func() *readers { return &readers{make(chan struct{}, maxReaders)} })
	select {
	case r.busy <- struct{}{}:
		defer func() { <-r.busy }()
	case <-ctx.Done():
		return "", script.Cancelled(ctx)
	}

	var record strings.Builder
	for length := firstPiece; ; {
		began := time.Now()
		call := script.Run(script.Step{Op: readOp, Keys: []string{o.Key}, Args: []any{l.id, record.Len(), length}}).Expect(length)
		size, err := o.Send(ctx, call)
		if err != nil {
			return "", err
		}
		if len(call.Attachment()) != 1 {
			return "", errors.New("the reply lacks the record")
		}
		piece, _ := call.Attachment()[0].(string)
		record.WriteString(piece)
		if int64(record.Len()) >= script.Int(size) {
			return record.String(), nil
		}
		growth := min(float64(pieceTime)/float64(time.Since(began)+1), pieceGrowth)
		length = max(int(float64(length)*growth), firstPiece/pieceGrowth)
	}
}
