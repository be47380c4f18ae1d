package core

import "sync"

// caveats holds what a client has already warned of.
type caveats struct{ sync.Map }

// WarnOfKey logs what canon.Caveat says of a type, once for each client. A nil caveat is none.
func (o *Object) WarnOfKey(caveat error) {
	if caveat == nil || o.Client == nil {
		return
	}
	warned := Attach(o.Client, func() *caveats { return new(caveats) })
	if _, before := warned.LoadOrStore(caveat, nil); !before {
		o.Warn("different values may be stored as one", caveat)
	}
}

// WithCaveat returns a param of which its object warns.
func WithCaveat(p Param, caveat error) Param {
	p.caveat = caveat
	return p
}
