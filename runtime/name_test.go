package runtime_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestAKeyFieldThatJSONHidesIsWarnedOfOnce(t *testing.T) {
	type user struct {
		ID   int `json:"-"`
		Name string
	}
	type tenant struct{ Owner *user }
	type settled struct {
		ID   int `json:"-" msgpack:"id"`
		Note int `json:"-" msgpack:"-"`
	}
	var log strings.Builder
	c, err := runtime.New(embedded.ForTest(t).Client(), runtime.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()

	for id := range 2 {
		added, err := collection.NewSet[settled](c, runtime.Name{Object: "Settled"}, collection.SetConfig{}).Add(t.Context(), settled{ID: id})
		if !added || err != nil || log.Len() > 0 {
			t.Fatalf("added: %t (%v), and logged %s", added, err, &log)
		}
	}
	for id := range 3 {
		name := runtime.Name{Object: "Users", Params: []runtime.Param{runtime.ParamOf("of", tenant{})}}
		if _, err := collection.NewSet[user](c, name, collection.SetConfig{}).Add(t.Context(), user{id, "sam"}); err != nil {
			t.Fatal(err)
		}
	}
	if got := log.String(); strings.Count(got, "user.ID is tagged") != 2 || !strings.Contains(got, "msgpack:") {
		t.Errorf("want one warning for the param and one for the member, got:\n%s", got)
	}
}
