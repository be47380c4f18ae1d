package dashboard

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// contentPolicy allows the dashboard's own files, and nothing inline.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// A guard decides who is served.
type guard struct {
	authorize func(*http.Request) bool
	hosts     []string
}

var origins = http.NewCrossOriginProtection()

// admit sets the headers of every response, and answers a request that it refuses.
func (g guard) admit(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	refusal := g.refusal(r)
	if refusal != "" {
		http.Error(w, refusal, http.StatusForbidden)
	}
	return refusal == ""
}

func (g guard) refusal(r *http.Request) string {
	switch {
	case !g.knowsHost(r.Host):
		return "The dashboard does not answer to this host name."
	case origins.Check(r) != nil:
		return "The request came from another site."
	case !g.authorize(r):
		return "You are not authorized."
	}
	return ""
}

// knowsHost keeps out a site that points its own name at this address.
func (g guard) knowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, _ := netip.ParseAddr(host)
	named := func(name string) bool { return strings.EqualFold(name, host) }
	return address.IsLoopback() || named("localhost") || slices.ContainsFunc(g.hosts, named) || len(g.hosts) == 0
}
