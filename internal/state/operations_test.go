package state

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// must returns a function that fails the test if err is not nil, and otherwise returns value.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		requireNoError(t, err)
		return value
	}
}

func requireEqual[T comparable](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s = %v, expected %v", description, actual, expected)
	}
}

// completeQueue completes every queued record. Those with a key below failedCount fail.
func completeQueue(t *testing.T, job *Job, failedCount int) {
	t.Helper()
	queue := job.Queue(record.Schema{{Name: "text"}})
	for records, err := range queue.ReadBlocks(t.Context(), ledger.AllBlocks) {
		requireNoError(t, err)
		for _, r := range records {
			if must(strconv.Atoi(r.Key.String()))(t) < failedCount {
				r.Failure = &fault.Failure{Step: "send", Code: "BAD", Message: "nul \x00 and \xff"}
			}
		}
		requireNoError(t, queue.SaveCheckpoint(t.Context(), &ledger.Checkpoint{Completed: records}))
	}
}

// requeueRejects queues the rejects of completeQueue that are due within a second.
func requeueRejects(t *testing.T, job *Job) {
	t.Helper()
	const limit = 10_000
	must(job.RequeueRequested(t.Context(), limit))(t)
	filter := DueFilter{DueBefore: time.Now().Add(time.Second)}
	for _, cause := range must(job.ListRetryCauses(t.Context(), filter, limit))(t) {
		must(job.RequeueDue(t.Context(), cause.CauseID, filter, limit))(t)
		requireNoError(t, job.MarkProbeFailed(t.Context(), cause.CauseID))
	}
}

func TestRejectLifecycle(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job := t.Context(), openJob(t, location)
		formatCounts := func() string {
			summary := must(job.ReadSummary(ctx))(t)
			return fmt.Sprint(summary.QueuedCount, " queued, ", summary.RejectCount, " rejects")
		}
		requireNoError(t, loadRows(ctx, job, 300, "text"))
		completeQueue(t, job, 5)
		requireEqual(t, "after a run", formatCounts(), "0 queued, 5 rejects")
		requireEqual(t, "dropped", must(job.DropRejects(ctx, record.NewKey("4")))(t), 1)

		requeueRejects(t, job)
		requireEqual(t, "requeued", formatCounts(), "4 queued, 4 rejects")
		completeQueue(t, job, 3)
		causes := must(job.ListRejectCauses(ctx, 5, 2))(t)
		sample := causes[0].Samples[1]
		requireEqual(t, "cause", fmt.Sprint(causes[0].Count, sample.Key, sample.Attempts, sample.Message),
			fmt.Sprint(3, record.NewKey("1"), 2, "nul  and \uFFFD"))

		requeueRejects(t, job)
		requireEqual(t, "before they are due", formatCounts(), "0 queued, 3 rejects")
		requireEqual(t, "retried", must(job.RetryRejects(ctx, record.NewKey("0")))(t), 1)
		requeueRejects(t, job)
		requireEqual(t, "after a retry", formatCounts(), "1 queued, 3 rejects")
		requireEqual(t, "made due", must(job.ScheduleRetryNow(ctx))(t), 3)

		requireNoError(t, job.ApplyDefinition(ctx, "edited", "id", false))
		requireEqual(t, "after an edit", formatCounts(), "1 queued, 3 rejects")
		requireEqual(t, "resent", must(job.ResendAll(ctx))(t), 300)
		requireNoError(t, job.Reset(ctx))
		entries := must(job.ReadEntries(ctx, []record.Key{record.NewKey("9")}))(t)
		requireEqual(t, "after a reset", entries[0].Status(), ledger.Unknown)
	})
}

func TestRejectOperationsSpanListsAndPages(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		const rowCount = 2*rejectPageSize + 311
		ctx, job := t.Context(), openJob(t, location)
		requireNoError(t, loadRows(ctx, job, rowCount, "text"))
		completeQueue(t, job, rowCount)
		requeueRejects(t, job)
		completeQueue(t, job, rowCount)

		// The even keys, backwards and each twice.
		var evenKeys []record.Key
		for i := rowCount - 1; i >= 0; i-- {
			evenKeys = append(evenKeys, record.NewKey(fmt.Sprint(i/2*2)))
		}
		requireEqual(t, "retried", must(job.RetryRejects(ctx, evenKeys...))(t), rowCount/2+1)
		requeueRejects(t, job)
		requireEqual(t, "requeued", must(job.ReadSummary(ctx))(t).QueuedCount, rowCount/2+1)
		completeQueue(t, job, rowCount)
		i := 0
		for reject, err := range job.ReadRejects(ctx) {
			requireNoError(t, err)
			requireEqual(t, "key and attempts", fmt.Sprint(reject.Key, " ", reject.Attempts), fmt.Sprint(i, " ", 3-i%2))
			i++
		}
		requireEqual(t, "listed", i, rowCount)
		requireEqual(t, "dropped", must(job.DropRejects(ctx))(t), rowCount)
		requireEqual(t, "left", must(job.ReadSummary(ctx))(t).RejectCount, 0)
	})
}

