package job

import (
	"syncd/internal/batch"
	"syncd/internal/plan"
)

// An outagePolicy is how a run treats a connection that hangs or fails.
type outagePolicy struct {
	// isMonitored makes the run maintain CodeConnectionFailing, and call onFailing, if set, while that lasts.
	isMonitored bool
	onFailing   func()
	// preflights, if set, keeps the run from waiting for a connection that records can bypass.
	preflights *plan.Preflights
}

// An outageMemory is what one job's runs in this process have learned about connections that are down.
type outageMemory struct {
	preflights plan.Preflights
	// outages is used under the job's lock.
	outages batch.Outages
}

func (r *Runner) getOutageMemory(jobName string) *outageMemory {
	memory, _ := r.outageMemories.LoadOrStore(jobName, &outageMemory{})
	return memory.(*outageMemory)
}
