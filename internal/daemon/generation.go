package daemon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/web"
)

// A generation is the supervisor of one version of the config, from its load to the next reload.
type generation struct {
	supervisor *supervisor
	monitor    *monitor
	// release closes the supervisor's runner.
	release func()

	// start sets drain, done and abort. done is closed when the supervisor and the monitor have returned.
	drain, done chan struct{}
	abort       context.CancelCauseFunc
	// isDrainOverdue is true if runs were still in progress after drainTimeout.
	isDrainOverdue atomic.Bool
}

func newGeneration(runner *job.Runner, memoryTriggers *memoryTriggerTable, release func()) *generation {
	return &generation{
		supervisor: newSupervisor(runner, memoryTriggers), monitor: &monitor{runner: runner}, release: release,
	}
}

func (g *generation) start(ctx context.Context, onReport func(*job.Report)) {
	g.drain, g.done = make(chan struct{}), make(chan struct{})
	ctx, g.abort = context.WithCancelCause(ctx)
	runner := g.supervisor.runner
	if err := recordStart(ctx, runner, runner.Config.Jobs, time.Now()); err != nil {
		runner.Log.Warn("cannot store the start of the daemon", "error", err)
	}
	g.monitor.refreshHealth(ctx)
	go func() {
		defer close(g.done)
		monitorCtx, cancel := shutdown.WithDrain(ctx, g.drain)
		defer cancel()
		var group sync.WaitGroup
		defer group.Wait()
		group.Go(func() { g.monitor.run(monitorCtx) })
		g.supervisor.run(ctx, g.drain, onReport)
	}()
}

// stop drains the runs in progress, aborts them after drainTimeout, and waits for them.
func (g *generation) stop() {
	close(g.drain)
	select {
	case <-g.done:
	case <-time.After(drainTimeout):
		g.isDrainOverdue.Store(true)
	}
	g.abort(shutdown.ErrDrained)
	<-g.done
}

// isResponsive reports whether the state responds within timeout, no run is more than
// timeout late, and aborted runs have returned. The duration of a run is irrelevant.
func (g *generation) isResponsive(ctx context.Context, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Any other error is a response, and a restart would not change it.
	err := g.supervisor.runner.Store.Ping(ctx)
	if errors.Is(err, context.DeadlineExceeded) || g.isDrainOverdue.Load() {
		return false
	}
	lateJobs := g.supervisor.listJobNames(func(activity web.Activity) bool {
		return !activity.NextRun.IsZero() && time.Since(activity.NextRun) > timeout
	})
	return len(lateJobs) == 0
}
