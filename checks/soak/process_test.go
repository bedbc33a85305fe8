package soak

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// A killPlan determines when a process is killed.
type killPlan struct {
	isDaemon bool
	flags    []string
	// timeout is the time after which the process is killed in any case.
	timeout time.Duration
	// rowNumber, if not 0, is the row at which the database's response is truncated. After
	// delay the process is killed or, with disconnectOnly, only loses the connection.
	rowNumber      int64
	disconnectOnly bool
	// writeNumber, if not 0, is the write request during whose phase the process is killed.
	// With countsOnlyDeletes, other write requests have no number.
	writeNumber       int64
	countsOnlyDeletes bool
	phase             writePhase
	delay             time.Duration
}

// A writePhase is a point in the handling of a write request.
type writePhase int

const (
	// beforeApply kills at once and applies the write after the delay, when the next process may be running.
	beforeApply writePhase = iota
	// beforeResponse applies the write, discards the response and kills.
	beforeResponse
	// afterResponse kills after the delay, about when the result is being saved.
	afterResponse
)

// generateKillPlan returns a random plan for a process that is expected to read about rowCount rows.
// extraTimeout is added to the timeout of plans that wait for a row or a write.
func generateKillPlan(random *rand.Rand, extraTimeout time.Duration, rowCount int64) killPlan {
	plan := killPlan{
		isDaemon: random.IntN(4) == 0,
		timeout:  extraTimeout + randomDuration(random, 300*time.Millisecond, 600*time.Millisecond),
	}
	percentile := random.IntN(100)
	switch {
	case percentile < 28:
		plan.rowNumber, plan.disconnectOnly = 1+random.Int64N(max(rowCount, 100)), percentile < 3
		plan.delay = randomDuration(random, 0, 10*time.Millisecond)
	case percentile < 50:
		plan.writeNumber, plan.phase = pickWriteNumber(random), beforeApply
		plan.delay = randomDuration(random, 0, lateWriteDelay)
	case percentile < 70:
		plan.writeNumber, plan.phase = pickWriteNumber(random), beforeResponse
	case percentile < 80:
		plan.writeNumber, plan.phase = pickWriteNumber(random), afterResponse
		plan.delay = randomDuration(random, 0, 3*time.Millisecond)
	case percentile < 97:
		plan.timeout = randomDuration(random, 0, 400*time.Millisecond)
	default:
		plan.timeout = randomDuration(random, time.Second, callTimeout+time.Second)
	}
	return plan
}

// pickWriteNumber is exponentially distributed, so that even a small run usually makes that write.
func pickWriteNumber(random *rand.Rand) int64 { return 1 + int64(2*random.ExpFloat64()) }

// A killCause is the cancellation cause of a process's context, and the name of the counter of such kills.
type killCause string

func (c killCause) Error() string { return string(c) }

// A process is what a host and its proxies know about one syncd process.
type process struct {
	plan killPlan
	// Cancelling ctx kills the process, and exited is closed after it has ended.
	ctx    context.Context
	cancel context.CancelCauseFunc
	exited chan struct{}

	rowCount, writeCount, inFlightWriteCount atomic.Int64
	wasDisconnected                          atomic.Bool
}

func newProcess(plan killPlan) *process {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &process{plan: plan, ctx: ctx, cancel: cancel, exited: make(chan struct{})}
}

// kill returns after the process has exited.
func (p *process) kill() {
	if p.inFlightWriteCount.Load() > 0 {
		p.cancel(killCause(killsDuringWrite))
	}
	p.cancel(nil)
	<-p.exited
}
