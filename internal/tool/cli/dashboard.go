package cli

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rgen/rgen/dashboard"
	"github.com/rgen/rgen/internal/tool/oncall"
)

const passwordVariable = "RGEN_DASHBOARD_PASSWORD"

func dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve web pages that show the queues, locks and collections",
		Long: `Dashboard serves live pages about the objects of the schema until it is
interrupted. It only reads, unless --allow-changes is given.

To listen on more than loopback, set ` + passwordVariable + `. Browsers then ask
for it, with any user name. It travels unencrypted, so put TLS in front.`,
		Example:           "  rgen dashboard --redis redis://localhost:6379\n  rgen dashboard --listen 127.0.0.1:9000 --allow-changes",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := addConnection(cmd)
	c.addQuorum(cmd)
	var config dashboard.Config
	listen := cmd.Flags().String("listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	cmd.Flags().BoolVar(&config.AllowChanges, "allow-changes", false, "offer to pause, abort, requeue, purge, trigger and unlock")
	cmd.Flags().StringArrayVar(&config.Hosts, "host", nil, "answer only to this host `NAME` and to localhost; repeat it for several")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		password := os.Getenv(passwordVariable)
		address, err := net.ResolveTCPAddr("tcp", *listen)
		switch {
		case err != nil:
			return usagef("--listen: %w", err)
		case password == "" && !address.IP.IsLoopback():
			return usagef("other machines could reach %s, so set a password in %s", *listen, passwordVariable)
		}
		defer c.close()
		handler, err := c.newDashboard(cmd, config, password)
		if err != nil {
			return err
		}
		defer handler.Close() //nolint:errcheck // it holds nothing
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return err
		}
		mode := "read-only"
		if config.AllowChanges {
			mode = "changes allowed"
		}
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		say(cmd.OutOrStdout(), "The dashboard of %s, prefix %s, is at http://%s/ (%s)", c.config.Redis.Address, c.config.Prefix, listener.Addr(), mode)
		return serve(ctx, listener, withPassword(password, handler))
	}
	return cmd
}

func (c *connection) newDashboard(cmd *cobra.Command, config dashboard.Config, password string) (*dashboard.Handler, error) {
	s, err := c.file.load()
	if err == nil {
		config.Schema, err = os.ReadFile(s.File)
	}
	if err == nil {
		err = c.connect(cmd, s)
	}
	if err != nil {
		return nil, err
	}
	config.Redis, config.Quorum = c.config.Redis.Client, oncall.Clients(c.config.Quorum)
	config.Prefix, config.OneSlotPerScript = c.config.Prefix, c.oneSlot
	if password != "" {
		config.Authorize = func(r *http.Request) bool { return hasPassword(r, password) }
	}
	return dashboard.New(config)
}

func hasPassword(r *http.Request, password string) bool {
	_, given, _ := r.BasicAuth()
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(password)) // so that the time tells nothing of its length
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// withPassword has browsers ask for the password, if there is one.
func withPassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if password != "" && !hasPassword(r, password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="rgen dashboard", charset="UTF-8"`)
			http.Error(w, "The dashboard needs its password.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// serve answers requests until ctx ends, and then lets those that are under way finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
