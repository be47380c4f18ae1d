package dashboard

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestWhoIsServed(t *testing.T) {
	t.Parallel()
	rdb := embedded.ForTest(t).Client()
	admins := func(r *http.Request) bool { return r.Header.Get("Role") == "admin" }
	open, guarded := Config{AllowChanges: true, Hosts: []string{"localhost"}}, Config{AllowChanges: true, Authorize: admins}
	named := Config{Authorize: admins, Hosts: []string{"ops.example"}}
	const remote = "192.0.2.1:1000"
	for name, c := range map[string]struct {
		config     Config
		host, from string
		header     string
		form       url.Values
		served     bool
	}{
		"a local browser":                    {config: open, served: true},
		"over IPv6":                          {config: open, host: "[::1]:80", from: "[::1]:1000", served: true},
		"a name that was pointed here":       {config: open, host: "other.example:8080"},
		"a name that only starts alike":      {config: open, host: "localhost.other.example"},
		"an admin from afar":                 {config: guarded, host: "ops.example", from: remote, header: "Role: admin", served: true},
		"a local stranger":                   {config: guarded},
		"an admin under a listed name":       {config: named, host: "OPS.example:443", header: "Role: admin", served: true},
		"an admin under another name":        {config: named, host: "other.example", header: "Role: admin"},
		"a form from the dashboard":          {config: open, form: do("resume"), header: "Origin: http://localhost:8080", served: true},
		"a form from another site":           {config: open, form: do("resume"), header: "Sec-Fetch-Site: cross-site"},
		"a form from another port":           {config: open, form: do("resume"), header: "Origin: http://localhost:9000"},
		"a form where nothing may change":    {form: do("resume")},
		"a form of one who is not permitted": {config: guarded, form: do("resume")},
	} {
		r := newRig(t, rdb, c.config)
		for _, query := range []string{"object=Mail", "object=Mail&asset=style.css"} {
			request := local(query, c.form)
			if c.host != "" {
				request.Host = c.host
			}
			if c.from != "" {
				request.RemoteAddr = c.from
			}
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				request.Header.Set(name, value)
			}
			response := r.send(request)
			if want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.served]; response.Code != want {
				t.Errorf("%s: status %d, want %d", name, response.Code, want)
			}
			if policy := response.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: the policy is %q", name, policy)
			}
		}
	}
}

func TestLookingChangesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("viewer", "pw", "~* &* +@read -keys +eval +evalsha +time +ping +pubsub +subscribe"))
	viewer := server.Client(t, func(o *redis.Options) { o.Username, o.Password = "viewer", "pw" })
	r := newRig(t, server.Client(t), Config{Redis: viewer})
	r.fill()
	r.visitAll(func(query, page string) {
		if strings.Contains(page, `method="post"`) {
			t.Errorf("?%s offers a change", query)
		}
	})
	r.send(local("object=Mail&do=pause&confirmed=yes", nil))
	for _, denial := range must(r.rdb.ACLLog(t.Context(), 100).Result()) {
		// go-redis introduces itself, and doctor tries what the application needs.
		if command, _, _ := strings.Cut(denial.Object, "|"); !strings.Contains("client config info publish", command) {
			t.Errorf("the dashboard tried %s", denial.Object)
		}
	}
}

func TestStoredTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "\"'><x-y z={{.}}>\u202e\x1b"
	r := newRig(t, embedded.ForTest(t).Client(), Config{AllowChanges: true})
	r.kill(r.queue("Inbox", "tenant", hostile), hostile, hostile)
	must(0, collection.NewMap[string](r.client, named("Files"), collection.Config[string]{}).Put(t.Context(), hostile, hostile))
	inbox := "object=Inbox&state=dead&p.tenant=" + url.QueryEscape(hostile)
	pages := []string{
		r.see("", "failed for good", "<x-y"), r.see("object=Files", "<x-y"), r.see(inbox, "<x-y"),
		r.see(inbox+"&item="+url.QueryEscape(hostile), "note:"), r.see("object="+url.QueryEscape(hostile), "has no object"),
		r.see("object=Paid&group="+url.QueryEscape(hostile), "has no group"),
	}
	form := formIn(pages[2], `<ul class="messages">`)
	form.Set("do", "purge")
	pages = append(pages, r.post(inbox, form, "for good?"), r.post(inbox, r.ask(inbox, form, "for good?"), "Deleted the dead letter"))
	for i, page := range pages {
		if strings.Contains(page, "<x-y") || strings.ContainsAny(textOf(page), "\u202e\x1b") {
			t.Errorf("page %d lets stored text through:\n%s", i, page)
		}
	}
}

func TestNoPageShowsThePassword(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("app", "hunter2", "~* &* +@all"))
	for password, text := range map[string]string{"hunter2": server.Addr(), "hunter3": "refused the user name or password"} {
		rdb := server.Client(t, func(o *redis.Options) { o.Username, o.Password = "app", password })
		r := newRig(t, server.Client(t), Config{Redis: rdb})
		for _, query := range []string{"", "view=server", "object=Mail"} {
			if page := r.see(query, text); strings.Contains(page, "hunter") {
				t.Errorf("?%s shows the password", query)
			}
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, embedded.ForTest(t).Client(), Config{AllowChanges: true})
	for _, c := range []struct {
		query string
		form  url.Values
		want  int
	}{
		{"view=nothing", nil, 404},
		{"object=", nil, 404},
		{"object=Orders&p.id=seven", nil, 404},
		{"asset=../templates/layout.html", nil, 404},
		{"object=Mail&item=" + strings.Repeat("x", 1<<20), nil, 404},
		{"object=Mail&skip=-1&cursor=x&state=y", nil, 200},
		{"object=Log&skip=999999999999", nil, 200},
		{"object=Inbox&skip=999999999999", nil, 200},
		{"object=Vote", nil, 422},
		{"object=Mail", do("nothing"), 400},
		{"object=Mail", do("unlock"), 400},
		{"object=Inbox", do("pause"), 400},
		{"", do("pause"), 400},
		{"object=Mail", do("run", strings.Repeat("x", 1<<20)), 400},
		{"object=Mail", url.Values{"do": {"purge"}, "confirmed": {"yes"}}, 409},
	} {
		if response := r.send(local(c.query, c.form)); response.Code != c.want {
			t.Errorf("?%.60s: status %d, want %d: %.500s", c.query, response.Code, c.want, textOf(response.Body.String()))
		}
	}
	for _, config := range []Config{
		{Redis: r.rdb, Authorize: everyone},
		{Schema: []byte(shopSchema), Authorize: everyone},
		{Schema: []byte(shopSchema), Redis: r.rdb},
		{Schema: []byte(shopSchema), Redis: r.rdb, Authorize: everyone, Prefix: "*"},
	} {
		if _, err := New(config); err == nil {
			t.Errorf("New accepts %+v", config)
		}
	}
}
