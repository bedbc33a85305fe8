package job_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// A fixture is one job with a real state store, between a fake source and a fake target.
type fixture struct {
	*testing.T
	stateLocation string
	table         *fakeTable
	// source is what OpenSource returns. It is table unless a test wraps that.
	source poll.Source
	target *fakeTarget
	runner *job.Runner
	log    bytes.Buffer
	// due is the job.Options.Due of runJob.
	due chan struct{}
}

// withFixture calls test in a synctest bubble, with a SQLite state. jobYAML is the job's config without its poll.
func withFixture(t *testing.T, jobYAML string, test func(*fixture)) {
	t.Helper()
	withFixtureAt(t, t.TempDir(), jobYAML, test)
}

// withFixtureAt is withFixture with the state at stateLocation. That may be a
// PostgreSQL URL: the bubble's clock stands still while a query is in flight, and
// the store's connections are opened and closed within the bubble.
func withFixtureAt(t *testing.T, stateLocation, jobYAML string, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		table := &fakeTable{}
		f := &fixture{T: t, stateLocation: stateLocation, table: table, source: table, target: newFakeTarget()}
		store, err := state.Open(t.Context(), stateLocation)
		f.requireNoError(err)
		defer store.Close()
		defer f.target.delayedWrites.Wait()
		f.runner = &job.Runner{Store: store, Connections: f, Log: slog.New(slog.NewTextHandler(&f.log, nil))}
		f.setJobConfig(jobYAML)
		test(f)
	})
}

func (f *fixture) DescribeSource(context.Context, *config.Job) poll.Metadata { return poll.Metadata{} }

func (f *fixture) OpenSource(context.Context, *config.Job, *state.Store) (poll.Source, error) {
	return f.source, nil
}

func (f *fixture) OpenTarget(*config.Connection) (targets.Target, error) { return f.target, nil }

func (f *fixture) setJobConfig(jobYAML string) {
	f.Helper()
	text := `connections:
  db: {url: "sqlite:unused.db"}
  crm: {type: salesforce, url: "https://example.invalid", client_id: id, client_secret: secret}
jobs:
  job:
    poll: {from: db, table: t}` + strings.ReplaceAll(jobYAML, "\n", "\n    ")
	cfg, err := config.Parse(filepath.Join(f.TempDir(), "syncd.yaml"), text, config.Options{})
	f.requireNoError(err)
	f.runner.Config = cfg
}

// addRows adds rows with the IDs 1 to count.
func (f *fixture) addRows(count int) {
	for id := 1; id <= count; id++ {
		f.table.rows = append(f.table.rows, row{id: fmt.Sprint(id), name: fmt.Sprint("n", id), val: "v"})
	}
}

func (f *fixture) runJob() *job.Report { return f.runJobWith(job.Options{Due: f.due}) }

func (f *fixture) runJobWith(options job.Options) *job.Report {
	time.Sleep(time.Second) // Each run needs its own start time, which is its run number.
	f.target.batchSizes, f.target.lookupSizes = nil, nil
	return f.runner.Run(f.Context(), f.runner.Config.Jobs[0], options)
}

// expectRun runs the job and calls expectReport.
func (f *fixture) expectRun(expected string) *job.Report {
	f.Helper()
	report := f.runJob()
	f.expectReport(report, expected)
	return report
}

// expectReport compares expected with the report's status and those of its counts that are not zero.
func (f *fixture) expectReport(r *job.Report, expected string) {
	f.Helper()
	actual := string(r.Status)
	for _, c := range []struct {
		name  string
		count int
	}{
		{"loaded", r.Loaded}, {"retried", r.Retried}, {"successful", r.Successful}, {"filtered", r.Filtered},
		{"failed", r.Failed}, {"created", r.Created}, {"updated", r.Updated}, {"deleted", r.Deleted},
		{"refreshed", r.Refreshed}, {"excluded", r.Excluded}, {"withheld", r.Withheld},
		{"queued", r.Queued}, {"rejects", r.Rejects},
	} {
		if c.count != 0 {
			actual += fmt.Sprintf(" %s=%d", c.name, c.count)
		}
	}
	if actual != expected {
		f.Fatalf("report:\n  actual %s (%s %v)\nexpected %s", actual, r.Message, r.Causes, expected)
	}
}

// runUntilIdle removes the target's faults, and runs the job until every retry delay has passed.
func (f *fixture) runUntilIdle() {
	f.Helper()
	f.target.clearFaults()
	const longerThanAnyRetryDelay = 25 * time.Hour
	for range 2 {
		report := f.runJob()
		if report.Status == job.Error {
			f.Fatal(report.Message)
		}
		time.Sleep(longerThanAnyRetryDelay)
	}
	f.target.delayedWrites.Wait() // They have ended; this orders them before the caller's reads.
	f.runJob()
	report := f.runJob()
	if !report.IsIdle() || report.Queued > 0 || f.target.batchSizes != nil || f.target.lookupSizes != nil {
		f.Fatalf("the job is not idle: %s", report)
	}
}

func (f *fixture) openState() *state.Job {
	st, err := f.runner.OpenState(f.Context(), f.runner.Config.Jobs[0])
	f.requireNoError(err)
	return st
}

// readRejectCodes returns the code of each reject by key.
func (f *fixture) readRejectCodes() map[string]string {
	codes := map[string]string{}
	for reject, err := range f.openState().ReadRejects(f.Context()) {
		f.requireNoError(err)
		codes[reject.Key.String()] = reject.Code
	}
	return codes
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// expectEqual requires actual and expected to have the same type and value.
func (f *fixture) expectEqual(label string, actual, expected any) {
	f.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.Fatalf("%s:\n  actual %#v\nexpected %#v", label, actual, expected)
	}
}

// expectValues compares the sorted values of one field of an object's records.
func (f *fixture) expectValues(object, field string, expected ...string) {
	f.Helper()
	f.expectEqual(object+"."+field, f.target.listValues(object, field), expected)
}