func TestPlansForAnEmptyRejectsTableUseThePrimaryKey(t *testing.T) {
	job := openJob(t, newPostgresLocation(t))
	requireNoError(t, job.write(t.Context(), func(tx *tx) error {
		requireNoError(t, tx.exec(`ANALYZE rejects`))
		keys := slices.Repeat([]record.Key{"k"}, maxListLength+9)
		for query, args := range tx.bindKeys(`EXPLAIN DELETE FROM rejects WHERE job = ? AND key IN (?)`, keys) {
			var plan []string
			requireNoError(t, tx.list(&plan, query, args...))
			if !strings.Contains(fmt.Sprint(plan), "rejects_pkey") {
				t.Errorf("%d keys: %s", len(args)-1, plan)
			}
		}
		return nil
	}))
}

func TestPushIsKeptUntilItIsProcessed(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job := t.Context(), openJob(t, location)
		push := &Push{Columns: []string{"id"}}
		push.Add(record.Row{record.IntValue(7)})
		requireNoError(t, job.AddPush(ctx, "push", push))
		size := 0
		for stored, err := range job.ReadPushes(ctx, 0) {
			requireNoError(t, err)
			size += stored.SizeBytes()
		}
		requireEqual(t, "bytes", size, push.SizeBytes())
		requireEqual(t, "done", must(job.ReadPushStatus(ctx, "push"))(t).Done, false)

		run := Run{ID: "run", StartedAt: time.Now(), OK: true, Wrote: true, Report: []byte("{}")}
		requireNoError(t, job.RecordRun(ctx, run, time.Hour))
		requireNoError(t, job.MarkPushesProcessed(ctx, push.Number, run, false, time.Hour))
		requireEqual(t, "report", string(must(job.ReadPushStatus(ctx, "push"))(t).Report), "{}")
		requireEqual(t, "open", must(job.CountOpenPushes(ctx))(t), 0)
		lastSuccessAt := must(job.ReadSnapshot(ctx))(t).LastSuccessAt
		requireEqual(t, "last success", lastSuccessAt.UnixMilli(), run.StartedAt.UnixMilli())
		requireEqual(t, "an id that is not text", must(job.ReadPushStatus(ctx, "\x00\xff"))(t), nil)
	})
}

func TestRenamedJobKeepsItsState(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, old := t.Context(), openJob(t, location)
		requireNoError(t, old.ApplyDefinition(ctx, "definition", "id", false))
		must(old.store.OpenJob(ctx, "new", ""))(t)
		for range 2 {
			requireEqual(t, "the new name's id", must(old.store.OpenJob(ctx, "new", "job"))(t).id, old.id)
			reopened := must(old.store.OpenJob(ctx, "job", ""))(t)
			requireEqual(t, "the old name's definition", must(reopened.ReadSummary(ctx))(t).Definition, "")
		}
	})
}

// A job whose runs are refused because it lacks `was` still accepts pushes.
func TestRenameKeepsThePushesOfBothNames(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, old := t.Context(), openJob(t, location)
		requireNoError(t, old.ApplyDefinition(ctx, "definition", "id", true))
		refused := must(old.store.OpenJob(ctx, "new", ""))(t)
		refusal := Run{ID: "refusal", StartedAt: time.Now(), Report: []byte("{}")}
		requireNoError(t, refused.RecordRun(ctx, refusal, time.Hour))
		addPush := func(job *Job, id string) { requireNoError(t, job.AddPush(ctx, id, &Push{Columns: []string{id}})) }
		addPush(old, "a")
		addPush(refused, "b")
		addPush(refused, "c")
		renamed := must(old.store.OpenJob(ctx, "new", "job"))(t)
		addPush(renamed, "d")

		actual := ""
		for push, err := range renamed.ReadPushes(ctx, 0) {
			requireNoError(t, err)
			actual += fmt.Sprint(push.Number, push.Columns)
		}
		requireEqual(t, "pushes", actual, "1 [a]2 [b]3 [c]4 [d]")
		next := must(old.store.OpenJob(ctx, "next", ""))(t)
		requireEqual(t, "the next job's pushes", must(next.CountOpenPushes(ctx))(t), 0)
		requireEqual(t, "the next job's history", must(next.ReadPushStatus(ctx, "refusal"))(t), nil)
	})
}

func TestNewJobHasOtherDefinitionsUntilItIsReset(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, old := t.Context(), openJob(t, location)
		requireNoError(t, old.ApplyDefinition(ctx, "definition", "id", false))
		job := must(old.store.OpenJob(ctx, "new", ""))(t)
		formatOthers := func(store *Store) string {
			return fmt.Sprint(must(store.ReadBindings(ctx, "new", ""))(t).OtherDefinitions)
		}

		must(job.ResendAll(ctx))(t)
		requireEqual(t, "after a resend", formatOthers(old.store), "map[job:definition]")
		dryRunStore := must(Open(ctx, t.TempDir()))(t)
		defer dryRunStore.Close()
		requireNoError(t, Copy(ctx, old.store, dryRunStore, "new"))
		requireEqual(t, "in a copy of the one job", formatOthers(dryRunStore), "map[job:definition]")
		requireNoError(t, job.Reset(ctx))
		requireEqual(t, "after a reset", formatOthers(old.store), "map[]")
	})
}

