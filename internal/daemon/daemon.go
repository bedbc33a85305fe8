// Package daemon runs jobs when they are due, until it is shut down. It reloads
// the config on request, and reports its status to systemd.
//
// Each job has a worker, whose loop is the same for one host or several: it reads the
// job's triggers from a triggerStore, tests them with isDue, claims the run, executes
// it, and stores the time from its retryPolicy.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/web"
)

// A Daemon serves one config file.
type Daemon struct {
	// Open reads the config file. release closes the runner's connections and state.
	Open func(context.Context) (runner *job.Runner, release func(), err error)
	// Reload delivers the requests to read the file again.
	Reload <-chan os.Signal
	Log    *slog.Logger

	current        atomic.Pointer[generation]
	memoryTriggers memoryTriggerTable
	// server is nil if the config has no http section.
	server *web.Server
}

// Run returns once drain is closed and the runs in progress have drained.
// Cancelling ctx aborts them, and their incomplete records stay queued.
func (d *Daemon) Run(ctx context.Context, drain <-chan struct{}) error {
	drainCtx, cancel := shutdown.WithDrain(ctx, drain)
	defer cancel()
	first, err := d.loadGeneration(drainCtx, nil)
	if err != nil {
		return err
	}
	d.current.Store(first)
	defer func() { d.current.Load().release() }()
	runner := first.supervisor.runner
	if runner.Config.HTTP != nil {
		if d.server, err = web.Listen(ctx, runner.Config.HTTP.Listen, runner, first.supervisor); err != nil {
			return err
		}
		defer d.server.Close()
	}
	first.start(ctx, d.observeReport)

	var reporter sync.WaitGroup
	defer reporter.Wait()
	reporterCtx, stopReporter := context.WithCancel(ctx)
	defer stopReporter()
	reporter.Go(func() { d.reportToSystemd(reporterCtx) })
	d.notifyReady()
	d.Log.Info("ready", "jobs", len(runner.Config.Jobs))
	for {
		select {
		case <-d.Reload:
			d.reloadConfig(ctx, drainCtx)
		case <-drainCtx.Done():
			d.notifySystemd("STOPPING=1")
			d.current.Load().stop()
			d.Log.Info("stopped")
			return nil
		}
	}
}

func (d *Daemon) observeReport(report *job.Report) {
	if d.server != nil {
		d.server.ObserveRun(report)
	}
}

// loadGeneration reads and validates the config. running is nil at startup.
func (d *Daemon) loadGeneration(ctx context.Context, running *config.Config) (*generation, error) {
	runner, closeRunner, err := d.Open(ctx)
	if err != nil {
		return nil, err
	}
	broken, err := validateConfig(ctx, runner, running)
	if err != nil {
		closeRunner()
		return nil, err
	}
	unregister, err := runner.Store.RegisterDaemon(ctx)
	if err != nil {
		closeRunner()
		return nil, err
	}
	release := func() {
		unregister()
		closeRunner()
	}
	next := newGeneration(runner, &d.memoryTriggers, release)
	requestBrokenRuns(next.supervisor, broken)
	return next, nil
}

// reloadConfig replaces the running config if the new one is valid. The two never run
// concurrently, because each would treat the other's job definitions as edits.
// loadCtx limits the validation, and ctx the new generation.
func (d *Daemon) reloadConfig(ctx, loadCtx context.Context) {
	d.notifyReloading()
	defer d.notifyReady()
	previous := d.current.Load()
	next, err := d.loadGeneration(loadCtx, previous.supervisor.runner.Config)
	if err != nil {
		d.Log.Error("config not reloaded; the old one keeps running", "error", err.Error())
		previous.monitor.reportRefusedReload(loadCtx, err)
		return
	}
	previous.stop()
	if d.server != nil {
		d.server.SwitchConfig(next.supervisor.runner, next.supervisor)
	}
	next.supervisor.inheritRequests(previous.supervisor)
	d.current.Store(next)
	previous.release()
	next.start(ctx, d.observeReport)
	d.Log.Info("config reloaded", "jobs", len(next.supervisor.workers))
}
