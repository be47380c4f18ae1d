package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
)

func TestEachDashboardShowsWork(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r, w := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, w, 0)
		_ = w.Close()
	}()
	lines := bufio.NewScanner(r)
	for _, want := range []string{"1 message failed for good", "console", "Busy slots"} {
		lines.Scan()
		_, address, _ := strings.Cut(lines.Text(), "http://")
		redistest.Eventually(t, func(context.Context) error {
			response, err := http.Get("http://" + address)
			if err != nil {
				return err
			}
			page, _ := io.ReadAll(response.Body)
			if _ = response.Body.Close(); !strings.Contains(string(page), want) {
				return fmt.Errorf("%s lacks %q", address, want)
			}
			return nil
		})
	}
	if interrupt(); <-ended != nil {
		t.Error("an interruption is an error")
	}
}
