// Package logs reports what no call can return, without letting an outage flood the log.
package logs

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// Of the warnings with one text and subject, burst are logged in each window.
	burst  = 5
	window = 30 * time.Second

	// maxKinds bounds the memory of subjects that are made up at run time.
	maxKinds = 1024
)

// Logger limits repeated warnings. It is safe for concurrent use.
type Logger struct {
	to *slog.Logger

	mu    sync.Mutex
	kinds map[kind]*usage
}

type kind struct{ text, subject string }

type usage struct {
	since           time.Time
	logged, skipped int
}

// New returns a logger that writes to another. For nil that is whatever slog.Default is at the time.
func New(to *slog.Logger) *Logger { return &Logger{to: to, kinds: map[kind]*usage{}} }

// Warn logs a fixed text about a subject, such as an object's name or a server's address. The subject only
// tells repeats apart: put it in attrs too. After a gap, "skipped" counts the warnings that were left out.
func (l *Logger) Warn(text, subject string, attrs ...slog.Attr) {
	skipped, admitted := l.admit(kind{text, subject})
	if !admitted {
		return
	}
	if skipped > 0 {
		attrs = append(attrs, slog.Int("skipped", skipped))
	}
	to := l.to
	if to == nil {
		to = slog.Default()
	}
	to.LogAttrs(context.Background(), slog.LevelWarn, "rgen: "+text, attrs...)
}

func (l *Logger) admit(k kind) (skipped int, admitted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.kinds[k]
	if u == nil {
		if len(l.kinds) == maxKinds {
			clear(l.kinds)
		}
		u = new(usage)
		l.kinds[k] = u
	}
	if now := time.Now(); now.Sub(u.since) >= window {
		u.since, u.logged = now, 0
	}
	if u.logged == burst {
		u.skipped++
		return 0, false
	}
	u.logged++
	skipped, u.skipped = u.skipped, 0
	return skipped, true
}
