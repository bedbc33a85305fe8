package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const insertJob = `a steps: [{commit: {to: db, object: t, operation: insert, fields: {id: id}}}], max_concurrency: 2`

// A slowTarget calls wait before it applies each batch of 10 rows.
type slowTarget struct {
	panickingTarget
	wait func(ctx context.Context, firstID string)

	mu        sync.Mutex
	appliedAt map[string]time.Time
}

func (f *fixture) useSlowTarget(wait func(ctx context.Context, firstID string)) *slowTarget {
	target := &slowTarget{wait: wait, appliedAt: map[string]time.Time{}}
	f.target = target
	return target
}

func waitOneSecond(context.Context, string) { time.Sleep(time.Second) }

func (s *slowTarget) NewWriter(context.Context, targets.Write) (targets.Writer, error) { return s, nil }

func (s *slowTarget) Write(ctx context.Context, rows []record.Row) ([]targets.Result, error) {
	s.wait(ctx, rows[0][0].Text)
	s.mu.Lock()
	defer s.mu.Unlock()
	results := make([]targets.Result, len(rows))
	for i, row := range rows {
		s.appliedAt[row[0].Text], results[i] = time.Now(), targets.Result{ID: row[0].Text, Created: true}
	}
	return results, nil
}

func (s *slowTarget) countRows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.appliedAt)
}

// loadBacklogAndChange makes job a's first load return the IDs 1 to backlogCount, and its later ones the ID 0.
func (f *fixture) loadBacklogAndChange(backlogCount int64) {
	f.load = func(_ context.Context, jobName string, loadNumber int, sink poll.Sink) error {
		switch {
		case jobName != "a":
			return nil
		case loadNumber == 1:
			return loadIDs(sink, 1, backlogCount)
		}
		return loadIDs(sink, 0, 0)
	}
}

func (f *fixture) assertWithin(subject string, actual time.Time, earliest, latest time.Duration) {
	f.Helper()
	elapsed := actual.Sub(f.startedAt)
	if elapsed < earliest || elapsed > latest {
		f.Errorf("%s after %v, expected %v to %v\n%s", subject, elapsed, earliest, latest, &f.log)
	}
}

func TestScheduledJobPollsDuringItsBacklog(t *testing.T) {
	runSimulation(t, []string{insertJob + `, schedule: "@every 2s"`, `b after: a`}, func(f *fixture) {
		target := f.useSlowTarget(waitOneSecond)
		f.loadBacklogAndChange(400)
		f.runDaemon(24*time.Second, "a")
		f.assertWithin("the change arrived", target.appliedAt["0"], 2*time.Second, 5*time.Second)
		f.assertWithin("the backlog ended", target.appliedAt["400"], 20*time.Second, 22*time.Second)
		f.assertWithin("b began", f.startedAt.Add(f.listRunTimes("b")[0]), 20*time.Second, 22*time.Second)
		if count := strings.Count(f.log.String(), "run ended"); count != 1 {
			f.Errorf("%d runs were logged, expected 1\n%s", count, &f.log)
		}
	})
}

func TestRequestDuringABacklogCausesAPollAndOneMoreRun(t *testing.T) {
	runSimulation(t, []string{insertJob}, func(f *fixture) {
		f.useSlowTarget(waitOneSecond)
		f.loadBacklogAndChange(390)
		s := newSupervisor(f.runner, &memoryTriggerTable{})
		s.Trigger("a")
		time.AfterFunc(4900*time.Millisecond, func() { s.Trigger("a") })
		f.runSupervisor(s, time.Minute)
		f.assertRunTimes("a", "0s 5s 20s")
	})
}

func TestFailedPollIsAProblemAndTheBacklogContinues(t *testing.T) {
	runSimulation(t, []string{insertJob + `, schedule: "@every 2s"`}, func(f *fixture) {
		target := f.useSlowTarget(waitOneSecond)
		f.load = func(_ context.Context, _ string, loadNumber int, sink poll.Sink) error {
			if loadNumber == 2 || loadNumber == 3 {
				return errors.New("the database is down")
			}
			return loadIDs(sink, 1, 200)
		}
		messages := make(chan string, 2)
		for _, delay := range []time.Duration{5500 * time.Millisecond, 7500 * time.Millisecond} {
			time.AfterFunc(delay, func() {
				problem, err := f.openJobState("a").ReadProblem(f.Context(), job.CodePollFailed)
				messages <- fmt.Sprint(problem.Message, err)
			})
		}
		f.runDaemon(11*time.Second, "a")
		during, after := <-messages, <-messages
		if during != "the database is down<nil>" || after != "<nil>" || target.countRows() != 200 {
			f.Errorf("problems %q and %q, and %d rows\n%s", during, after, target.countRows(), &f.log)
		}
	})
}

func TestPauseStopsABacklogAndResumeContinuesIt(t *testing.T) {
	runSimulation(t, []string{insertJob}, func(f *fixture) {
		target := f.useSlowTarget(waitOneSecond)
		f.loadBacklogAndChange(400)
		jobState := f.openJobState("a")
		countsWhilePaused := make(chan int, 1)
		time.AfterFunc(3*time.Second, func() {
			err := jobState.SetPaused(f.Context(), true)
			time.Sleep(time.Minute)
			countsWhilePaused <- target.countRows()
			if err := errors.Join(err, jobState.SetPaused(f.Context(), false)); err != nil {
				f.Error(err)
			}
		})
		f.runDaemon(2*time.Minute, "a")
		runs, err := jobState.ListRuns(f.Context(), 3)
		f.requireNoError(err)
		pausedCount := <-countsWhilePaused
		if pausedCount > 100 || target.countRows() != 401 || len(runs) != 2 || runs[1].OK {
			f.Errorf("%d rows while paused, %d in all, and %d runs\n%s",
				pausedCount, target.countRows(), len(runs), &f.log)
		}
	})
}

func TestRequestToAnotherHostReachesTheRunInProgress(t *testing.T) {
	c := newClusterFixture(t)
	isChangeSent := make(chan struct{})
	target := c.useSlowTarget(func(ctx context.Context, firstID string) {
		if firstID == "0" {
			close(isChangeSent)
			return
		}
		select {
		case <-isChangeSent:
		case <-ctx.Done():
		}
	})
	c.loadBacklogAndChange(1)
	running, _ := c.startHost(c.startedAt, "t", insertJob)
	running.Trigger("a")
	c.waitUntil("the run", func() bool { return c.countRuns("a") == 1 })
	other, _ := c.startHost(c.startedAt, "t", insertJob)
	other.Trigger("a")
	c.waitUntil("both rows and one more run", func() bool { return target.countRows() == 2 && c.countRuns("a") >= 3 })
}
