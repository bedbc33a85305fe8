package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/status"
)

// formatHealth returns the job's health and problem codes, as another process would read them.
func (f *fixture) formatHealth(spec *config.Job, isDaemonRunning bool) string {
	current, err := status.NewReader(f.runner, isDaemonRunning).ReadJob(f.Context(), spec)
	if err != nil {
		return err.Error()
	}
	words := []string{string(current.Health)}
	for _, problem := range current.Problems {
		words = append(words, problem.Code)
	}
	return fmt.Sprint(words)
}

func (f *fixture) assertHealth(jobIndex int, isDaemonRunning bool, expected string) {
	f.Helper()
	actual := f.formatHealth(f.runner.Config.Jobs[jobIndex], isDaemonRunning)
	if actual != "["+expected+"]" {
		f.Errorf("at %s: job %d is %s, expected [%s]", time.Since(f.startedAt), jobIndex, actual, expected)
	}
}

func (f *fixture) startGeneration() *generation {
	g := newGeneration(f.runner, &memoryTriggerTable{}, nil)
	g.start(f.Context(), func(*job.Report) {})
	return g
}

func TestHangingRunIsReportedWithin30Seconds(t *testing.T) {
	jobs := []string{`a schedule: "@every 2s", on_complete: {webhook: "https://hook.test"}`, `b after: a`}
	runSimulation(t, jobs, func(f *fixture) {
		f.load = func(_ context.Context, jobName string, runNumber int, _ poll.Sink) error {
			if jobName == "a" && runNumber == 2 {
				time.Sleep(time.Minute)
			}
			return nil
		}
		var mu sync.Mutex
		var observed []string
		f.runner.OnHeartbeat = func(_ context.Context, spec *config.Job) {
			current := f.formatHealth(spec, true)
			mu.Lock()
			defer mu.Unlock()
			observed = slices.Compact(append(observed, current))
		}
		g := f.startGeneration()
		time.Sleep(34 * time.Second)
		f.assertHealth(0, true, "degraded STALLED")
		f.assertHealth(1, true, "degraded PARENT_BLOCKED")
		if !slices.Equal(g.monitor.listJobNames(health.Degraded), []string{"a", "b"}) {
			f.Errorf("the monitor has %v", *g.monitor.jobNames.Load())
		}
		time.Sleep(40 * time.Second)
		g.stop()
		if fmt.Sprint(observed) != "[[healthy] [degraded STALLED] [healthy]]" {
			f.Errorf("OnHeartbeat observed %v", observed)
		}
	})
}

func TestFailureOutlastsAnInterruptedRun(t *testing.T) {
	runSimulation(t, []string{`a`, `b after: a`}, func(f *fixture) {
		f.load = func(ctx context.Context, jobName string, runNumber int, _ poll.Sink) error {
			switch {
			case jobName == "a" && runNumber == 1:
				return errors.New("down")
			case jobName == "a" && runNumber == 2:
				<-ctx.Done()
			}
			return nil
		}
		for range 2 {
			f.runDaemon(time.Second, "a")
			f.assertHealth(0, true, "failing RUN_FAILED")
			f.assertHealth(1, true, "degraded PARENT_BLOCKED NOT_RUN")
		}
		f.runDaemon(time.Second)
		f.assertHealth(0, true, "healthy")
		f.assertHealth(1, true, "healthy")
	})
}

func TestLongRunStoresItsProgressUntilItEnds(t *testing.T) {
	runSimulation(t, []string{`a`}, func(f *fixture) {
		f.load = func(_ context.Context, _ string, _ int, sink poll.Sink) error {
			err := loadIDs(sink, 1, 1)
			time.Sleep(time.Minute)
			return err
		}
		readProgress := func() string {
			snapshot, err := f.openJobState("a").ReadSnapshot(f.Context())
			if snapshot.ProgressAt.IsZero() {
				return fmt.Sprint("none ", err)
			}
			return fmt.Sprint(snapshot.PolledAt.Sub(f.startedAt), snapshot.ProgressAt.Sub(f.startedAt))
		}
		g := f.startGeneration()
		g.supervisor.Trigger("a")
		time.Sleep(32 * time.Second)
		during := readProgress()
		time.Sleep(time.Minute)
		g.stop()
		if during != "0s 5s" || readProgress() != "none <nil>" {
			f.Errorf("the progress is %q during the run and %q after it", during, readProgress())
		}
	})
}

func TestRefusedReloadLastsUntilItsOwnHostLoadsAConfig(t *testing.T) {
	runSimulation(t, []string{`a schedule: "@every 2s"`}, func(f *fixture) {
		g := f.startGeneration()
		time.Sleep(3 * time.Second)
		g.monitor.reportRefusedReload(f.Context(), errors.New("unknown key"))
		f.assertHealth(0, true, "degraded RELOAD_REFUSED")

		// Another host reloads successfully.
		f.requireNoError(recordStart(f.Context(), f.runner, f.runner.Config.Jobs, time.Now()))
		time.Sleep(job.HeartbeatInterval + time.Second/2)
		f.assertHealth(0, true, "degraded RELOAD_REFUSED")

		g.stop()
		f.startGeneration().stop()
		f.assertHealth(0, true, "healthy")
		f.assertHealth(0, false, "failing DAEMON_STOPPED")
		f.requireNoError(RecordOnceMode(f.Context(), f.runner, f.runner.Config.Jobs))
		f.assertHealth(0, false, "healthy")
	})
}
