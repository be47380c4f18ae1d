// Package recipes_test runs the programs of docs/recipes.md on the embedded server.
package recipes_test

import (
	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/embedded"
)

// open returns a store on a server of its own, and a function that closes both.
func open() (*store.Store, *embedded.Server, func()) {
	server := must.Get(embedded.Start())
	s := must.Get(store.New(server.Client()))
	return s, server, func() {
		must.Do(s.Close())
		server.Close()
	}
}
