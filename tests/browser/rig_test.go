// Package browser_test drives the dashboard in Chromium, against a real Redis.
//
// With RGEN_SCREENSHOTS set to a directory, it saves a picture of every page there.
package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rgen/rgen/dashboard"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/tests/browser/store"
)

// mount is where the application puts the dashboard.
const mount = "/admin/redis/"

// A rig is a shop, its dashboard, and a browser's tab.
type rig struct {
	shop
	redis *redistest.Server
	web   *httptest.Server
	tab   context.Context

	mu         sync.Mutex
	complaints []string // from the browser's console
}

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("RGEN_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("there is no Chromium")
	}
	t.Skip("put chromium in PATH, or set RGEN_CHROMIUM to its path")
	return ""
}

func start(t *testing.T) *rig {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it would not start otherwise
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	r := &rig{redis: redistest.Start(t)}
	s, err := store.New(r.redis.Client(t))
	r.shop = shop{s, t, new(bank)}
	r.check(err)
	t.Cleanup(func() { _ = s.Close() })
	r.fillQueues()
	r.fillOthers()

	handler, err := dashboard.New(dashboard.Config{
		Schema: store.Schema, Redis: r.redis.Client(t), AllowChanges: true,
		Authorize: func(*http.Request) bool { return true },
	})
	r.check(err)
	t.Cleanup(func() { _ = handler.Close() })
	mux := http.NewServeMux()
	mux.Handle(mount, handler)
	r.web = httptest.NewServer(mux)
	t.Cleanup(r.web.Close)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	r.tab, _ = chromedp.NewContext(ctx, chromedp.WithListener(r.listen))
	t.Cleanup(func() { _ = chromedp.Cancel(r.tab) })
	r.do(chromedp.EmulateViewport(1360, 900))
	return r
}

func (r *rig) listen(event any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		r.complaints = append(r.complaints, event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded: // such as what the content security policy blocks
		if event.Entry.Level == "error" {
			r.complaints = append(r.complaints, event.Entry.Text)
		}
	}
}

func (r *rig) expectQuietConsole() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.complaints) > 0 {
		r.t.Errorf("the browser complained: %q", r.complaints)
	}
}

func (r *rig) do(actions ...chromedp.Action[chromedp.Void]) {
	r.t.Helper()
	r.check(chromedp.Do(r.tab, actions...))
}

func (r *rig) open(query string) {
	r.t.Helper()
	r.do(chromedp.Navigate(r.web.URL + mount + "?" + query))
}

func (r *rig) eventually(check func(context.Context) error) {
	r.t.Helper()
	redistest.Eventually(r.t, check)
}

// await waits until a JavaScript expression is true, through any navigation.
func (r *rig) await(expression string) {
	r.t.Helper()
	r.eventually(func(context.Context) error {
		holds, err := chromedp.Run(r.tab, chromedp.Evaluate[bool]("document.readyState === 'complete' && !!("+expression+")"))
		if err == nil && !holds {
			text, _ := chromedp.Run(r.tab, chromedp.Evaluate[string]("document.body.textContent"))
			err = fmt.Errorf("%s is false on: %s", expression, strings.Join(strings.Fields(text), " "))
		}
		return err
	})
}

// see waits for some text in the element of a selector.
func (r *rig) see(selector, text string) {
	r.t.Helper()
	r.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func eval[T any](r *rig, format string, args ...any) T {
	r.t.Helper()
	value, err := chromedp.Run(r.tab, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	r.check(err)
	return value
}

// A point is a place on the screen.
type point [2]float64

// middle returns where the first element of a selector is.
func (r *rig) middle(selector string) point {
	r.t.Helper()
	return eval[point](r, `{
		const box = document.querySelector(%q).getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector)
}

// pointAt rests the mouse on the first element of a selector for as long as a person would.
func (r *rig) pointAt(selector string) point {
	r.t.Helper()
	r.await(fmt.Sprintf("document.querySelector(%q)", selector))
	r.await(fmt.Sprintf("document.querySelector(%q).scrollIntoView({block: 'center'}), true", selector))
	at := r.middle(selector)
	r.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	r.await(fmt.Sprintf("!hasJustArrived(document.querySelector(%q))", selector))
	return r.middle(selector)
}

// click uses the mouse on the first element of a selector, and then takes it away.
func (r *rig) click(selector string) {
	r.t.Helper()
	at := r.pointAt(selector)
	leaves := eval[bool](r, "window.left = document.querySelector(%q).matches('a:not(.pager *, .tabs *, dialog *)')", selector)
	r.do(chromedp.MouseClickXY(at[0], at[1]))
	r.lookAway()
	r.await(fmt.Sprintf("%t ? !window.left : !acting || document.querySelector('dialog')", leaves))
}

func (r *rig) lookAway() { r.do(chromedp.MouseEvent("mouseMoved", 0, 0)) }

// texts returns what the elements of a selector say.
func (r *rig) texts(selector string) []string {
	r.t.Helper()
	return eval[[]string](r, "[...document.querySelectorAll(%q)].map((e) => e.innerText)", selector)
}

// A step is one part of a test that keeps its browser, since starting one is what takes time.
type step struct {
	name string
	run  func(*rig)
}

func (r *rig) take(steps ...step) {
	t := r.t
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			r.t = t
			step.run(r)
		})
	}
	r.t = t
}
