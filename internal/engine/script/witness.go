package script

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// errReplica stands in for the answer that a write would have had.
var errReplica error = scriptError("READONLY this server is a replica")

// errNewWitness asks for another attempt at once.
var errNewWitness = errors.New("the witness was refused")

// The commands that can serve as a witness. The sender moves on to the next when one is forbidden.
const (
	byDel   = iota // of a key that never exists: cheap, and go-redis drops a connection that refuses it
	byHello        // which every user may send, and which tells the role
	byNothing
)

// witness goes ahead of frames that a replica would answer, and shows that a primary did.
type witness struct {
	redis.Cmder
	kind int32
}

// ReadWithoutDel is for a tool whose user may be allowed only to read, and should not be seen to try more.
func (s *Sender) ReadWithoutDel() { s.witnessKind.Store(byHello) }

func (s *Sender) absentKey(slot int) string { return keyspace.Absent(s.Prefix, slot) }

func (s *Sender) newWitness(f *frame) witness {
	w := witness{kind: max(s.witnessKind.Load(), f.leastWitness)}
	switch w.kind {
	case byDel:
		w.Cmder = redis.NewIntCmd(s.ctx, "del", s.absentKey(f.slot))
	case byHello:
		w.Cmder = redis.NewMapStringInterfaceCmd(s.ctx, "hello")
	default:
		return w
	}
	w.SetErr(errNoReply)
	return w
}

// testimony returns an error unless the replies that followed a frame's witness may be used.
func (s *Sender) testimony(f *frame) error {
	w := f.request.witness
	if w.Cmder == nil {
		return nil
	}
	err := w.Err()
	switch code := codeOf(err); {
	case err == nil:
		if hello, ok := w.Cmder.(*redis.MapStringInterfaceCmd); ok && hello.Val()["role"] == "replica" {
			return errReplica
		}
		return nil
	case !isReply(err) || code == "READONLY" || code == "MOVED":
		return err
	case code == "ASK" || code == "NOREPLICAS" || code == "OOM": // only a primary says so
		return nil
	case isForbidden(err):
		s.witnessKind.CompareAndSwap(w.kind, w.kind+1)
	case !isFinal(err) || w.kind == byHello:
		return err
	}
	f.leastWitness = w.kind + 1 // also after MISCONF, which a replica says in place of READONLY
	return errNewWitness
}
