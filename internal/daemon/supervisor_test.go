package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/poll"
)

func TestTicksDuringARunCauseOneMoreRun(t *testing.T) {
	runSimulation(t, []string{`a schedule: "*/10 * * * * *"`}, func(f *fixture) {
		f.load = func(_ context.Context, _ string, runNumber int, _ poll.Sink) error {
			if runNumber == 1 {
				time.Sleep(35 * time.Second)
			}
			return nil
		}
		f.runDaemon(65 * time.Second)
		f.assertRunTimes("a", "10s 45s 50s 1m0s")
	})
}

func TestAfterRequiresEveryParentToFinish(t *testing.T) {
	jobs := []string{`a schedule: "@every 10s"`, `b schedule: "@every 21s"`, `c after: [a, b]`, `d after: c`}
	runSimulation(t, jobs, func(f *fixture) {
		f.load = func(_ context.Context, jobName string, runNumber int, _ poll.Sink) error {
			if jobName == "b" && runNumber == 2 {
				return errors.New("down")
			}
			return nil
		}
		f.runDaemon(65 * time.Second)
		f.assertRunTimes("b", "21s 42s 1m3s")
		f.assertRunTimes("c", "21s 1m3s")
		f.assertRunTimes("d", "21s 1m3s")
	})
}

func TestPausedJobIsSkipped(t *testing.T) {
	runSimulation(t, []string{`a schedule: "@every 10s"`, `b after: a`}, func(f *fixture) {
		jobState := f.openJobState("a")
		f.requireNoError(jobState.SetPaused(f.Context(), true))
		time.AfterFunc(25*time.Second, func() {
			if err := jobState.SetPaused(f.Context(), false); err != nil {
				f.Error(err)
			}
		})
		f.runDaemon(35 * time.Second)
		f.assertRunTimes("a", "30s")
		f.assertRunTimes("b", "30s")
	})
}

func TestPanicEndsOnlyItsOwnRun(t *testing.T) {
	jobs := []string{`a schedule: "@every 10s"`, `b schedule: "@every 10s"`, `c schedule: "@every 10s"`}
	runSimulation(t, jobs, func(f *fixture) {
		f.load = func(_ context.Context, jobName string, runNumber int, _ poll.Sink) error {
			if jobName == "a" && runNumber == 1 {
				panic("in the load")
			}
			return nil
		}
		f.runner.OnComplete = func(_ context.Context, spec *config.Job, _ *job.Report) {
			if spec.Name == "b" {
				panic("at the end")
			}
		}
		f.runDaemon(25 * time.Second)
		for _, name := range []string{"a", "b", "c"} {
			f.assertRunTimes(name, "10s 20s")
		}
		runs, err := f.openJobState("a").ListRuns(f.Context(), 2)
		f.requireNoError(err)
		if !runs[0].OK || !bytes.Contains(runs[1].Report, []byte("internal error: in the load")) {
			f.Errorf("stored runs: %s, then %s", runs[1].Report, runs[0].Report)
		}
		if !strings.Contains(f.log.String(), "supervisor_test.go") {
			f.Errorf("no stack in the log:\n%s", &f.log)
		}
	})
}

func TestRunIsRetriedWhenTheQuotaResets(t *testing.T) {
	runSimulation(t, []string{`a schedule: "CRON_TZ=UTC 0 1 * * *"`}, func(f *fixture) {
		f.load = func(_ context.Context, _ string, runNumber int, _ poll.Sink) error {
			if runNumber < 3 {
				return &fault.Fault{Class: fault.Quota, Message: "quota reached", RetryAfter: 10 * time.Minute}
			}
			return nil
		}
		f.runDaemon(20 * time.Hour)
		f.assertRunTimes("a", "1h0m0s 1h10m0s 1h20m0s")
	})
}

func TestUnscheduledJobResumesAfterTheFailureLimit(t *testing.T) {
	runSimulation(t, []string{`a block_size: 10, max_failed_records: 0`}, func(f *fixture) {
		f.load = func(_ context.Context, _ string, _ int, sink poll.Sink) error {
			return loadIDs(sink, -1, 998)
		}
		f.runDaemon(5*time.Hour, "a")
		f.assertRunTimes("a", "0s 1m0s")
		summary, err := f.openJobState("a").ReadSummary(f.Context())
		f.requireNoError(err)
		if summary.QueuedCount != 0 || summary.RejectCount != 1 {
			f.Errorf("%d queued and %d rejects, expected 0 and 1", summary.QueuedCount, summary.RejectCount)
		}
	})
}

