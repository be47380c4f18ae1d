package recipes_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/docs/recipes/internal/after"
	"github.com/rgen/rgen/docs/recipes/internal/before"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/embedded"
)

// languageOf allows for mail from a process that does not know the field yet.
func languageOf(m after.Mail) string { return cmp.Or(m.Language, "en") }

func Example_rollingDeploy() {
	server := must.Get(embedded.Start())
	defer server.Close()
	old, next := must.Get(before.New(server.Client())), must.Get(after.New(server.Client()))
	defer func() { must.Do(errors.Join(old.Close(), next.Close())) }()
	ctx := context.Background()

	must.Get(old.Outgoing.Offer(ctx, before.Mail{To: "sales"}))
	d := must.Get(next.Outgoing.Take(ctx))
	fmt.Println("the new process mails", d.Value.Recipient, "in", languageOf(d.Value))
	must.Do(d.Ack(ctx))

	must.Get(next.Outgoing.Offer(ctx, after.Mail{Recipient: "support", Language: "de"}))
	fmt.Println("the old process mails", must.Get(old.Outgoing.Take(ctx)).Value.To)
	// Output:
	// the new process mails sales in en
	// the old process mails support
}