func TestQueueYieldsOnlyTheLatestVersionOfEachKey(t *testing.T) {
	// Loads are separated by ";" and chunks by ",". A row is a key and a hash.
	for name, test := range map[string]struct{ loads, expectedKeys string }{
		"new keys":                  {"a1 b1, c1", "abc"},
		"new keys after older ones": {"a1; a2 b1; c1", "abc"},
		"the same row twice":        {"a1 b1, a1", "ab"},
		"a key twice in a chunk":    {"a1 b1 a2", "ba"},
		"a key in two chunks":       {"a1 b1, a2", "ba"},
		"a key that was queued":     {"a1 b1; c1 a2", "bca"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, job := t.Context(), openJob(t, t.TempDir())
			for chunks := range strings.SplitSeq(test.loads, ";") {
				loader := must(job.NewLoader(ctx, LoadOptions{}))(t)
				for rows := range strings.SplitSeq(chunks, ",") {
					for row := range strings.FieldsSeq(rows) {
						sourceRow := SourceRow{Key: record.NewKey(row[:1]), RowHash: uint64(row[1]) << 1}
						requireNoError(t, loader.Add(ctx, sourceRow))
					}
					requireNoError(t, loader.Save(ctx, nil))
				}
			}
			// readKeys lists the queued keys, each with a * for every operation in its history.
			readKeys := func() (keys string) {
				for _, r := range must(readQueuedRecords(ctx, job))(t) {
					keys += r.Key.String() + strings.Repeat("*", r.History.Len())
				}
				return keys
			}
			requireEqual(t, "the first pass", readKeys(), test.expectedKeys)
			keys := []record.Key{record.NewKey("b")}
			requireNoError(t, job.UpdateHistories(ctx, keys, func(_ int, history *ledger.History) {
				history.MarkSent(ledger.Write{Spec: &ledger.WriteSpec{}})
			}))
			requireEqual(t, "the second pass", readKeys(), strings.Replace(test.expectedKeys, "b", "b*", 1))
		})
	}
}

// Each process opens a new state, adds a job, rotates a secret and pushes to a common job.
func TestConcurrentProcessesAreSerialized(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		const processCount = 5
		ctx := t.Context()
		var group sync.WaitGroup
		for i := range processCount {
			group.Go(func() {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					job := openJob(t, location)
					must(job.store.OpenJob(ctx, fmt.Sprint(i), ""))(t)
					requireNoError(t, job.AddPush(ctx, fmt.Sprint(i), &Push{}))
					requireNoError(t, job.store.UpdateToken(ctx, "token", func(stored string) (string, error) {
						time.Sleep(20 * time.Millisecond)
						return stored + "x", nil
					}))
				})
			})
		}
		group.Wait()
		job := openJob(t, location)
		requireEqual(t, "pushes", must(job.CountOpenPushes(ctx))(t), processCount)
		requireNoError(t, job.store.UpdateToken(ctx, "token", func(stored string) (string, error) {
			requireEqual(t, "rotations", len(stored), processCount)
			return stored, nil
		}))
	})
}

// A new column of jobs fails this test until Reset clears it, or keptColumns lists it.
func TestResetRestoresEveryDefault(t *testing.T) {
	keptColumns := []string{
		"id", "name", "epoch", "paused", "announced", "daemon_started_at", "generation",
		"last_version", "last_read", "last_push", "sweep_read", "sweeps_wanted", "sweeps_begun",
	}
	job := openJob(t, t.TempDir())
	readRow := func() map[string]any {
		row := map[string]any{}
		requireNoError(t, job.store.db.QueryRowx(`SELECT * FROM jobs`).MapScan(row))
		maps.DeleteFunc(row, func(column string, _ any) bool { return slices.Contains(keptColumns, column) })
		return row
	}
	defaults := readRow()
	for column := range defaults {
		job.store.db.MustExec(`UPDATE jobs SET ` + column + ` = 7`)
	}
	requireNoError(t, job.Reset(t.Context()))
	requireEqual(t, "the job's row", fmt.Sprint(readRow()), fmt.Sprint(defaults))
}

func TestMaintenanceRunLeavesTheSnapshotUnchanged(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job, now := t.Context(), openJob(t, location), time.Now()
		regular := Run{ID: "regular", StartedAt: now.Add(-time.Minute), OK: true, Report: []byte("1")}
		requireNoError(t, job.RecordRun(ctx, regular, time.Hour))
		requireNoError(t, job.SetProgress(ctx, now, now))
		expected := fmt.Sprint(must(job.ReadSnapshot(ctx))(t))
		undo := Run{ID: "undo", StartedAt: now, IsMaintenance: true, Report: []byte("2")}
		requireNoError(t, job.RecordRun(ctx, undo, time.Hour))
		requireEqual(t, "snapshot", fmt.Sprint(must(job.ReadSnapshot(ctx))(t)), expected)
		requireEqual(t, "stored runs", len(must(job.ListRuns(ctx, 9))(t)), 2)
	})
}
