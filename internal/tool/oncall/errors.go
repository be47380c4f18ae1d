package oncall

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/runtime"
)

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isTimeout(err error) bool {
	timeout, _ := errors.AsType[net.Error](err)
	return errors.Is(err, os.ErrDeadlineExceeded) || timeout != nil && timeout.Timeout()
}

// isBusy reports whether a server has refused a command only for now, whatever the command.
func isBusy(err error) bool { return redis.IsLoadingError(err) || redis.HasErrorPrefix(err, "BUSY ") }

// unreachable reports whether err is about the connection, and not about one object.
func unreachable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	_, explained := errors.AsType[Outage](err)
	return network || explained || errors.Is(err, runtime.ErrUnavailable) || redis.IsAuthError(err) || isBusy(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, context.Canceled)
}

// explain words a failure to talk to a server in one line.
func explain(a Address, err error) error {
	if err == nil {
		return nil
	}
	// A server that lacks AUTH or HELLO quotes their arguments, the password among them.
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	text, _, _ = strings.Cut(text, "\n")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	advice := ""
	switch {
	case strings.Contains(text, "WRONGPASS"), strings.Contains(text, "NOAUTH"):
		if a.topology == sentinel {
			advice = " (the URL's user part is for Sentinel, and ?username= and ?password= are for Redis)"
		}
		if a.plusInPassword {
			advice = " (a + in ?password= stands for a space; write it as %2B)"
		}
		if strings.Contains(text, "NOAUTH") {
			return fmt.Errorf("%s needs a password%s", a, advice)
		}
		return fmt.Errorf("%s refused the user name or password%s", a, advice)
	case strings.Contains(text, "cluster support disabled"):
		return fmt.Errorf("%s is not a cluster; drop +cluster from the scheme", a)
	case a.topology == sentinel && errors.Is(err, redis.Nil):
		return fmt.Errorf("%s knows no primary of that master_name", a)
	case untrusted:
		advice = " (--cacert names an authority to trust)"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		if text = "it closed the connection"; a.tls == nil {
			advice = " (if it needs TLS, the scheme starts with rediss)"
		}
	case errors.Is(err, syscall.ECONNREFUSED):
		text = "connection refused"
	case isTimeout(err):
		text = "no answer in time"
	case isReply(err):
		return fmt.Errorf("%s answered: %s", a, text)
	}
	return fmt.Errorf("cannot reach %s: %s%s", a, strings.TrimPrefix(text, "redis: "), advice)
}

// An Outage is an error about the connection, and not about one object.
type Outage struct{ error }

// explain words a failure of the connection. It leaves other errors as they are, and so too that of
// a write that may have happened.
func (s *Session) explain(err error) error {
	if _, explained := errors.AsType[Outage](err); !explained && unreachable(err) && !errors.Is(err, runtime.ErrOutcomeUnknown) {
		return Outage{explain(s.config.Redis.Address, err)}
	}
	return err
}

// reason words the failure of a call whose object the reader knows already.
func reason(err error) string {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		text, _, _ := strings.Cut(reply.Error(), " script: ") // what follows is its hash and a line
		return text
	}
	if cause := errors.Unwrap(err); cause != nil {
		return cause.Error()
	}
	return err.Error()
}
