package dashboard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

// An outcome says what a change did.
type outcome struct {
	Text  string
	Tone  string // good only if the change was made
	Link  string // to what it made
	While string // a selector; the outcome is taken away when the page has no match for it
	At    time.Time
}

func done(format string, args ...any) outcome {
	return outcome{Text: fmt.Sprintf(format, args...), Tone: "good"}
}

// needless is the outcome of a change that found nothing to do.
func needless(format string, args ...any) outcome {
	return outcome{Text: fmt.Sprintf(format, args...), Tone: "warn"}
}

func failed(err error) outcome { return outcome{Text: sentence(err.Error()), Tone: "bad"} }

func (o outcome) status() int {
	if o.Tone == "bad" {
		return http.StatusConflict
	}
	return http.StatusOK
}

// How long, and for how many forms, an outcome is remembered.
const (
	rememberFor  = 2 * changeTimeout
	rememberMost = 1000
)

// outcomes lets a form that is sent twice, as by a double click, act once and get one answer.
type outcomes struct {
	mu     sync.Mutex
	byForm map[[sha256.Size]byte]remembered
}

func newOutcomes() *outcomes { return &outcomes{byForm: map[[sha256.Size]byte]remembered{}} }

type remembered struct {
	outcome func() outcome
	since   time.Time
}

func (all *outcomes) once(form string, change func() outcome) outcome {
	key := sha256.Sum256([]byte(form))
	all.mu.Lock()
	maps.DeleteFunc(all.byForm, func(_ [sha256.Size]byte, r remembered) bool { return time.Since(r.since) > rememberFor })
	r, again := all.byForm[key]
	if !again {
		if r = (remembered{sync.OnceValue(change), time.Now()}); len(all.byForm) < rememberMost {
			all.byForm[key] = r
		}
	}
	all.mu.Unlock()
	return r.outcome()
}
