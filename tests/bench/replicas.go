package main

import (
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
)

func replicated(s *scope) site {
	primary := redistest.Start(s)
	primary.AddReplicas(1)
	return siteOf(s, primary)
}

// replicaRows show what the wait for a replica costs.
func replicaRows() []row {
	beside := func(work string, rgen func(*run) result) row {
		unwaited := func(r *run) result {
			r.options = []runtime.Option{runtime.WaitReplicas(0, 0)}
			return rgen(r)
		}
		return row{work, rgen, []peer{{"rgen with WaitReplicas(0, 0)", unwaited}}}
	}
	return []row{
		beside("Lock + unlock, 64 goroutines", ownKeys(64, rgenMutex)),
		beside("Offer, 64 goroutines", func(r *run) result {
			s := r.store()
			return hammer(64, func(int, int64) { must(s.Jobs.Offer(ctx, payload)) })
		}),
	}
}
