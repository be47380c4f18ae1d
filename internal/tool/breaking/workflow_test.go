package breaking_test

import (
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/tool/breaking"
)

func TestWorkflows(t *testing.T) {
	const old = `
types: {Receipt: {n: int32}}
queues: {OCR: {value: string, result: string}, Mail: {value: string}}
workflows:
  Doc: {input: string, steps: {Pay: {result: Receipt}, Undo: {}, Read: {queue: OCR}}, signals: {OK: bool}}`
	for _, c := range []struct{ from, to, breaks string }{
		{"steps: {", "keep: 1h, steps: {New: {result: int}, ", ""},
		{"Undo: {}", "Undo: {go_name: Refund, max_attempts: 3}", ""},
		{"OK: bool", "More: int, OK: {type: bool, go_name: Fine}", ""},
		{"n: int32", "n: int64, more: string", ""},
		{"Undo", "Refund", `step "Undo" was removed or renamed`},
		{"Undo: {}", "Undo: {result: int}", `the result of step "Undo" changed from none to int`},
		{"{result: Receipt}", "{}", `the result of step "Pay" changed from Receipt to none`},
		{"n: int32", "n: string", `field "n" changed`},
		{"queue: OCR", "result: string", `the queue of step "Read" changed from "OCR" to none`},
		{"string, result: string", "string", `the result of step "Read" changed from string to none`},
		{"OK: bool", "", `signal "OK" was removed or renamed`},
		{"OK: bool", "OK: string", `signal "OK" changed from bool to string`},
		{"input: string", "input: int", "input changed from string to int"},
		{"input: string", "input: string, result: int", "result was added"},
	} {
		got := ""
		for _, change := range breaking.Compare(parse(t, old), parse(t, strings.Replace(old, c.from, c.to, 1))).Changes {
			if change.Breaks {
				got += change.Message
			}
		}
		if !strings.Contains(got, c.breaks) || c.breaks == "" && got != "" {
			t.Errorf("from %q to %q: got %q, want %q", c.from, c.to, got, c.breaks)
		}
	}
}
