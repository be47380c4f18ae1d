package watchdog

import (
	"context"
)

// prompt is a context that looks at its reasons to end whenever it is asked. After a pause of the
// process, no timer has to fire before the holder of a lease finds that it is over.
type prompt struct {
	context.Context
	cancel context.CancelCauseFunc
	parent context.Context
	lease  *Lease            // may be nil
	others []context.Context // that it ends with
}

func (p *prompt) check() {
	_ = p.parent.Err() // it may be prompt too, and then ends its children
	if p.lease != nil {
		p.lease.Live()
	}
	for _, other := range p.others {
		if other.Err() != nil {
			p.cancel(context.Cause(other))
		}
	}
}

func (p *prompt) Err() error {
	p.check()
	return p.Context.Err()
}

func (p *prompt) Done() <-chan struct{} {
	p.check()
	return p.Context.Done()
}

func (p *prompt) init(parent context.Context, others []context.Context) {
	p.parent = parent
	p.Context, p.cancel = context.WithCancelCause(parent)
	if len(others) == 0 {
		return
	}
	p.others = others
	cancel := p.cancel
	stops := make([]func() bool, len(others))
	for i, other := range others {
		stops[i] = context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	}
	p.cancel = func(cause error) {
		cancel(cause)
		for _, stop := range stops {
			stop()
		}
	}
}

// Join returns a child of parent that also ends, with their cause, when any of the others does.
func Join(parent context.Context, others ...context.Context) (context.Context, context.CancelCauseFunc) {
	p := new(prompt)
	p.init(parent, others)
	return p, p.cancel
}
