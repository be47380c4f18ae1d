package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/cli"
	"github.com/rgen/rgen/runtime/queue"
)

const failuresSchema = `version: 1
prefix: shop
types:
  Order: {id: int64, sku: string}
queues:
  Charges: {value: Order, failures: true, debounce: {by: id, for: 1ms}}
`

func TestFailuresAndOutdatedLettersFromTheCommandLine(t *testing.T) {
	t.Parallel()
	server, file := redistest.Start(t), filepath.Join(t.TempDir(), "rgen.yaml")
	s := openShop(t, server)
	s.check(os.WriteFile(file, []byte(failuresSchema), 0o600))
	charges := queue.New(s.client, plain("Charges"), queue.Config[order]{
		Failures: true, OrderBy: func(o order) any { return o.ID }, DebounceFor: time.Millisecond,
	})
	for _, id := range []string{"old", "new"} {
		s.check(charges.Offer(t.Context(), orderNumber(7), queue.ID(id)))
		d, err := charges.Take(t.Context())
		s.check(err)
		s.check(d.Nack(t.Context(), queue.Permanent(errors.New("card declined"))))
	}
	kill(s, queue.FailuresOf(charges), "no refund")

	runSteps(t, server.Addr(), file, []commandStep{
		{"inspect Charges", 0, "group failures: 1 ready, 0 delayed, 0 leased, 1 dead"},
		{"dead list Charges --group failures", 0, `(?s)reason: no refund.*value: +\{"id":7.*id=old.*reason=card declined`},
		{"dead requeue Charges --group failures --yes", 0, "requeued 1 dead letter"},
		{"dead requeue Charges --id old", 1, "a newer value has been offered"},
		{"dead requeue Charges --id new", 0, "requeued 1 dead letter"},
	})
}

// commandStep is a command line, its exit code and a pattern for what it prints.
type commandStep struct {
	args string
	code int
	want string
}

func runSteps(t *testing.T, address, schemaFile string, steps []commandStep) {
	t.Helper()
	for _, step := range steps {
		var out strings.Builder
		args := append(strings.Fields(step.args), "--redis=redis://"+address, "-f", schemaFile)
		if code := cli.Run(t.Context(), args, strings.NewReader(""), &out, &out); code != step.code || !regexp.MustCompile(step.want).MatchString(out.String()) {
			t.Errorf("%s exits with %d, and prints:\n%s", step.args, code, &out)
		}
	}
}
