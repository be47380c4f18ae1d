package dashboard

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const shopSchema = `
version: 1
prefix: shop
types: {Bill: {tenant: string, cents: int64}}
queues:
  Mail:  {value: string}
  Inbox: {params: {tenant: string}, value: string}
  Bills: {value: Bill, result: string, batches: true, fair_by: tenant}
  Moves: {value: Bill, fair_by: tenant, order_by: cents}
  Jobs:  {value: string, partitions: 4}
topics:
  News: {value: string, groups: [web, print], partitions: 4}
  Paid: {value: string, groups: [ledger, email], retain: 1h}
  Live: {params: {room: int}, value: string}
workflows:
  Order: {input: string, result: int, partitions: 2, steps: {Refund: {}, Tell: {queue: Mail}}, signals: {Count: int}}
  Audit: {input: Bill, result: int, partitions: 4, order_by: tenant}
schedules:     {Sweep: {every: 1s}}
locks:         {Orders: {params: {id: int64}}, Leader: {lease: 1s}, Vote: {quorum: true}}
latches:       {Gate: {}}
rate_limiters: {API: {limits: [10/h]}, Plans: {params: {customer: string}, limits: [10/h]}}
maps:          {Stock: {key: string, value: int64}, Files: {key: string, value: string}, Prices: {key: string, value: int64, partitions: 4}}
buckets:       {Banner: {value: string}}
lists:         {Log: {value: string}}
sets:          {Seen: {value: string}, Tags: {value: string, partitions: 4}}
sorted_sets:   {Top: {value: string, score: int64}}
counters:      {IDs: {}}
geos:          {Shops: {value: string}}
bitmaps:       {Bits: {}}
hyperloglogs:  {Visitors: {value: string}}
`

// A rig is a dashboard and the application beside it.
type rig struct {
	*Handler
	t      *testing.T
	rdb    redis.UniversalClient
	client *runtime.Client
}

func newRig(t *testing.T, rdb redis.UniversalClient, config Config) *rig {
	t.Helper()
	if config.Schema = []byte(shopSchema); config.Redis == nil {
		config.Redis = rdb
	}
	if config.Authorize == nil {
		config.Authorize = everyone
	}
	r := &rig{must(New(config)), t, rdb, must(runtime.New(rdb, runtime.Prefix("shop")))}
	t.Cleanup(func() { _, _ = r.Close(), r.client.Close() })
	return r
}

func everyone(*http.Request) bool { return true }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func named(object string, param ...string) runtime.Name {
	name := runtime.Name{Object: object}
	if len(param) > 0 {
		name.Params = []runtime.Param{runtime.ParamOf(param[0], param[1])}
	}
	return name
}

func (r *rig) queue(object string, param ...string) queue.Queue[string] {
	return queue.New(r.client, named(object, param...), queue.Config[string]{})
}

// kill makes a dead letter in a queue that has nothing ready.
func (r *rig) kill(q queue.Queue[string], id, text string) {
	ctx := r.t.Context()
	must(q.Offer(ctx, text, queue.ID(id), queue.Header("note", text[:min(len(text), 100)])))
	must(0, must(q.Take(ctx)).Nack(ctx, queue.Permanent(errors.New(text))))
}

// local returns a request from a browser on the same machine.
func local(query string, form url.Values) *http.Request {
	request := httptest.NewRequest("GET", "http://localhost:8080/?"+query, nil)
	if form != nil {
		request = httptest.NewRequest("POST", "http://localhost:8080/?"+query, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request.RemoteAddr = "127.0.0.1:50000"
	return request
}

func (r *rig) send(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	r.ServeHTTP(response, request)
	return response
}

var tags = regexp.MustCompile(`<[^>]*>`)

// textOf returns what a person reads on a page.
func textOf(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page, " "))), " ")
}

// see reads a page afresh until it has all the texts, and returns its HTML.
func (r *rig) see(query string, texts ...string) (page string) {
	r.t.Helper()
	redistest.Eventually(r.t, func(context.Context) error {
		r.pages.forget()
		response := r.send(local(query, nil))
		if page = response.Body.String(); response.Code == http.StatusInternalServerError {
			r.t.Fatalf("?%s: %s", query, page)
		}
		return lacks(page, texts...)
	})
	return page
}

func lacks(page string, texts ...string) error {
	shown := textOf(page)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			return fmt.Errorf("%q is not in: %.3000s", text, shown)
		}
	}
	if strings.Contains(page, "aria-busy") {
		return errors.New("the page is still loading")
	}
	return nil
}

// linkIn returns the query of the link to the "next" or the "prev" page, or "".
func linkIn(page, rel string) string {
	_, link, _ := strings.Cut(page, `rel="`+rel+`" href="?`)
	link, _, _ = strings.Cut(link, `"`)
	link, _, _ = strings.Cut(html.UnescapeString(link), "#")
	return link
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)">`)

// formIn returns the hidden fields of the first form after a mark.
func formIn(page, mark string) url.Values {
	_, form, _ := strings.Cut(page, mark)
	form, _, _ = strings.Cut(form, "</form>")
	fields := url.Values{}
	for _, field := range hiddenField.FindAllStringSubmatch(form, -1) {
		fields.Add(field[1], html.UnescapeString(field[2]))
	}
	return fields
}

// post sends a form, and expects a text in the answer.
func (r *rig) post(query string, form url.Values, text string) string {
	r.t.Helper()
	page := r.send(local(query, form)).Body.String()
	if !strings.Contains(textOf(page), text) {
		r.t.Fatalf("%q is not in: %.3000s", text, textOf(page))
	}
	return page
}

// ask sends a form that must lead to a question, and returns the form that says yes.
func (r *rig) ask(query string, form url.Values, question string) url.Values {
	r.t.Helper()
	yes := formIn(r.post(query, form, question), "<dialog")
	yes.Set("confirmed", "yes")
	return yes
}

func do(action string, id ...string) url.Values { return url.Values{"do": {action}, "id": id} }
