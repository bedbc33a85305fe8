package status_test

import (
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/state"
	"syncd/internal/status"
)

const configText = `
http: {listen: "127.0.0.1:0"}
connections: {db: {url: "sqlite:none.db"}}
jobs:
  polled: {schedule: "@every 1h", poll: {from: db, table: t}, steps: [log: id]}
  pushed: {push: {key: id}, steps: [log: id]}
`

// The indexes of the jobs in configText.
const pollJob, pushJob = 0, 1

type fixture struct {
	testing.TB
	runner *job.Runner
	spec   *config.Job
	state  *state.Job
}

func newFixture(t testing.TB, jobIndex int) fixture {
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "syncd.yaml"), configText, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	store, err := state.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	f := fixture{TB: t, runner: &job.Runner{Config: cfg, Store: store}, spec: cfg.Jobs[jobIndex]}
	if f.state, err = f.runner.OpenState(t.Context(), f.spec); err != nil {
		t.Fatal(err)
	}
	return f
}

// recordRun stores a run that started age ago, with a retention of one day.
func (f fixture) recordRun(age time.Duration, outcome job.Status) {
	report := job.Report{Run: fmt.Sprint(age), Status: outcome, Started: time.Now().Add(-age)}
	text, err := json.Marshal(report)
	if err != nil {
		f.Fatal(err)
	}
	run := state.Run{
		ID: report.Run, StartedAt: report.Started, OK: report.IsFinished(), Idle: report.IsIdle(), Report: text,
	}
	if err := f.state.RecordRun(f.Context(), run, 24*time.Hour); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) readStatus() status.Job {
	j, err := status.NewReader(f.runner, true).ReadJob(f.Context(), f.spec)
	if err != nil {
		f.Fatal(err)
	}
	return j
}

func (f fixture) assertLag(expected time.Duration) {
	f.Helper()
	const tolerance = 5 * time.Minute
	j := f.readStatus()
	if !j.IsLagAbove(expected-time.Second) || j.IsLagAbove(expected+tolerance) {
		f.Errorf("lag = %s, expected %s", j.FormatLag(), expected)
	}
}

func TestLagOfAnIdleTableFollowsItsRuns(t *testing.T) {
	f := newFixture(t, pollJob)
	for _, age := range []time.Duration{90 * 24 * time.Hour, time.Hour, 10 * time.Minute} {
		f.recordRun(age, job.OK)
		f.assertLag(age)
	}
}

func TestLastSuccessIsKeptBeyondTheRetention(t *testing.T) {
	f := newFixture(t, pollJob)
	f.recordRun(100*time.Hour, job.FailedRecords)
	for hours := 99; hours > 0; hours-- {
		f.recordRun(time.Duration(hours)*time.Hour, []job.Status{job.Error, job.Stopped}[hours%2])
	}
	f.assertLag(100 * time.Hour)
	lastRun := f.readStatus().LastRun
	if lastRun.Run != "1h0m0s" {
		t.Errorf("last run = %s, expected 1h0m0s", lastRun.Run)
	}

	f.recordRun(time.Minute, job.OK)
	f.assertLag(time.Minute)
	runs, err := f.state.ListRuns(t.Context(), 1000)
	if err != nil || len(runs) != 25 {
		t.Errorf("%d runs are kept, expected 25: %v", len(runs), err)
	}
}

func TestUnknownLagExceedsAnyLimit(t *testing.T) {
	f := newFixture(t, pollJob)
	f.recordRun(time.Minute, job.Error)
	j := f.readStatus()
	if j.LagSeconds != nil || j.LastSuccess != nil || !j.IsLagAbove(1000*time.Hour) {
		t.Errorf("unexpected status:\n%s", j)
	}
}

func TestPushJobWithNothingQueuedHasNoLag(t *testing.T) {
	f := newFixture(t, pushJob)
	f.recordRun(10*time.Hour, job.OK)
	j := f.readStatus()
	if j.IsLagAbove(time.Second) || j.NextRun != nil {
		t.Errorf("unexpected status:\n%s", j)
	}
}

func TestNextRunCountsFromTheLastRun(t *testing.T) {
	f := newFixture(t, pollJob)
	f.recordRun(40*time.Minute, job.OK)
	j := f.readStatus()
	if j.NextRun.Sub(j.LastRun.Started).Round(time.Minute) != time.Hour {
		t.Errorf("unexpected status:\n%s", j)
	}
	if err := f.state.SetPaused(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	j = f.readStatus()
	if !j.Paused || j.NextRun != nil {
		t.Errorf("unexpected status:\n%s", j)
	}
}

func BenchmarkReadJobAfter10000FailedRuns(b *testing.B) {
	f := newFixture(b, pollJob)
	f.recordRun(20*time.Hour, job.OK)
	for i := 10_000; i > 0; i-- {
		f.recordRun(time.Duration(i)*time.Second, job.Error)
	}
	for b.Loop() {
		f.readStatus()
	}
	f.assertLag(20 * time.Hour)
}

func BenchmarkRead200JobsWith100000Rejects(b *testing.B) {
	f := newFixture(b, pollJob)
	for i := range 198 {
		spec := *f.spec
		spec.Name = fmt.Sprint("job", i)
		f.runner.Config.Jobs = append(f.runner.Config.Jobs, &spec)
	}
	readAll := func() {
		reader := status.NewReader(f.runner, true)
		for _, spec := range f.runner.Config.Jobs {
			if _, err := reader.ReadJob(b.Context(), spec); err != nil {
				b.Fatal(err)
			}
		}
	}
	readAll() // The first read creates the jobs' rows.
	db := sqlx.MustOpen("sqlite", filepath.Join(f.runner.Store.String(), "state.db"))
	defer db.Close()
	db.MustExec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
		INSERT INTO rejects (job, key, step, code, message, attempts, first_at, last_at, due_at, data)
		SELECT 1, CAST(i AS BLOB), 'send', 'FAILED', 'no', 1, i, i, i, zeroblob(300) FROM n`)
	for b.Loop() {
		readAll()
	}
	if f.readStatus().Rejects != 100_000 {
		b.Error("the rejects were not counted")
	}
}
