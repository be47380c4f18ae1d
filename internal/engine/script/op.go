// Package script is the one way to Redis. It gathers concurrent calls into batches, merges calls of
// one operation into one script run, resends safely and waits for replicas.
//
// An operation is a file lua/NAME.lua that returns a function of (keys, arguments...). That function
// reads and checks, then returns one of
//
//	reply, write     success; write is a function that does the writes. Either may be nil; a reply is a string
//	false, reason    a refusal, which Go sees as a Refusal
//
// An operation that is never a step of Atomic may write by itself. Either way it reads every key
// whose type could be wrong before its first write. After write it may return an attachment: a list
// of strings that is too large to keep for a resend.
//
// A library is a file lua/lib/NAME.lua that defines local functions and ends by returning them. The line
//
//	local a, b = import('NAME')
//
// takes some of them by name, from the library of the operation's package or else of this one.
package script

import (
	"io/fs"
	"slices"
	"strings"
	"sync"
)

// Mode says what an operation needs in order to be sent twice.
type Mode int

const (
	// ReadOnly is for an operation that changes nothing a caller could see.
	ReadOnly Mode = iota
	// Idempotent is for a write that does no harm and gives the same answer when it runs again.
	Idempotent
	// Writes is for a write that must take effect once. It costs a resend record.
	Writes
	// WritesWhenFull is Writes for an operation that gives memory back, and so runs on a full server.
	WritesWhenFull
)

// Op is one Lua operation.
type Op struct {
	fsys   fs.FS
	name   string
	mode   Mode
	grants bool
	urgent bool
	exempt bool // from guards
	script func() *program
}

// Load returns the operation in the file lua/NAME.lua of fsys. A missing file or function is a
// mistake in rgen itself, and panics on first use.
func Load(fsys fs.FS, name string, mode Mode) *Op {
	op := &Op{fsys: fsys, name: name, mode: mode}
	op.script = sync.OnceValue(func() *program { return assemble(mode, plainCalls, op) })
	return op
}

// Beside returns the files of own, together with the libraries of another package.
func Beside(own, other fs.FS) fs.FS { return layers{own, other} }

type layers struct{ own, other fs.FS }

func (l layers) Open(name string) (fs.File, error) {
	if f, err := l.own.Open(name); err == nil {
		return f, nil
	}
	return l.other.Open(name)
}

// Granting marks an operation that hands out what a server must not evict: a hold, a message or an id.
func (op *Op) Granting() *Op { op.grants = true; return op }

// Urgent marks a small WritesWhenFull operation that makes its whole commit run on a full server.
func (op *Op) Urgent() *Op { op.urgent = true; return op }

// Unguarded marks an operation that must work under a lock that was lost, such as one that takes, renews
// or gives back a lease. Every other write is guarded by the locks in its caller's context.
func (op *Op) Unguarded() *Op { op.exempt = true; return op }

// Source returns the whole script that performs the operation.
func (op *Op) Source() string { return op.script().text.(string) }

func (op *Op) recorded() bool { return op.mode >= Writes }

// combinations maps the names of some operations, which are unique in rgen, to their combined one.
var combinations sync.Map

// combined returns the operation that runs steps of the given operations all or not at all.
func combined(ops []*Op) *Op {
	var names strings.Builder
	mode := WritesWhenFull
	for _, op := range ops {
		names.WriteString(op.name + " ")
		if op.mode == Writes || op.mode == Idempotent {
			mode = Writes
		}
	}
	op, ok := combinations.Load(names.String())
	if !ok {
		if slices.ContainsFunc(ops, func(op *Op) bool { return op.urgent }) {
			mode = WritesWhenFull
		}
		script := sync.OnceValue(func() *program { return assemble(mode, commitCalls, ops...) })
		op, _ = combinations.LoadOrStore(names.String(), &Op{name: "atomic", mode: mode, script: script})
	}
	return op.(*Op)
}

// opsOf returns the distinct operations of steps, in order of name.
func opsOf(steps []Step) []*Op {
	var ops []*Op
	for _, step := range steps {
		if !slices.Contains(ops, step.Op) {
			ops = append(ops, step.Op)
		}
	}
	slices.SortFunc(ops, func(a, b *Op) int { return strings.Compare(a.name, b.name) })
	return ops
}
