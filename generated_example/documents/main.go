// Command documents runs a workflow for each of some documents, kills its worker in the middle of a charge, and exits
// with 1 unless exactly the documents that were indexed have been paid for.
//
// It uses the server that REDIS_URL names, under a prefix of its own that it removes afterwards, or
// else an embedded one. The code to copy from is in store/ and service/.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/rgen/rgen/generated_example/documents/store"
	"github.com/rgen/rgen/generated_example/site"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/workflow"
)

const (
	documents = 40
	user      = "ann"
	text      = "Call me\fmaybe or\fmaybe not"
	words     = 6
)

// fates says what becomes of each fifth of the documents.
var fates = [...]string{"approved", "rejected", "approved", "unreadable", "aborted"}

func idOf(i int) string { return fmt.Sprint("doc-", i) }

func main() {
	var err error
	if isWorker() {
		err = work()
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Stdout, os.Getenv("REDIS_URL"))
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "The workflow demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, redisURL string) (err error) {
	site, err := site.Connect(ctx, redisURL, 1, store.New)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close(ctx)) }()
	s := site.Stores[0]
	for i := range documents {
		upload := store.Upload{User: user, Text: text}
		if fates[i%len(fates)] == "unreadable" {
			upload.Text += "\f"
		}
		if _, err := s.Document.Start(ctx, upload, workflow.ID(idOf(i))); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "%d documents of 3 pages each, on %s\n", documents, site)

	halfWay, killed := make(chan struct{}), make(chan struct{})
	answer := sync.OnceFunc(func() { close(killed) })
	hold := sync.OnceFunc(func() { close(halfWay); <-killed })
	b := &bank{charged: map[string]int{}, refunded: map[string]int{}, charging: func(key string) {
		if key == idOf(documents/2) {
			hold()
		}
	}}
	server := httptest.NewServer(b)
	defer server.Close()
	defer answer()

	kill, err := startWorker(site.URL, site.Prefix, server.URL)
	if err != nil {
		return err
	}
	select {
	case <-halfWay:
	case <-ctx.Done():
	}
	kill()
	answer()
	fmt.Fprintf(out, "Killed the worker after the bank had charged for %s, and before it had answered. Another takes over.\n", idOf(documents/2))
	if kill, err = startWorker(site.URL, site.Prefix, server.URL); err != nil {
		return err
	}
	defer kill()
	if err := decide(ctx, s); err != nil {
		return err
	}
	return audit(ctx, out, s, b)
}

// decide plays the reviewer. It need not know how far each run is, as a signal waits for its run.
func decide(ctx context.Context, s *store.Store) (err error) {
	for i := 0; i < documents && err == nil; i++ {
		if fate := fates[i%len(fates)]; fate == "aborted" {
			_, err = s.Document.Abort(ctx, idOf(i))
		} else if err = s.Document.Approval.Send(ctx, idOf(i), fate != "rejected"); errors.Is(err, queue.ErrNotFound) {
			err = nil // it has failed already
		}
	}
	return err
}

func audit(ctx context.Context, out io.Writer, s *store.Store, b *bank) error {
	wanted := map[string]error{"rejected": workflow.ErrFailed, "unreadable": workflow.ErrFailed, "aborted": workflow.ErrAborted}
	ended, repeats := map[string]int{}, 0
	for i := range documents {
		id, fate := idOf(i), fates[i%len(fates)]
		_, err := s.Document.Result(ctx, id)
		if !errors.Is(err, wanted[fate]) {
			return errors.Join(fmt.Errorf("%s was %s, but ended otherwise", id, fate), err)
		}
		b.mu.Lock()
		charges, refunds := b.charged[id], b.refunded[id]
		b.mu.Unlock()
		if paid := charges > 0 && refunds == 0; paid != (fate == "approved") {
			return fmt.Errorf("%s was %s, and has %d charges and %d refunds", id, fate, charges, refunds)
		}
		ended[fate]++
		repeats += max(charges-1, 0)
	}
	indexed, _, err := s.Indexed.Get(ctx, user)
	if err != nil {
		return err
	}
	if want := words * ended["approved"]; indexed != int64(want) {
		return fmt.Errorf("the index has %d words, and not %d", indexed, want)
	}
	fmt.Fprintf(out, "Runs:   %d done, %d rejected, %d unreadable, %d aborted.\n", ended["approved"], ended["rejected"], ended["unreadable"], ended["aborted"])
	fmt.Fprintf(out, "Bank:   %d charges and %d refunds, so only what is done is paid for. Repeated charges, which it ignored: %d.\n", len(b.charged), len(b.refunded), repeats)
	fmt.Fprintf(out, "Index:  %d words, so each document was added once.\nAudit passed.\n", indexed)
	return nil
}
