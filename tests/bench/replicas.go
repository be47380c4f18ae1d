package main

import (
	"slices"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
)

func replicated(s *scope) site {
	primary := redistest.Start(s)
	primary.AddReplicas(1)
	return siteOf(s, primary)
}

// replicaRows show what a replica costs, and how much of that is the wait. No peer waits.
func replicaRows() []row {
	beside := func(work string, rgen func(*run) result, peers ...peer) []row {
		unwaited := func(r *run) result {
			r.options = []runtime.Option{runtime.WaitReplicas(0, 0)}
			return rgen(r)
		}
		unreplicated := func(r *run) result { return turn(standalone(&r.scope), rgen) }
		return []row{
			{work, rgen, peers},
			{work + ", against not waiting", rgen, []peer{{"rgen with WaitReplicas(0, 0)", unwaited}}},
			{work + ", against no replica", rgen, []peer{{"rgen", unreplicated}}},
		}
	}
	offer := func(r *run) result {
		s := r.store()
		return hammer(64, func(int, int64) { must(s.Jobs.Offer(ctx, payload)) })
	}
	return slices.Concat(
		beside("Lock + unlock, 64 goroutines", ownKeys(64, rgenMutex),
			peer{"redislock", ownKeys(64, redislockMutex)}, peer{"rueidislock", ownKeys(64, rueidisMutex(0))}),
		beside("Offer, 64 goroutines", offer, peer{"asynq", asynqOffers}),
	)
}
