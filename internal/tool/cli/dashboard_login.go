package cli

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
)

// A login is how the dashboard command knows its visitors.
type login interface {
	admits(*http.Request) bool

	// answers reports whether it has answered the request itself, as it does any that it does not admit.
	answers(http.ResponseWriter, *http.Request) bool

	// query ends the URL that a visitor opens first.
	query() string
}

func behind(l login, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !l.answers(w, r) {
			next.ServeHTTP(w, r)
		}
	})
}

func isSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret)) // so that the time tells nothing of its length
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// A passwordLogin has browsers ask for a password.
type passwordLogin string

func (passwordLogin) query() string { return "" }

func (p passwordLogin) admits(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	return isSecret(given, string(p))
}

func (p passwordLogin) answers(w http.ResponseWriter, r *http.Request) bool {
	if p.admits(r) {
		return false
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="rgen dashboard", charset="UTF-8"`)
	http.Error(w, "The dashboard needs its password.", http.StatusUnauthorized)
	return true
}

// A tokenLogin turns the token in the printed URL into a cookie. The address that a request comes from
// proves nothing: a proxy on the same machine connects from loopback too.
type tokenLogin struct{ cookie, token string }

func newTokenLogin(address net.Addr) tokenLogin {
	_, port, _ := net.SplitHostPort(address.String()) // all ports of a host share its cookies
	return tokenLogin{cookie: "rgen_dashboard_" + port, token: rand.Text()}
}

func (t tokenLogin) query() string { return "?token=" + t.token }

func (t tokenLogin) admits(r *http.Request) bool {
	cookie, err := r.Cookie(t.cookie)
	return err == nil && isSecret(cookie.Value, t.token)
}

func (t tokenLogin) answers(w http.ResponseWriter, r *http.Request) bool {
	switch query := r.URL.Query(); {
	case r.Method == http.MethodGet && isSecret(query.Get("token"), t.token):
		http.SetCookie(w, &http.Cookie{Name: t.cookie, Value: t.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		query.Del("token") // or it would be in every link that the visitor shares
		w.Header().Set("Location", "?"+query.Encode())
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusSeeOther)
	case !t.admits(r):
		http.Error(w, "Open the URL that rgen dashboard has printed, with its token.", http.StatusForbidden)
	default:
		return false
	}
	return true
}