func TestErrorIsRetriedWithBackoffAndLoggedOnce(t *testing.T) {
	runSimulation(t, []string{`a`}, func(f *fixture) {
		f.load = func(_ context.Context, _ string, runNumber int, _ poll.Sink) error {
			if runNumber < 9 {
				return fmt.Errorf("read from port %d: connection reset", 40000+runNumber)
			}
			return nil
		}
		f.runDaemon(9*time.Hour, "a")
		f.assertRunTimes("a", "0s 1m0s 3m0s 7m0s 15m0s 31m0s 1h3m0s 2h3m0s 3h3m0s")
		expected := []string{
			`msg="run ended"`,
			`msg="runs failed repeatedly" job=a count=7 `,
			`msg="runs failed repeatedly" job=a count=8 `,
			`msg="job recovered"`,
		}
		lines := slices.Collect(strings.Lines(f.log.String()))[1:]
		if !slices.EqualFunc(lines, expected, strings.Contains) {
			f.Errorf("the log is\n%s", &f.log)
		}
	})
}

func TestRestartNeitherSkipsNorDelaysATick(t *testing.T) {
	runSimulation(t, []string{`a schedule: "@every 1h"`}, func(f *fixture) {
		f.runDaemon(90 * time.Minute)
		f.runDaemon(40 * time.Minute)
		time.Sleep(5 * time.Hour)
		f.runDaemon(time.Minute)
		f.assertRunTimes("a", "1h0m0s 2h0m0s 7h10m0s")
	})
}

func TestUndoNeitherSkipsATickNorCausesARunAtStartup(t *testing.T) {
	runSimulation(t, []string{`a schedule: "@every 1h"`, `b`}, func(f *fixture) {
		f.runDaemon(90 * time.Minute)
		time.Sleep(time.Hour)
		for _, spec := range f.runner.Config.Jobs {
			f.requireNoError(f.runner.RunUndo(f.Context(), job.Undo{
				Spec: spec, State: f.openJobState(spec.Name), RunID: "reverted",
				Work: func(context.Context, *job.Report) error { return nil },
			}))
		}
		time.Sleep(time.Minute)
		f.runDaemon(time.Minute)
		f.assertRunTimes("a", "1h0m0s 2h31m0s")
		f.assertRunTimes("b", "")
	})
}

func TestRestartResumesInterruptedWork(t *testing.T) {
	runSimulation(t, []string{`a`, `b after: a`}, func(f *fixture) {
		f.load = func(ctx context.Context, jobName string, runNumber int, _ poll.Sink) error {
			if jobName == "a" && runNumber == 1 {
				<-ctx.Done()
			}
			return nil
		}
		f.runDaemon(time.Second, "a")
		f.runDaemon(time.Second)
		f.runDaemon(time.Second)
		// The daemon stopped between a's end and b's start.
		f.runner.Run(f.Context(), f.runner.Config.Jobs[0], job.Options{})
		f.runDaemon(time.Second)
		f.assertRunTimes("a", "0s 1s 3s")
		f.assertRunTimes("b", "1s 3s")
	})
}

func TestReloadKeepsRequestsAndFinishedParents(t *testing.T) {
	jobs := []string{`a`, `b`, `kept after: [a, b]`, `edited after: [a, b]`, `requested`}
	runSimulation(t, jobs, func(f *fixture) {
		var table memoryTriggerTable
		previous := newSupervisor(f.runner, &table)
		previous.Trigger("a")
		f.runSupervisor(previous, time.Second)
		previous.Trigger("requested")

		f.runner.Config.Jobs[3].After = []string{"b", "a"}
		next := newSupervisor(f.runner, &table)
		next.inheritRequests(previous)
		next.Trigger("b")
		f.runSupervisor(next, time.Second)
		f.assertRunTimes("requested", "1s")
		f.assertRunTimes("kept", "1s")
		f.assertRunTimes("edited", "")
	})
}
