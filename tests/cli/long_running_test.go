package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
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

func newBrowser(t *testing.T) *http.Client {
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
}

// visit returns the status of a page, and the address at which the browser ends up.
func visit(t *testing.T, browser *http.Client, address string) (status int, at string) {
	t.Helper()
	response, err := browser.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode, response.Request.URL.String()
}

// A request from loopback with no header is also what a plain reverse proxy sends for a stranger.
func TestDashboardAdmitsOnlyWhoHasItsToken(t *testing.T) {
	t.Parallel()
	url := "--redis=redis://" + redistest.Start(t).Addr()
	first, second := startDashboard(t, url), startDashboard(t, url)
	address, token, _ := strings.Cut(first, "?token=")
	other, otherToken, _ := strings.Cut(second, "?token=")
	browser := newBrowser(t)
	for _, step := range []struct {
		address string
		want    int
	}{
		{address, 403},
		{address + "?token=", 403},
		{address + "?token=" + otherToken, 403},
		{address + "?asset=style.css", 403},
		{first + "&object=Fulfil", 200},
		{address, 200},
		{other, 403},
		{second, 200},
		{address + "?object=Fulfil", 200}, // the second cookie has not replaced the first
	} {
		if status, at := visit(t, browser, step.address); status != step.want || status == 200 && strings.Contains(at, token) {
			t.Errorf("%s: status %d at %s, want %d and no token", step.address, status, at, step.want)
		}
	}
}

func TestTheNameOfAGroupStaysOnItsLine(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, url := openShop(t, server), "--redis=redis://"+server.Addr()
	paid := queue.NewTopic(s.client, plain("Paid"), queue.Config[string]{Groups: []string{"billing"}})
	if err := paid.AddGroup(t.Context(), "x\nFORGED\x1b[2J\tend"); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"inspect", "Paid"}, {"pause", "Paid", "--group=none"}, {"abort", "Paid", "id"}, {"pause", "Paid"}} {
		var out strings.Builder
		cli.Run(t.Context(), append(args, url, "-f", shopSchema), strings.NewReader(""), &out, &out)
		if !strings.Contains(out.String(), `x\nFORGED\x1b[2J\tend`) || strings.Contains(out.String(), "\nFORGED") {
			t.Errorf("%s prints:\n%s", args, &out)
		}
	}
}

func TestDashboardNeedsItsPasswordAndItsFlag(t *testing.T) {
	server := redistest.Start(t, redistest.User("app", "hunter2", "~* &* +@all"))
	url := "--redis=redis://app:hunter2@" + server.Addr()
	browser := newBrowser(t)
	expectStatus := func(want int, method, address, password, host string) {
		t.Helper()
		request, err := http.NewRequest(method, address+"?object=Fulfil", strings.NewReader("do=pause"))
		if err != nil {
			t.Fatal(err)
		}
		request.Host, request.Close = host, true
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.SetBasicAuth("anyone", password)
		for _, cookie := range browser.Jar.Cookies(request.URL) { // whatever the host
			request.AddCookie(cookie)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != want || strings.Contains(string(page), "hunter2") {
			t.Errorf("%s with %q as %q: status %d, want %d\n%.300s", method, password, host, response.StatusCode, want, page)
		}
	}
	printed := startDashboard(t, url)
	visit(t, browser, printed)
	address, _, _ := strings.Cut(printed, "?")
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
