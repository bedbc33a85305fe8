package daemon

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/redact"
	"syncd/internal/shutdown"
	"syncd/internal/status"
)

// A monitor follows the health of the jobs of one config, which changes between runs too.
type monitor struct {
	runner *job.Runner
	// jobNames holds the jobs of each level, in config order. It is nil until the first refresh.
	jobNames atomic.Pointer[map[health.Level][]string]
	// reloadProblem is the message of health.CodeReloadRefused, or nil.
	reloadProblem atomic.Pointer[string]
}

// run refreshes the health, and calls the runner's OnHeartbeat for each job with a webhook, until ctx ends.
func (m *monitor) run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	repeat := func(task func()) {
		group.Go(func() {
			for shutdown.Sleep(ctx, job.HeartbeatInterval) == nil {
				task()
			}
		})
	}
	repeat(func() { m.refreshHealth(ctx) })
	for _, spec := range m.runner.Config.Jobs {
		// Each job has its own goroutine, so that an unreachable webhook delays no other.
		if spec.OnComplete != nil && m.runner.OnHeartbeat != nil {
			repeat(func() { m.runner.OnHeartbeat(ctx, spec) })
		}
	}
}

// refreshHealth sets jobNames. A job whose state cannot be read is failing. It also stores
// reloadProblem where that is missing, as it is after a successful reload on another host.
func (m *monitor) refreshHealth(ctx context.Context) {
	reader, jobNames := status.NewReader(m.runner, true), map[health.Level][]string{}
	for _, spec := range m.runner.Config.Jobs {
		current, err := reader.ReadJob(ctx, spec)
		if err != nil {
			current.Health = health.Failing
		}
		jobNames[current.Health] = append(jobNames[current.Health], spec.Name)
		message := m.reloadProblem.Load()
		if err == nil && message != nil && !current.HasProblem(health.CodeReloadRefused) {
			storeProblem(ctx, m.runner, health.CodeReloadRefused, *message, spec)
		}
	}
	if ctx.Err() == nil {
		m.jobNames.Store(&jobNames)
	}
}

// listJobNames returns the jobs that had the given health at the last refresh. It does not wait for the state.
func (m *monitor) listJobNames(level health.Level) []string {
	jobNames := m.jobNames.Load()
	if jobNames == nil {
		return nil
	}
	return (*jobNames)[level]
}

// reportRefusedReload gives every job the problem health.CodeReloadRefused, for as long as m runs.
func (m *monitor) reportRefusedReload(ctx context.Context, cause error) {
	message := "the daemon refused to reload its config, and runs the old one; correct the file and reload again: " +
		redact.String(cause.Error())
	m.reloadProblem.Store(&message)
	storeProblem(ctx, m.runner, health.CodeReloadRefused, message, m.runner.Config.Jobs...)
	m.refreshHealth(ctx)
}

// storeProblem stores a problem for each of specs, and logs a failure.
func storeProblem(ctx context.Context, runner *job.Runner, code, message string, specs ...*config.Job) {
	for _, spec := range specs {
		jobState, err := runner.OpenState(ctx, spec)
		if err == nil {
			err = jobState.SetProblem(ctx, code, message)
		}
		if err != nil {
			runner.Log.Warn("cannot store a problem", "job", spec.Name, "code", code, "error", err)
			return
		}
	}
}

// RecordOnceMode records that `syncd --once` runs specs, so that their health expects no daemon.
// It does nothing while a daemon is running.
func RecordOnceMode(ctx context.Context, runner *job.Runner, specs []*config.Job) error {
	isDaemonRunning, err := runner.Store.IsDaemonRunning(ctx)
	if err != nil || isDaemonRunning {
		return err
	}
	return recordStart(ctx, runner, specs, time.Time{})
}

// recordStart stores daemonStartedAt, and clears the problems of the configs that were loaded earlier.
func recordStart(ctx context.Context, runner *job.Runner, specs []*config.Job, daemonStartedAt time.Time) error {
	for _, spec := range specs {
		jobState, err := runner.OpenState(ctx, spec)
		if err != nil {
			return err
		}
		err = cmp.Or(jobState.SetDaemonStartTime(ctx, daemonStartedAt),
			jobState.ClearProblems(ctx, health.CodeStartRefused, health.CodeReloadRefused, health.CodeConfigOutdated))
		if err != nil {
			return err
		}
	}
	return nil
}
