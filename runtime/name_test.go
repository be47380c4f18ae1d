package runtime_test

import (
	"strings"
	"testing"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestAKeyFieldThatJSONHidesIsRefused(t *testing.T) {
	type user struct {
		ID   int `json:"-"`
		Name string
	}
	type tenant struct{ Owner *user }
	type settled struct {
		ID   int `json:"-" msgpack:"id"`
		Note int `json:"-" msgpack:"-"`
	}
	c, err := runtime.New(embedded.ForTest(t).Client())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()

	for id := range 2 {
		added, err := collection.NewSet[settled](c, runtime.Name{Object: "Settled"}, collection.SetConfig{}).Add(t.Context(), settled{ID: id})
		if !added || err != nil {
			t.Fatalf("added: %t (%v)", added, err)
		}
	}
	users := runtime.Name{Object: "Users"}
	_, asMember := collection.NewSet[user](c, users, collection.SetConfig{}).Add(t.Context(), user{Name: "sam"})
	_, _, asKey := collection.NewMap[user](c, users, collection.Config[int]{}).Get(t.Context(), user{1, "sam"})
	users.Params = []runtime.Param{runtime.ParamOf("of", tenant{})}
	_, asParam := collection.NewSet[int](c, users, collection.SetConfig{}).Len(t.Context())
	for _, err := range []error{asMember, asKey, asParam} {
		if err == nil || !strings.Contains(err.Error(), "user.ID is tagged") || !strings.Contains(err.Error(), "`msgpack:\"ID\"` to store it, or `msgpack:\"-\"`") {
			t.Errorf("got %v, want a refusal that names both tags", err)
		}
	}
}
