package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/web"
)

// A supervisor runs the jobs of one config, with a worker for each.
type supervisor struct {
	runner  *job.Runner
	workers []*worker
	// memoryTriggers is used if the state has no Cluster.
	memoryTriggers *memoryTriggerTable
}

func newSupervisor(runner *job.Runner, memoryTriggers *memoryTriggerTable) *supervisor {
	s := &supervisor{runner: runner, memoryTriggers: memoryTriggers}
	for _, spec := range runner.Config.Jobs {
		s.workers = append(s.workers, newWorker(runner, spec))
	}
	return s
}

// findWorker returns nil if the config has no such job.
func (s *supervisor) findWorker(jobName string) *worker {
	index := slices.IndexFunc(s.workers, func(w *worker) bool { return w.spec.Name == jobName })
	if index < 0 {
		return nil
	}
	return s.workers[index]
}

// Trigger implements web.Scheduler.
func (s *supervisor) Trigger(jobName string) { s.findWorker(jobName).requestRun() }

// Activity implements web.Scheduler.
func (s *supervisor) Activity(jobName string) web.Activity {
	return s.findWorker(jobName).readActivity()
}

// listJobNames returns the jobs whose activity satisfies predicate, in config order.
func (s *supervisor) listJobNames(predicate func(web.Activity) bool) (names []string) {
	for _, w := range s.workers {
		if predicate(w.readActivity()) {
			names = append(names, w.spec.Name)
		}
	}
	return names
}

func (s *supervisor) listRunningJobs() []string {
	return s.listJobNames(func(activity web.Activity) bool { return activity.Progress != nil })
}

// inheritRequests takes over the requests that a stopped supervisor had not stored.
func (s *supervisor) inheritRequests(previous *supervisor) {
	for _, w := range s.workers {
		predecessor := previous.findWorker(w.spec.Name)
		if predecessor != nil && len(predecessor.requests) > 0 {
			w.requestRun()
		}
	}
}

// run calls onReport after each run. It returns once drain is closed and the runs in
// progress have drained. Cancelling ctx aborts them, and their incomplete records stay queued.
func (s *supervisor) run(ctx context.Context, drain <-chan struct{}, onReport func(*job.Report)) {
	// All histories are read, and all stores opened, before any run changes them.
	histories := map[string]jobHistory{}
	for _, w := range s.workers {
		histories[w.spec.Name] = s.readHistory(ctx, w.spec)
	}
	stores := make([]triggerStore, len(s.workers))
	for i, w := range s.workers {
		tickedAt := computeInitialTickedAt(histories[w.spec.Name], time.Now())
		s.logSchedule(w.spec, tickedAt)
		stores[i] = s.openTriggerStore(w.spec, tickedAt)
		if isDueAtStartup(w.spec, histories) {
			w.requestRun()
		}
	}
	var group sync.WaitGroup
	for i, w := range s.workers {
		group.Go(func() { w.run(ctx, drain, stores[i], onReport) })
	}
	group.Wait()
}

// openTriggerStore returns the job's store. A cluster has its own TickedAt, and ignores tickedAt.
func (s *supervisor) openTriggerStore(spec *config.Job, tickedAt time.Time) triggerStore {
	cluster := s.runner.Store.Cluster()
	if cluster == nil {
		return s.memoryTriggers.openStore(spec, tickedAt)
	}
	countRunning := func() int { return len(s.listRunningJobs()) }
	return &clusterTriggerStore{cluster: cluster, runner: s.runner, spec: spec, countRunning: countRunning}
}

// readHistory treats a state that cannot be read as pending work, so that a run reports the error.
func (s *supervisor) readHistory(ctx context.Context, spec *config.Job) jobHistory {
	history := jobHistory{hasPendingWork: true}
	jobState, err := s.runner.OpenState(ctx, spec)
	if err != nil {
		return history
	}
	lastRun, err := jobState.FindLastRun(ctx)
	if err != nil {
		return history
	}
	if lastRun != nil {
		history.lastRun = *lastRun
	}
	summary, err := jobState.ReadSummary(ctx)
	if err != nil {
		return history
	}
	pushCount, err := jobState.CountOpenPushes(ctx)
	history.hasPendingWork = err != nil || summary.QueuedCount+summary.IntentCount+pushCount > 0
	return history
}

func (s *supervisor) logSchedule(spec *config.Job, tickedAt time.Time) {
	log := s.runner.Log.With("job", spec.Name)
	if spec.Schedule != nil {
		log.Info("job scheduled", "schedule", spec.Spec, "next", computeNextTick(spec, tickedAt))
	} else if spec.After == nil && spec.Push == nil {
		log.Warn("job has no schedule, and runs only on request")
	}
}
