package sqlsource_test

import (
	"testing"
	"time"

	"syncd/internal/poll"
	"syncd/internal/poll/sqlsource"
)

// loadUntilYield is loadOnce with a ShouldYield that always reports true.
func (f *fixture) loadUntilYield() {
	source, err := sqlsource.Open(f.Context(), f.db, &f.spec)
	f.requireNoError(err)
	defer source.Close()
	request := poll.Request{Cursor: f.cursor, Columns: []string{"id"}, ShouldYield: func() bool { return true }}
	f.recordingSink = recordingSink{keyLength: 1, known: f.known, cursor: f.cursor}
	f.requireNoError(source.Load(f.Context(), request, &f.recordingSink))
}

func TestSweepYieldsOnlyIfItCanResume(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		const rowCount = 50_010
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)",
			"INSERT INTO t SELECT n, '2020-01-01 10:00:00' FROM "+formatSeries(rowCount))
		f.spec.Key, f.spec.Watermark, f.spec.Overlap = newTexts("id"), newTexts("at"), time.Hour
		f.loadUntilYield()
		firstCount, wasSwept := len(f.rows), f.swept
		f.loadUntilYield()
		f.expectScopes(poll.Changes, poll.SweepResume)
		if wasSwept || !f.swept || firstCount+len(f.rows) != rowCount {
			f.Errorf("read %d and %d rows, swept %t and %t", firstCount, len(f.rows), wasSwept, f.swept)
		}
		f.spec.Watermark = nil
		f.loadUntilYield()
		f.expectReadCount(rowCount)
	})
}

func TestRowsThatChangeDuringASweepAreReadAgain(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)", "CREATE INDEX t_at ON t (at)",
			"INSERT INTO t VALUES (1, '2020-01-01 10:00:00'), (2, '2020-01-01 10:00:00')")
		f.spec.Key, f.spec.Watermark = newTexts("id"), newTexts("at")
		source, err := sqlsource.Open(f.Context(), f.db, &f.spec)
		f.requireNoError(err)
		defer source.Close()
		request := poll.Request{Columns: []string{"id"}, HasBacklog: func() bool {
			f.execSQL("UPDATE t SET at = '2020-01-02 10:00:00' WHERE id = 2")
			return true
		}}
		f.recordingSink = recordingSink{keyLength: 1, known: f.known}
		f.requireNoError(source.Load(f.Context(), request, &f.recordingSink))
		f.expectScopes(poll.Sweep, poll.Recent)
		f.expectReadCount(3)
	})
}
