package job

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"syncd/internal/shutdown"
)

// HeartbeatInterval is how often a run stores its progress and calls Runner.OnHeartbeat.
const HeartbeatInterval = 5 * time.Second

// startHeartbeat stores the run's progress until stop is called, so that other processes can tell a
// long run from one that hangs. It writes nothing for a run that is shorter than HeartbeatInterval.
func startHeartbeat(ctx context.Context, env *environment) (stop func()) {
	startedAt, progress := env.report.Started, env.options.Progress
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		progressAt, lastCount, lastCompletedCount := startedAt, int64(0), int64(0)
		for shutdown.Sleep(ctx, HeartbeatInterval) == nil {
			completedCount := progress.CompletedCount.Load()
			count := completedCount + progress.Read.Load() + progress.BulkRowCount.Load()
			if count != lastCount {
				progressAt = time.Now()
			}
			err := env.state.SetProgress(ctx, *cmp.Or(progress.polledAt.Load(), &startedAt), progressAt)
			// A run that completes records in two intervals shows that the previous run's failure is resolved.
			if lastCompletedCount > 0 && completedCount > lastCompletedCount {
				err = errors.Join(err, env.state.ClearProblems(ctx, CodeRunFailed))
			}
			if err != nil && ctx.Err() == nil {
				env.runner.Log.Debug("cannot store the progress of a run", "job", env.spec.Name, "error", err)
			}
			lastCount, lastCompletedCount = count, completedCount
			if env.runner.OnHeartbeat != nil {
				env.runner.OnHeartbeat(ctx, env.spec)
			}
		}
	})
	return func() {
		cancel()
		group.Wait()
	}
}
