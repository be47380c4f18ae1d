package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/cli"
	"github.com/rgen/rgen/runtime/queue"
)

// startDashboard runs the command until the test ends, and returns the address that it prints.
func startDashboard(t *testing.T, args ...string) string {
	r, w := io.Pipe()
	code := make(chan int)
	go func() {
		exit := cli.Run(t.Context(), append([]string{"dashboard", "--listen=127.0.0.1:0", "-f", shopSchema}, args...), nil, w, w)
		_ = w.Close()
		code <- exit
	}()
	line, _ := bufio.NewReader(r).ReadString('\n')
	_ = r.Close()
	t.Cleanup(func() {
		if got := <-code; got != 0 {
			t.Errorf("exit code %d: %s", got, line)
		}
	})
	if strings.Contains(line, "hunter2") {
		t.Errorf("it prints the password: %s", line)
	}
	return regexp.MustCompile(`http://\S+`).FindString(line)
}

func TestDashboardNeedsItsPasswordAndItsFlag(t *testing.T) {
	server := redistest.Start(t, redistest.User("app", "hunter2", "~* &* +@all"))
	url := "--redis=redis://app:hunter2@" + server.Addr()
	expectStatus := func(want int, method, address, password, host string) {
		t.Helper()
		request, err := http.NewRequest(method, address+"?object=Fulfil", strings.NewReader("do=pause"))
		if err != nil {
			t.Fatal(err)
		}
		request.Host, request.Close = host, true
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.SetBasicAuth("anyone", password)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != want || strings.Contains(string(page), "hunter2") {
			t.Errorf("%s with %q as %q: status %d, want %d\n%.300s", method, password, host, response.StatusCode, want, page)
		}
	}
	address := startDashboard(t, url)
	expectStatus(200, "GET", address, "", "")
	expectStatus(403, "GET", address, "", "ops.example")
	expectStatus(403, "POST", address, "", "")

	t.Setenv("RGEN_DASHBOARD_PASSWORD", "open sesame")
	address = startDashboard(t, url, "--allow-changes", "--host=ops.example")
	expectStatus(401, "GET", address, "", "")
	expectStatus(401, "POST", address, "open", "")
	expectStatus(403, "POST", address, "open sesame", "other.example")
	if out := onCall(t, 0, nil, "inspect", "Fulfil", url); strings.Contains(out, "paused") {
		t.Errorf("a refused request has paused the queue:\n%s", out)
	}
	expectStatus(200, "POST", address, "open sesame", "ops.example")
	expect(t, onCall(t, 0, nil, "inspect", "Fulfil", url), `; paused$`)
}

func TestAnInterruptedRequeueCountsWhatItDid(t *testing.T) {
	t.Parallel()
	const tenants, each = 4, 100
	server := redistest.Start(t)
	s, url := openShop(t, server), "--redis=redis://"+server.Addr()
	inbox := func(n int) queue.Queue[string] {
		return queue.New(s.client, name("Inbox", "tenant", strconv.Itoa(n)), queue.Config[string]{})
	}
	for n := range tenants {
		s.check(inbox(n).OfferAll(t.Context(), make([]string, each)))
		for range each {
			d, err := inbox(n).Take(t.Context())
			s.check(err)
			s.check(d.Nack(t.Context(), queue.Permanent(errors.New("no"))))
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	var out strings.Builder
	code := cli.Run(ctx, []string{"dead", "requeue", "Inbox", "-f", shopSchema, url}, slowYes(interrupt), &out, &out)
	ready := 0
	for n := range tenants {
		stats, err := inbox(n).Stats(t.Context())
		s.check(err)
		ready += stats.Ready
	}
	if code != 1 || ready == tenants*each {
		t.Errorf("exit code %d, with %d requeued", code, ready)
	}
	expect(t, out.String(), `Deliver 400 dead letters of Inbox tenant=\* \(4 queues\)`, fmt.Sprintf(`requeued %d dead letters$`, ready), `interrupted`)

	s.check(s.rdb.ConfigResetStat(t.Context()).Err())
	expect(t, onCall(t, 0, nil, "dead", "requeue", "Inbox", "--yes", url), fmt.Sprintf(`requeued %d dead letters$`, tenants*each-ready))
	expect(t, s.rdb.Info(t.Context(), "commandstats").Val(), `^cmdstat_evalsha:calls=[12]?\d,`)
}
