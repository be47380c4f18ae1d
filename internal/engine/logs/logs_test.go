package logs

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAreLimitedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		l := New(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			l.Warn("renewal failed", "Orders")
		}
		l.Warn("renewal failed", "Mails")
		if lines := strings.Count(out.String(), "\n"); lines != burst+1 {
			t.Fatalf("%d lines for a flood and one other warning:\n%s", lines, &out)
		}
		time.Sleep(window)
		l.Warn("renewal failed", "Orders")
		if !strings.HasSuffix(out.String(), "skipped=995\n") {
			t.Fatalf("the next line does not count what was left out:\n%s", &out)
		}
	})
}

func TestTheDefaultLoggerIsLookedUpForEachWarning(t *testing.T) {
	l := New(nil)
	var out strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	l.Warn("claim failed", "Mails")
	if !strings.Contains(out.String(), "rgen: claim failed") {
		t.Fatalf("the default logger got %q", &out)
	}
}
