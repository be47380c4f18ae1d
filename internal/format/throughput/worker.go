package throughput

import (
	"encoding/json"
	"strings"
	"time"
)

const workerMark = "worker "

// A Worker says once in each Span that it is up, on the same channel as the reports.
type Worker struct {
	ID      string    `json:"id"` // of this run
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	Slots   int       `json:"slots"`
	Serves  []Served  `json:"serves"`
}

// Served is one queue of a Worker.
type Served struct {
	Key     string `json:"key"` // its main key
	Weight  int    `json:"weight"`
	Running int    `json:"running"` // handlers
}

// Encode writes "worker " and the fields as JSON.
func (w Worker) Encode() []byte {
	text, _ := json.Marshal(w) // none of its fields can fail
	return append([]byte(workerMark), text...)
}

// ParseWorker reads what Encode wrote, and reports whether the text was that.
func ParseWorker(text string) (w Worker, ok bool) {
	if text, ok = strings.CutPrefix(text, workerMark); ok {
		ok = json.Unmarshal([]byte(text), &w) == nil && w.ID != ""
	}
	return w, ok
}
