package script_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/redistest"
)

// echoOp replies with its keys and arguments, and notes them in a list when it commits.
var echoOp = script.Load(fstest.MapFS{"lua/echo.lua": {Data: []byte(`
return function(keys, ...)
	  local args = table.concat({ ... }, ',')
	  local function echo() return table.concat(keys, ',') .. '|' .. args end
	  return echo(), function() redis.call('RPUSH', 'list', echo()) end
	end`)}}, "echo", script.Writes)

// randomSteps returns steps that tend to resemble the one before them, and the echo of each.
func randomSteps(r *rand.Rand, n int) (steps []script.Step, echoes []string) {
	var keys, args []string
	vary := func(words []string, least int) []string {
		length := max(len(words), least)
		if r.IntN(4) == 0 {
			length = least + r.IntN(4) + 300*(r.IntN(30)/29)
		}
		words = slices.Clone(words[:min(r.IntN(2*length+1), length, len(words))])
		for len(words) < length {
			words = append(words, []string{"", "a", "b", "0+1:"}[r.IntN(4)])
		}
		return words
	}
	for range n {
		keys, args = vary(keys, 1), vary(args, 0)
		step := script.Step{Op: echoOp, Keys: keys}
		for _, arg := range args {
			if r.IntN(10) == 0 {
				step.Args = append(step.Args, []byte(arg))
			} else {
				step.Args = append(step.Args, arg)
			}
		}
		steps, echoes = append(steps, step), append(echoes, strings.Join(keys, ",")+"|"+strings.Join(args, ","))
	}
	return steps, echoes
}

func TestEachCallOfABatchGetsItsOwnKeysArgumentsAndReply(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		s := newSender(t, rdb)
		for seed := range uint64(40) {
			steps, echoes := randomSteps(rand.New(rand.NewPCG(seed, 0)), int(seed)+1)
			if seed == 0 { // more than one header can count
				steps, echoes = slices.Repeat(steps, 300), slices.Repeat(echoes, 300)
			}
			var calls []*script.Call
			for _, step := range steps {
				calls = append(calls, script.Run(step))
			}
			if got := outcomes(t.Context(), s, calls...); !slices.Equal(got, echoes) {
				t.Fatalf("seed %d: got %q, want %q", seed, got, echoes)
			}
		}
	})
}

func TestEachStepOfAnAtomicCallCommitsWithItsOwnKeysAndArguments(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		s := newSender(t, rdb)
		for seed := range uint64(20) {
			steps, echoes := randomSteps(rand.New(rand.NewPCG(seed, 0)), 12)
			rdb.Del(t.Context(), "list")
			got := outcomes(t.Context(), s, script.Atomic(steps[:1]...), script.Atomic(steps[1:7]...), script.Atomic(steps[7:]...))
			if fmt.Sprint(got) != "[  ]" {
				t.Fatalf("seed %d: got %q", seed, got)
			}
			wantList(t, rdb, echoes...)
		}
	})
}
