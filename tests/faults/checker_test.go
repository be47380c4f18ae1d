package faults

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestCheckersRejectBadHistories(t *testing.T) {
	t.Parallel()
	op := func(input, output any, call, ret int64) porcupine.Operation {
		return porcupine.Operation{Input: input, Output: output, Call: call, Return: ret}
	}
	mutex := func(ops ...porcupine.Operation) error { return linearizable(mutexModel, ops) }
	register := func(ops ...porcupine.Operation) error { return linearizable(registerModel, ops) }
	spans := func(spans ...span) error { return exclusive(spans) }
	events := func(events ...event) error { return delivered(events) }
	var (
		add, get = request{verb: "Add", arg: 1}, request{verb: "Get"}
		set      = op(request{verb: "TrySet", arg: 2}, answer{ok: true}, 0, 1)
		down     = request{verb: "CountDown"}
		offered  = event{kind: "offered"}
		ended    = event{kind: "ended", to: 9}
		one      = []string{"1"}
	)
	held := func(from, to int64) event { return event{kind: "held", from: from, to: to} }

	// Each bad history differs from the good one beside it in one point.
	for name, pair := range map[string][2]error{
		"mutex with two holders": {
			mutex(op(turn{1, false}, nil, 0, 1), op(turn{1, true}, nil, 2, never), op(turn{2, false}, nil, 3, 4)),
			mutex(op(turn{1, false}, nil, 0, 1), op(turn{1, true}, nil, 5, never), op(turn{2, false}, nil, 3, 4)),
		},
		"mutex whose token falls": {
			mutex(op(turn{2, false}, nil, 0, 1), op(turn{2, true}, nil, 2, 3), op(turn{3, false}, nil, 4, 5)),
			mutex(op(turn{2, false}, nil, 0, 1), op(turn{2, true}, nil, 2, 3), op(turn{1, false}, nil, 4, 5)),
		},
		"unknown Add counted twice": {
			register(op(add, nil, 0, never), op(get, answer{1, true}, 1, 2)),
			register(op(add, nil, 0, never), op(get, answer{2, true}, 1, 2)),
		},
		"confirmed Add lost": {
			register(op(add, nil, 0, never), op(get, answer{}, 2, 3)),
			register(op(add, answer{value: 1}, 0, 1), op(get, answer{}, 2, 3)),
		},
		"latch counted down twice": {
			register(set, op(down, answer{value: 1}, 2, 3)),
			register(set, op(down, answer{value: 0}, 2, 3)),
		},
		"latch that opens early": {
			register(set, op(request{verb: "Wait"}, answer{ok: true}, 0, 3)),
			register(set, op(request{verb: "Wait"}, answer{ok: true}, 2, 3)),
		},
		"writer beside a reader": {
			spans(span{"rw", 1, 9, 0, 5, 1}, span{"rw", 1, 9, 1, 2, 2}),
			spans(span{"rw", 1, 9, 0, 5, 1}, span{"rw", 9, 9, 1, 2, 2}),
		},
		"too many permits": {
			spans(span{"s", 1, 3, 0, 5, 1}, span{"s", 1, 3, 1, 5, 2}, span{"s", 1, 3, 2, 5, 3}),
			spans(span{"s", 1, 3, 0, 5, 1}, span{"s", 1, 3, 1, 5, 2}, span{"s", 2, 3, 2, 5, 3}),
		},
		"two holders without tokens": {
			spans(span{"a", 1, 1, 0, 5, 0}, span{"b", 1, 1, 1, 5, 0}),
			spans(span{"a", 1, 1, 0, 5, 0}, span{"a", 1, 1, 1, 5, 0}),
		},
		"token repeated": {
			spans(span{"a", 1, 1, 0, 1, 1}, span{"a", 1, 1, 2, 3, 2}),
			spans(span{"a", 1, 1, 0, 1, 1}, span{"a", 1, 1, 2, 3, 1}),
		},
		"message lost":            {events(event{kind: "offered", unsure: true}), events(offered)},
		"message from nowhere":    {events(offered, ended), events(ended)},
		"message ended twice":     {events(offered, ended, event{kind: "ended", unsure: true}), events(offered, ended, ended)},
		"message held twice":      {events(offered, held(1, 3), held(4, 5), ended), events(offered, held(1, 3), held(2, 5), ended)},
		"message held after ack":  {events(offered, held(7, 8), ended), events(offered, held(10, 11), ended)},
		"message in two states":   {inOneState(one, one, nil), inOneState(one, one, one)},
		"message in none of them": {inOneState(one, nil, one), inOneState(one, nil, nil)},
	} {
		if pair[0] != nil || pair[1] == nil {
			t.Errorf("%s: the good history gives %v, and the bad one %v", name, pair[0], pair[1])
		}
	}
}
