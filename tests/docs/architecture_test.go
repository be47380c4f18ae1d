package docs

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

func TestArchitectureShowsTheRealBytesOfAPut(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	var request redistest.Command
	sent := proxy.Count(func(c redistest.Command) bool {
		put := c.Name() == "evalsha" && slices.Contains(c, "shop:v1:map:{Users}")
		if put {
			request = c
		}
		return put
	})
	c, _ := runtime.New(rdb, runtime.Prefix("shop"))
	defer func() { _ = c.Close() }()
	type user struct {
		Name string `json:"name"`
	}
	users := collection.NewMap[int64](c, runtime.Name{Object: "Users"}, collection.Config[user]{})
	if err := users.Put(t.Context(), 7, user{"Ann"}); err != nil || sent() != 1 {
		t.Fatal(sent(), err)
	}

	// The script's digest and the client's id differ from run to run, and only their lengths are shown.
	varying := regexp.MustCompile(`[0-9a-f]{40}|[A-Z2-7]{16}`)
	want := fmt.Sprintf(`\n\*%d\b.*`, len(request))
	for _, arg := range request {
		text := strconv.QuoteToASCII(arg)
		text = varying.ReplaceAllString(regexp.QuoteMeta(text[1:len(text)-1]), `[A-Z]+`)
		want += fmt.Sprintf(`\n\$%d +%s(  .*)?`, len(arg), text)
	}
	if !regexp.MustCompile(want).Match(page) {
		t.Errorf("the request is now %s", strings.ReplaceAll(fmt.Sprintf("%q", request), `" "`, "\n"))
	}
}
