package job_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"syncd/internal/job"
	"syncd/internal/poll"
)

func TestPauseAfterPrepareKeepsTheRunFromWriting(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(1)
		run := f.runner.Prepare(f.Context(), f.runner.Config.Jobs[0])
		f.requireNoError(f.openState().SetPaused(f.Context(), true))
		report := run.Execute(f.Context(), job.Options{})
		f.expectReport(report, "stopped")
		f.expectEqual("Paused", report.Paused, true)
		f.expectValues("A", "Val")
	})
}

// A scriptedSource calls load with the number of each load, from 1.
type scriptedSource struct {
	*fakeTable
	load      func(loadNumber int, request poll.Request, sink poll.Sink) error
	loadCount int
}

func (s *scriptedSource) Load(_ context.Context, request poll.Request, sink poll.Sink) error {
	s.loadCount++
	return s.load(s.loadCount, request, sink)
}

func newDueSignal() chan struct{} {
	due := make(chan struct{}, 1)
	due <- struct{}{}
	return due
}

func TestRowThatChangesWhileItIsSentStaysQueuedAndIsSentAgain(t *testing.T) {
	t.Parallel()
	for _, firstValue := range []string{"old", "bad"} {
		withFixture(t, upsert, func(f *fixture) {
			f.target.onRow = refuseBadValue
			values := []string{firstValue, "new"}
			load := func(number int, request poll.Request, sink poll.Sink) error {
				f.table.put(row{id: "1", val: values[number-1]})
				return f.table.Load(f.Context(), request, sink)
			}
			f.source = &scriptedSource{fakeTable: f.table, load: load}
			report := f.runJobWith(job.Options{Due: newDueSignal()})
			f.expectValues("A", "Val", "new")
			counts := []int{report.Loaded, report.Queued, report.Rejects}
			f.expectEqual("loaded, queued and rejects", counts, []int{2, 0, 0})
		})
	}
}

func TestRunResumesASweepThatHasYielded(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addRows(2)
		load := func(number int, request poll.Request, sink poll.Sink) error {
			if number > 1 {
				return f.table.Load(f.Context(), request, sink)
			}
			f.expectEqual("ShouldYield at the start", request.ShouldYield(), false)
			time.Sleep(5 * time.Second)
			f.expectEqual("ShouldYield", request.ShouldYield(), true)
			return nil
		}
		f.source = &scriptedSource{fakeTable: f.table, load: load}
		f.expectReport(f.runJobWith(job.Options{Due: newDueSignal()}), "ok loaded=2 successful=2 created=2")
	})
}

func TestRowThatChangesDuringASweepGoesAheadOfIt(t *testing.T) {
	t.Parallel()
	t.Run("Recent read", func(t *testing.T) { testLastRowGoesFirst(t, poll.Recent) })
	t.Run("short last part", func(t *testing.T) { testLastRowGoesFirst(t, poll.SweepResume) })
}

// testLastRowGoesFirst loads a backlog, and then one more row in a read with lastScope.
func testLastRowGoesFirst(t *testing.T, lastScope poll.Scope) {
	const steps = "\nsteps: [{commit: {to: crm, object: A, key: Ext, size: 200, fields: {Ext: id}}}]"
	withFixture(t, steps, func(f *fixture) {
		const rowCount = 1500
		f.addRows(rowCount)
		backlog := f.table.rows
		if lastScope != poll.Recent {
			backlog = backlog[:rowCount-1]
		}
		load := func(_ int, request poll.Request, sink poll.Sink) error {
			f.requireNoError(sink.Begin(poll.SweepResume, f.table.Metadata().Columns))
			for _, r := range backlog {
				f.requireNoError(sink.Add(r.toValues()))
			}
			f.requireNoError(sink.Save(nil))
			f.expectEqual("HasBacklog", request.HasBacklog(), true)
			f.requireNoError(sink.Begin(lastScope, f.table.Metadata().Columns))
			f.requireNoError(sink.Add(f.table.rows[rowCount-1].toValues()))
			return sink.Save(nil)
		}
		f.source = &scriptedSource{fakeTable: f.table, load: load}
		f.runner.Config.Jobs[0].MaxConcurrency = 1
		report := f.runJobWith(job.Options{Due: make(chan struct{}, 1)})
		f.expectEqual("first record", f.target.objects["A"][0]["Ext"], fmt.Sprint(rowCount))
		f.expectEqual("successful and queued", []int{report.Successful, report.Queued}, []int{rowCount, 0})
	})
}

// TestModelWithPolls is TestModel with rows that change, and are polled, during each run.
func TestModelWithPolls(t *testing.T) {
	t.Parallel()
	sqlite := backend{newLocation: (*testing.T).TempDir}
	for _, m := range models {
		for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
			sqlite.simulate(t, fmt.Sprintf("%s/seed=%d", m.name, seed), m, func(s *simulation) {
				random := rand.New(rand.NewPCG(seed, 1))
				s.injectRandomFaults(rand.New(rand.NewPCG(seed, 2)))
				source := s.changeRowsAtEachLoad(random)
				for runCount := 0; runCount < 5 || source.loadCount == runCount; runCount++ {
					if runCount == 25 {
						s.Fatal("no run has polled")
					}
					s.crashAfter(random.IntN(150))
					time.Sleep(time.Duration(random.IntN(12)) * time.Minute)
				}
				s.source, s.due = s.table, nil
				s.runUntilIdle()
				m.expectInvariant(s)
			})
		}
	}
}

// changeRowsAtEachLoad makes the job due after each of its first 30 loads.
func (s *simulation) changeRowsAtEachLoad(random *rand.Rand) *scriptedSource {
	s.due = make(chan struct{}, 1)
	source := &scriptedSource{fakeTable: s.table, load: func(number int, request poll.Request, sink poll.Sink) error {
		time.Sleep(200 * time.Millisecond)
		for change := range 1 + random.IntN(4) {
			id := random.IntN(6 + number)
			name := fmt.Sprint(companyNames[id%len(companyNames)], id/16)
			s.table.put(row{id: fmt.Sprint(id), name: name, val: fmt.Sprint(number, ".", change)})
		}
		if number < 30 && len(s.due) == 0 {
			s.due <- struct{}{}
		}
		return s.table.Load(s.Context(), request, sink)
	}}
	s.source = source
	return source
}
