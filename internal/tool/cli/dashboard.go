package cli

import (
	"context"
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
interrupted. It only reads, unless --allow-changes is given. Open the URL that
it prints: the token in it admits your browser.

To listen on more than loopback, set ` + passwordVariable + `. Browsers then ask
for it, with any user name, and need no token. It travels unencrypted, so put TLS
in front.`,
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
		if err := c.configureDashboard(cmd, &config); err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close() //nolint:errcheck // serve has closed it, unless it never began
		var visitors login = passwordLogin(password)
		if password == "" {
			visitors, config.Hosts = newTokenLogin(listener.Addr()), append(config.Hosts, "localhost")
		}
		config.Authorize = visitors.admits
		handler, err := dashboard.New(config)
		if err != nil {
			return err
		}
		defer handler.Close() //nolint:errcheck // it holds nothing
		mode := "read-only"
		if config.AllowChanges {
			mode = "changes allowed"
		}
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		say(cmd.OutOrStdout(), "The dashboard of %s, prefix %s, is at http://%s/%s (%s)",
			c.config.Redis.Address, c.config.Prefix, listener.Addr(), visitors.query(), mode)
		return serve(ctx, listener, behind(visitors, handler))
	}
	return cmd
}

func (c *connection) configureDashboard(cmd *cobra.Command, config *dashboard.Config) error {
	s, err := c.file.load()
	if err == nil {
		config.Schema, err = os.ReadFile(s.File)
	}
	if err == nil {
		err = c.connect(cmd, s)
	}
	if err != nil {
		return err
	}
	config.Redis, config.Quorum = c.config.Redis.Client, oncall.Clients(c.config.Quorum)
	config.Prefix, config.OneSlotPerScript = c.config.Prefix, c.oneSlot
	return nil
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
