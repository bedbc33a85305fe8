package state

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

func TestRetriesAreWithheldDiscardedAndErased(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job := t.Context(), openJob(t, location)
		missing, excluded := []record.Key{record.NewKey("0")}, []record.Key{record.NewKey("1")}
		requireNoError(t, loadRows(ctx, job, 3, "text"))
		requireEqual(t, "a change has no time", must(job.ReadOldestQueuedAt(ctx))(t).IsZero(), false)
		completeQueue(t, job, 3)
		requeueRejects(t, job)
		requireEqual(t, "a retry has no time", must(job.ReadOldestQueuedAt(ctx))(t).IsZero(), true)

		requireNoError(t, job.DiscardRecords(ctx, excluded))
		requireEqual(t, "withheld", must(job.WithholdRetries(ctx, missing, ledger.CodeSourceDeleted, "gone"))(t), 1)
		reject := must(job.ListRejectCauses(ctx, 2, 1))(t)[1].Samples[0]
		requireEqual(t, "reject", fmt.Sprint(reject.Code, " ", reject.ManualRetryOnly, " ", reject.Message[:32]),
			"SOURCE_DELETED true gone; it had failed with BAD: nu")
		requireEqual(t, "expired early", must(job.ExpireRejects(ctx, "send", time.Now().Add(-time.Hour), 9))(t), 0)
		requireEqual(t, "expired", must(job.ExpireRejects(ctx, "send", time.Now().Add(time.Hour), 9))(t), 1)

		requireNoError(t, job.EraseDiscardedRows(ctx))
		requireNoError(t, job.read(ctx, func(tx *tx) error {
			_, b, err := tx.readBlockFrom(1)
			requireEqual(t, "stored rows", len(b.records), 1)
			return err
		}))
		summary := must(job.ReadSummary(ctx))(t)
		requireEqual(t, "queued and rejects", [2]int{summary.QueuedCount, summary.RejectCount}, [2]int{1, 1})

		requireNoError(t, job.RecordRun(ctx, Run{StartedAt: time.Now(), Report: []byte(`"secret"`)}, time.Hour))
		requireNoError(t, job.UpdateReports(ctx, "cre", func(report []byte) ([]byte, error) {
			return bytes.ToUpper(report), nil
		}))
		requireEqual(t, "report", string(must(job.ListRuns(ctx, 1))(t)[0].Report), `"SECRET"`)
	})
}

func TestOldestChangeIsFoundWithoutDecodingRetries(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job := t.Context(), openJob(t, location)
		requireNoError(t, loadRows(ctx, job, 3, "text"))
		completeQueue(t, job, 3)
		requeueRejects(t, job)
		job.store.db.MustExec(`UPDATE blocks SET data = 'corrupt'`)
		requireNoError(t, loadRows(ctx, job, 1, "replaced"))
		job.store.db.MustExec(`UPDATE blocks SET queued_at = 1 WHERE queued_at > 0`)
		startedAt := time.Now().Truncate(time.Millisecond)
		requireNoError(t, loadRows(ctx, job, 1, "the newest"))
		queuedAt := must(job.ReadOldestQueuedAt(ctx))(t)
		requireEqual(t, "the time precedes the newest change", queuedAt.Before(startedAt), false)
	})
}

func TestSharedCounterSumsAllJobs(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		ctx, job := t.Context(), openJob(t, location)
		requireNoError(t, job.AddToCounter(ctx, "calls", 2))
		requireNoError(t, must(job.store.OpenJob(ctx, "other", ""))(t).AddToCounter(ctx, "calls", 3))
		requireEqual(t, "sum", must(job.store.ReadSharedCounter(ctx, "calls"))(t), 5)
	})
}
