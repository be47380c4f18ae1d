package watchdog

import "time"

// User says who works under a lease.
type User int32

const (
	nobody User = iota

	// Caller is a program that was handed the lease, as by Lock or Take. It may never let go.
	Caller

	// Function is a function that rgen calls under the lease. Stop follows when it returns.
	Function
)

// patience is how long Close waits for each kind of user.
var patience = [...]time.Duration{Caller: 250 * time.Millisecond, Function: 2 * time.Second}

// Enter says that the application works under the lease from now until Stop, so that Close must not give
// it away. If the lease has ended, Enter reports false, and the work must not start.
func (l *Lease) Enter(user User) bool {
	l.user.Store(int32(user))
	if l.Live() {
		return true
	}
	l.leave()
	return false
}

// leave drops a lease that has ended, if it was kept for its user.
func (l *Lease) leave() {
	r := l.renewer
	r.mu.Lock()
	l.user.Store(int32(nobody))
	kept := r.kept[l]
	if kept {
		r.kept[l] = false
		r.remove(l)
	}
	r.mu.Unlock()
	if !kept {
		return
	}
	drop(l)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.kept, l)
}

// Close makes every lease, and any that starts later, lost for the given reason. A lease that is in use
// is still renewed, and is dropped only once its user has let go. Close waits a while for that, and
// returns how many leases it has left to expire.
func (r *Renewer) Close(reason error) (left int) {
	began := time.Now()
	r.mu.Lock()
	r.closed, r.kept = reason, map[*Lease]bool{}
	r.mu.Unlock()
	r.LoseAll(reason)
	for r.awaitsUser(time.Since(began)) {
		time.Sleep(time.Millisecond)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	for l := range r.kept {
		r.remove(l)
	}
	return len(r.kept)
}

// awaitsUser reports whether a kept lease is still worth waiting for.
func (r *Renewer) awaitsUser(waited time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l, inUse := range r.kept {
		if waited < patience[l.user.Load()] || !inUse && waited < patience[Function] {
			return true
		}
	}
	return false
}
