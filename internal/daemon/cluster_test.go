package daemon

import (
	"context"
	"sync"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/status"
)

// A clusterFixture runs daemons that share a PostgreSQL state, on the real clock.
type clusterFixture struct {
	*fixture
	stateURL string
}

func newClusterFixture(t *testing.T) clusterFixture {
	t.Parallel()
	url := dbtest.New(t, config.Postgres).URLWithPassword()
	return clusterFixture{newFixture(t), url}
}

// startHost starts a supervisor on a config file with the mtime savedAt. The table is part of the jobs' definitions.
func (c clusterFixture) startHost(savedAt time.Time, table string, jobs ...string) (s *supervisor, stop func()) {
	cfg := c.parseConfig(table, jobs...)
	cfg.ModTime = savedAt
	g := newGeneration(c.openRunner(c.stateURL, cfg), nil, nil)
	g.start(context.WithoutCancel(c.Context()), func(*job.Report) {})
	stop = sync.OnceFunc(g.stop)
	c.Cleanup(stop)
	return g.supervisor, stop
}

func (c clusterFixture) countRuns(jobName string) int { return len(c.listRunTimes(jobName)) }

func (c clusterFixture) waitUntil(description string, condition func() bool) {
	c.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for !condition() {
		if time.Now().After(deadline) {
			c.Fatal("timed out waiting for " + description)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestClusterRunsEachTickOnceAndThenTheDependentJob(t *testing.T) {
	c := newClusterFixture(t)
	for range 3 {
		c.startHost(c.startedAt, "t", `a schedule: "@every 2s"`, `b after: a`)
	}
	c.waitUntil("two runs of b", func() bool { return c.countRuns("b") >= 2 })
	childRunCount, parentRunCount := c.countRuns("b"), c.countRuns("a")
	// The first tick of an @every comes up to a second early.
	maxTickCount := int((time.Since(c.startedAt) + time.Second) / (2 * time.Second))
	if parentRunCount > maxTickCount || childRunCount > parentRunCount {
		t.Errorf("a ran at %v and b at %v, in %d ticks", c.listRunTimes("a"), c.listRunTimes("b"), maxTickCount)
	}
}

func TestAnotherHostResumesTheRunOfAStoppedHost(t *testing.T) {
	c := newClusterFixture(t)
	c.load = func(ctx context.Context, _ string, runNumber int, _ poll.Sink) error {
		if runNumber == 1 {
			<-ctx.Done()
		}
		return nil
	}
	first, stopFirst := c.startHost(c.startedAt, "t", "a")
	first.Trigger("a")
	c.waitUntil("the first run", func() bool { return c.countRuns("a") == 1 })
	second, _ := c.startHost(c.startedAt, "t", "a")
	c.waitUntil("the second host to see the run", func() bool { return second.Activity("a").RemoteHost != "" })
	stopFirst()
	c.waitUntil("the second run", func() bool { return c.countRuns("a") == 2 })
}

func TestOutdatedHostLeavesTheRunToAnother(t *testing.T) {
	c := newClusterFixture(t)
	newer, stopNewer := c.startHost(c.startedAt, "edited", "a")
	newer.Trigger("a")
	c.waitUntil("the run of the edited job", func() bool { return c.countRuns("a") == 1 })
	stopNewer()

	older, _ := c.startHost(c.startedAt.Add(-time.Hour), "t", "a")
	older.Trigger("a")
	c.waitUntil("the refusal", func() bool {
		current, err := status.NewReader(older.runner, true).ReadJob(t.Context(), older.runner.Config.Jobs[0])
		return err == nil && current.HasProblem(health.CodeConfigOutdated)
	})
	if c.countRuns("a") != 1 {
		t.Fatalf("the outdated job ran: %v", c.listRunTimes("a"))
	}
	jobState, err := older.runner.Store.OpenJob(t.Context(), "a", "")
	c.requireNoError(err)
	runs, err := jobState.ListRuns(t.Context(), 10)
	c.requireNoError(err)
	if len(runs) != 1 {
		t.Errorf("%d runs are stored, expected only that of the newer host", len(runs))
	}
	c.startHost(c.startedAt, "edited", "a")
	c.waitUntil("the requested run", func() bool { return c.countRuns("a") == 2 })
}
