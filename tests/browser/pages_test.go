package browser_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// pages has each kind of page, with some text that it must come to show.
var pages = []struct{ name, query, text string }{
	{"overview", "", "3 messages failed for good"},
	{"queue", "object=Webhooks", "Largest tenants"},
	{"dead", "object=Webhooks&state=dead", "the certificate has expired"},
	{"letter", "object=Webhooks&item=evt-48001", "source: checkout"},
	{"batches", "object=Bills&state=leased", "340 of 500"},
	{"batch", "object=Bills&batch=december", "florist"},
	{"ended", "object=Bills&state=ended", "489900"},
	{"job", "object=Bills&item=megacorp", `"cents": 489900`},
	{"delayed", "object=Reminders&state=delayed", "Page 1"},
	{"topic", "object=Paid&group=email", "ledger"},
	{"partitions", "object=Payouts", "70 messages in 8 partitions"},
	{"workflows", "view=workflows", "Purchase"},
	{"runs", "object=Purchase&state=ended", "a parcel of tea"},
	{"waiting-run", "object=Purchase&item=order-open", "Send Approval"},
	{"dead-run", "object=Purchase&item=order-stuck", "the card has expired"},
	{"done-run", "object=Purchase&item=order-shipped", "Job in Parcels"},
	{"instances", "object=Imports", "2 instances, 5 messages, 1 paused"},
	{"queues", "view=queues", "0 subscribed clients"},
	{"schedules", "view=schedules", "every 5s"},
	{"schedule", "object=Nightly", "Next run"},
	{"locks", "view=locks", "2 of 3 permits"},
	{"lock", "object=Exports", "2 of 3"},
	{"limiters", "view=limiters", "84 of 1,000 used"},
	{"limiter", "object=API&p.tenant=megacorp", "100 of 1,000 used"},
	{"collections", "view=collections", "3 members"},
	{"map", "object=Stock", "9223372036854775807"},
	{"expiring", "object=Carts", `"sku":"cocoa"`},
	{"ranking", "object=TopSellers", "900"},
	{"bucket", "object=Banner", "<script>"},
	{"server", "view=server", "noeviction"},
}

var screens = []struct {
	name, scheme  string
	width, height int64
}{
	{"dark", "dark", 1360, 900},
	{"phone", "light", 375, 740},
	{"light", "light", 1360, 900}, // last, so that the next page opens with all its columns
}

func TestEveryPageFitsEveryScreen(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.fillRuns()
	r.fillPartitions()
	r.work()
	folder := os.Getenv("RGEN_SCREENSHOTS")
	if folder != "" {
		r.open("")
		time.Sleep(40 * time.Second) // so that the charts have something to show
	}
	for _, page := range pages {
		r.open(page.query)
		r.see("main", page.text)
		for _, screen := range screens {
			r.do(chromedp.EmulateViewport(screen.width, screen.height))
			r.check(chromedp.Call(r.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
			}))
			fault, err := chromedp.Run(r.tab, chromedp.Evaluate[string](fmt.Sprintf(`
				document.documentElement.scrollWidth > %d ? 'it is wider than the screen' :
				document.title === 'taken' ? 'stored text ran as a script' :
				(getComputedStyle(document.body).color.match(/\d+/)[0] > 128) !== %t ? 'it ignores the colour scheme' : ''`,
				screen.width, screen.scheme == "dark")))
			if r.check(err); fault != "" {
				t.Errorf("%s, %s: %s", page.name, screen.name, fault)
			}
			if folder != "" {
				r.screenshot(filepath.Join(folder, page.name+"-"+screen.name+".png"))
			}
		}
	}
	r.expectQuietConsole()
}

func (r *rig) screenshot(file string) {
	png, err := chromedp.Run(r.tab, chromedp.FullScreenshot(100))
	r.check(err)
	r.check(os.WriteFile(file, png, 0o600))
}
