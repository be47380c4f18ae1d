package lock

import (
	"testing"
)

func TestALateReplyDoesNotUndoAnEviction(t *testing.T) {
	t.Parallel()
	waiter := &ticket{id: "a"}
	in := &inbox{tickets: map[string]*ticket{waiter.id: waiter}}
	in.Message("a 0")
	in.deliver("a 7")
	if token := in.grant(waiter); token != 0 || !waiter.evicted {
		t.Fatalf("the evicted ticket has token %d", token)
	}
}
