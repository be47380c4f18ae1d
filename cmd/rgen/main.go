// Rgen turns a schema of Redis objects into a typed Go package. Run
// "rgen --help" for its commands.
package main

import (
	"context"
	"os"

	"github.com/rgen/rgen/internal/tool/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
