package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A connection is the flags of a command that talks to Redis.
type connection struct {
	file         *schemaFile
	url, prefix  string
	quorum       []string
	certificates oncall.Certificates
	oneSlot      bool
	undeclared   bool
	scanLimit    int

	config  oncall.Config   // once connected
	session *oncall.Session // once open
}

func addConnection(cmd *cobra.Command) *connection {
	c := &connection{file: addSchemaFile(cmd), scanLimit: oncall.DefaultScanLimit}
	flags := cmd.Flags()
	flags.StringVar(&c.url, "redis", "", "the `URL`: redis://, redis+sentinel:// or redis+cluster://, with rediss for TLS (default $REDIS_URL)")
	flags.StringVar(&c.prefix, "prefix", "", "the `PREFIX` of the keys, if the application overrides the schema's")
	flags.StringVar(&c.certificates.CA, "cacert", "", "a PEM `FILE` of authorities to trust for TLS")
	flags.StringVar(&c.certificates.Cert, "cert", "", "a PEM `FILE` with a client certificate for TLS")
	flags.StringVar(&c.certificates.Key, "key", "", "a PEM `FILE` with the client certificate's key")
	flags.BoolVar(&c.oneSlot, "one-slot-per-script", false, "for a proxy that shards by key, as runtime.OneSlotPerScript is")
	cmd.MarkFlagsRequiredTogether("cert", "key")
	return c
}

// addQuorum is for the commands that have to do with quorum locks.
func (c *connection) addQuorum(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&c.quorum, "quorum", nil, "the `URL` of a server of quorum locks; repeat it for each (default $REDIS_QUORUM_URLS)")
}

// addUndeclared is for the commands that have to do with topics.
func (c *connection) addUndeclared(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.undeclared, "undeclared", false, "the name is that of a Watermill topic which the schema lacks")
}

// load returns the schema and the target that args name. An undeclared topic needs no schema file.
func (c *connection) load(families []model.Family, args []string) (s *model.Schema, target oncall.Target, err error) {
	named := c.file.path != ""
	s, err = c.file.load()
	switch {
	case !c.undeclared && err == nil && len(args) > 0:
		target, err = oncall.Select(s, args, families...)
	case !c.undeclared:
	case len(args) != 1:
		err = usagef("--undeclared takes one name, as Watermill has it")
	case err == nil:
		target = oncall.Undeclared(args[0])
	case !named && errors.Is(err, errNoSchema):
		s, target, err = &model.Schema{Prefix: keyspace.DefaultPrefix}, oncall.Undeclared(args[0]), nil
	}
	return s, target, err
}

// addresses returns that of the main Redis, and then those of the quorum.
func (c *connection) addresses(cmd *cobra.Command) ([]oncall.Address, error) {
	// An empty --redis is an unset shell variable, and must not mean some other server.
	url, source := c.url, "--redis"
	if !cmd.Flags().Changed("redis") {
		url, source = os.Getenv("REDIS_URL"), "REDIS_URL"
	}
	if url == "" {
		return nil, usagef("the address of Redis is needed: give --redis URL, or set REDIS_URL")
	}
	main, err := oncall.ParseAddress(url)
	if err != nil {
		return nil, usagef("%s: %w", source, err)
	}
	if c.quorum == nil && cmd.Flags().Lookup("quorum") != nil {
		c.quorum = strings.Fields(os.Getenv("REDIS_QUORUM_URLS"))
	}
	addresses := []oncall.Address{main}
	for i, url := range c.quorum {
		address, err := oncall.ParseAddress(url)
		if err != nil {
			return nil, usagef("quorum server %d: %w", i+1, err)
		}
		addresses = append(addresses, address)
	}
	if n := len(c.quorum); n == 1 || n == 2 {
		return nil, usagef("a quorum has at least 3 servers; give --quorum for each")
	}
	return addresses, nil
}

// connect fills in c.config. The servers of a quorum are not tried, since some may be down.
func (c *connection) connect(cmd *cobra.Command, s *model.Schema) error {
	c.config = oncall.Config{Schema: s, Prefix: s.Prefix, OneSlot: c.oneSlot, ScanLimit: c.scanLimit}
	if cmd.Flags().Changed("prefix") {
		if err := keyspace.CheckPrefix(c.prefix); err != nil {
			return usagef("--prefix: %w", err)
		}
		c.config.Prefix = c.prefix
	}
	addresses, err := c.addresses(cmd)
	if err != nil {
		return err
	}
	logging.Disable() // go-redis would print what the errors say anyway
	for i, address := range addresses {
		server, err := oncall.Dial(address, c.certificates)
		switch {
		case err != nil:
			return err
		case i == 0:
			c.config.Redis = server
		default:
			c.config.Quorum = append(c.config.Quorum, server)
		}
	}
	return c.config.Redis.Ping(cmd.Context())
}

// close gives up whatever connect and run have made.
func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
	}
	for _, server := range append(c.config.Quorum, c.config.Redis) {
		if server.Client != nil {
			_ = server.Client.Close() // nothing is held in Redis
		}
	}
}

// run reads the arguments "NAME [PARAM...]", connects only if they are right, and calls work.
func (c *connection) run(cmd *cobra.Command, families []model.Family, args []string, work func(*oncall.Session, oncall.Target) error) error {
	defer c.close()
	s, target, err := c.load(families, args)
	if err == nil {
		err = c.connect(cmd, s)
	}
	if err == nil {
		c.session, err = oncall.New(c.config)
	}
	if err != nil {
		return err
	}
	return work(c.session, target)
}

// completeTarget offers the names of some families' objects, and then of the object's params.
func (c *connection) completeTarget(families ...model.Family) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		s, err := c.file.load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var words []string
		if len(args) == 0 {
			for _, name := range oncall.Names(s, families...) {
				words = append(words, phrase.Printable(name))
			}
			return words, cobra.ShellCompDirectiveNoFileComp
		}
		if target, err := oncall.Select(s, args, families...); err == nil {
			for _, p := range target.Open() {
				words = append(words, phrase.Printable(p.Name)+"=")
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// needsName is the Args of a command that acts on one object.
func needsName(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name the %s", what)
		}
		return nil
	}
}

// addLimit adds --limit, and returns the function that reads it.
func addLimit(cmd *cobra.Command, usage string) func() (int, error) {
	limit := cmd.Flags().Int("limit", 20, usage)
	return func() (int, error) {
		if *limit < 1 {
			return 0, usagef("--limit is at least 1")
		}
		return *limit, nil
	}
}

// addConfirmation adds --yes, and returns the function that asks unless it is given.
func addConfirmation(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return func(question string) error {
		if *yes {
			return nil
		}
		cmd.PrintErr(phrase.Printable(question), " [y/N] ")
		line, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case answer == "y" || answer == "yes":
			return nil
		case err != nil && answer == "":
			cmd.PrintErrln()
			return errors.New("there was no answer, so nothing was changed; --yes skips the question")
		}
		return errors.New("nothing was changed")
	}
}
