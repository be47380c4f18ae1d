package oncall

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// answerTimeout is how long a server may take to accept a connection or to answer, unless the URL says.
const answerTimeout = 4 * time.Second

// The topologies, as the end of a URL's scheme and the answer to HELLO spell them.
const (
	standalone = "standalone"
	cluster    = "cluster"
	sentinel   = "sentinel"
)

// An Address is a Redis URL that is fit to connect to. It prints without its credentials.
type Address struct {
	shown    string
	topology string
	tls      *tls.Config // of the options that connect uses; nil without TLS
	connect  func() redis.UniversalClient

	plusInPassword bool // in the query, where it stands for a space
}

func (a Address) String() string { return a.shown }

// ParseAddress reads one of go-redis's URLs, whose scheme may end in +cluster or +sentinel. Its
// errors quote nothing of the URL, because in a malformed one the password can be anywhere.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	scheme, rest, _ := strings.Cut(text, "://")
	transport, topology, _ := strings.Cut(strings.ToLower(scheme), "+")
	overTCP := transport == "redis" || transport == "rediss"
	if scheme != "unix" && (!overTCP || topology != "" && topology != cluster && topology != sentinel) {
		return Address{}, errors.New("it must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS), or unix://")
	}
	u, err := url.Parse(transport + "://" + rest)
	if err != nil || strings.Contains(rest, "#") || overTCP && strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return Address{}, errors.New("it is malformed; check the port, and percent-encode any of @ / ? # % in a password")
	}
	named := u.Query().Get("master_name") != ""
	switch {
	case overTCP && u.Hostname() == "":
		return Address{}, errors.New("it names no host")
	case named != (topology == sentinel):
		return Address{}, errors.New("Sentinel needs both the scheme redis+sentinel:// and ?master_name=NAME") //nolint:staticcheck // a name
	case topology == "" && u.Query().Has("addr"):
		return Address{}, errors.New("several addresses need the scheme redis+cluster:// or redis+sentinel://")
	case topology == cluster && strings.Trim(u.Path, "/0") != "":
		return Address{}, errors.New("a cluster has only database 0")
	}
	a := Address{shown: strings.ToLower(scheme) + "://" + u.Host + u.Path, topology: cmp.Or(topology, standalone)}
	a.plusInPassword = plusInPassword.MatchString(u.RawQuery)
	if a.configure(u.String()) != nil {
		return Address{}, errors.New("its database number or one of its options is not valid")
	}
	return a, nil
}

var plusInPassword = regexp.MustCompile(`(^|&)password=[^&]*\+`)

// configure turns go-redis's retries off: somebody is waiting for the error.
func (a *Address) configure(text string) error {
	switch a.topology {
	case cluster:
		o, err := redis.ParseClusterURL(text)
		if err != nil {
			return err
		}
		o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, answerTimeout), cmp.Or(o.ReadTimeout, answerTimeout)
		o.DialerRetries, o.MaxRetries, o.ContextTimeoutEnabled = 1, -1, true
		a.tls, a.connect = o.TLSConfig, func() redis.UniversalClient { return redis.NewClusterClient(o) }
	case sentinel:
		o, err := redis.ParseFailoverURL(text)
		if err != nil {
			return err
		}
		o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, answerTimeout), cmp.Or(o.ReadTimeout, answerTimeout)
		o.DialerRetries, o.MaxRetries, o.ContextTimeoutEnabled = 1, -1, true
		if o.TLSConfig != nil {
			o.TLSConfig.ServerName = "" // each Sentinel and the primary prove their own name
		}
		a.tls, a.connect = o.TLSConfig, func() redis.UniversalClient { return redis.NewFailoverClient(o) }
	default:
		o, err := redis.ParseURL(text)
		if err != nil {
			return err
		}
		o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, answerTimeout), cmp.Or(o.ReadTimeout, answerTimeout)
		o.DialerRetries, o.MaxRetries, o.ContextTimeoutEnabled = 1, -1, true
		a.tls, a.connect = o.TLSConfig, func() redis.UniversalClient { return redis.NewClient(o) }
	}
	return nil
}

// Certificates names PEM files for TLS. Without CA, the system's authorities are trusted.
type Certificates struct{ CA, Cert, Key string }

func (c Certificates) apply(a Address) error {
	if c == (Certificates{}) {
		return nil
	}
	if a.tls == nil {
		return fmt.Errorf("certificates were given, but %s does not use TLS; its scheme would start with rediss", a)
	}
	if c.CA != "" {
		pem, err := os.ReadFile(c.CA)
		if err != nil {
			return err
		}
		if a.tls.RootCAs = x509.NewCertPool(); !a.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", c.CA)
		}
	}
	if c.Cert != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return fmt.Errorf("client certificate: %w", err)
		}
		a.tls.Certificates = []tls.Certificate{pair}
	}
	return nil
}

var secretURL = regexp.MustCompile(`(?i)((?:rediss?|unix)(?:\+\w+)?://)[^\s,](?:.*@|\S*password=)[^\s"]*`)

// HasSecret reports whether text holds a Redis URL with credentials.
func HasSecret(text string) bool { return secretURL.MatchString(text) }

// Redact hides Redis URLs with credentials in a message that quotes the command line.
func Redact(message string) string { return secretURL.ReplaceAllString(message, "$1***") }
