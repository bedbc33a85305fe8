package sqlsource_test

import (
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// AddUnpolled implements poll.MissCounter.
func (l *recordingSink) AddUnpolled(row record.Row, position int64) error {
	changedCount := len(l.changed)
	err := l.Add(row)
	if len(l.changed) > changedCount {
		l.missed = append(l.missed, position)
	}
	return err
}

// GetHighestMissed implements poll.MissCounter.
func (l *recordingSink) GetHighestMissed() (int64, bool) {
	if len(l.missed) == 0 {
		return 0, false
	}
	return slices.Max(l.missed), true
}

// setLastSweep makes the cursor say that the last sweep began age ago, and took the database the given duration.
func (f *fixture) setLastSweep(age, duration time.Duration) {
	f.spec.Sweep, f.spec.IsSweepAuto = 24*time.Hour, true
	f.editCursor(func(members map[string]any) {
		members["swept"], members["sweep_ms"] = time.Now().Add(-age), duration.Milliseconds()
	})
}

// commitCandidates makes the committed watermark the highest value seen, as if overlap had passed.
func (f *fixture) commitCandidates() {
	f.editCursor(func(members map[string]any) {
		state := members["marks"].([]any)[0].(map[string]any)
		candidates := state["candidates"].([]any)
		highest := candidates[len(candidates)-1].(map[string]any)["value"]
		state["mark"], state["floor"], state["candidates"] = highest, highest, nil
	})
}

func (f *fixture) editCursor(edit func(members map[string]any)) {
	var members map[string]any
	err := json.Unmarshal([]byte(strings.ReplaceAll(string(f.cursor), "-9223372036854775808", "-1000000")), &members)
	f.requireNoError(err)
	edit(members)
	f.cursor, err = json.Marshal(members)
	f.requireNoError(err)
}

func TestAutoSweepInterval(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.New(t, config.SQLite))
	f.createTable(threeOldRows)
	f.expectChanged("1", "2", "3")
	for _, c := range []struct {
		age, duration time.Duration
		expected      poll.Scope
	}{
		{4 * time.Minute, 0, poll.Changes},
		{6 * time.Minute, 0, poll.Sweep},
		{59 * time.Minute, 3600 * time.Millisecond, poll.Changes},
		{61 * time.Minute, 3600 * time.Millisecond, poll.Sweep},
		{23 * time.Hour, time.Hour, poll.Changes},
		{25 * time.Hour, time.Hour, poll.Sweep},
	} {
		f.setLastSweep(c.age, c.duration)
		f.expectChanged()
		f.expectScopes(c.expected)
	}
}

func TestAutoSweepIsLeftToALaterPollWhileAnotherRuns(t *testing.T) {
	synctest.Test(t, testAutoSweepIsLeftToALaterPoll)
}

func testAutoSweepIsLeftToALaterPoll(t *testing.T) {
	f := newFixture(t, dbtest.New(t, config.SQLite))
	f.createTable(threeOldRows)
	f.spec.Watermark = newTexts("id") // The rows' times are after the fake clock's.
	f.expectChanged("1", "2", "3")
	other := &fixture{T: t, admin: f.admin, db: f.db, spec: f.spec, known: map[string]string{}}
	other.onAdd = func(rowCount int) error {
		if rowCount == 0 {
			time.Sleep(time.Minute)
			f.setLastSweep(time.Hour, 0)
			f.expectChanged()
			f.expectScopes(poll.Changes)
		}
		return nil
	}
	other.expectChanged("1", "2", "3")
	f.expectChanged()
	f.expectScopes(poll.Sweep)

	// The wait for the sink does not lengthen the interval.
	other.editCursor(func(members map[string]any) {
		if milliseconds, ok := members["sweep_ms"]; ok {
			t.Errorf("sweep_ms is %v", milliseconds)
		}
	})
}

// expectSweepToFind runs an automatic sweep, and expects it to count the rows with these keys as missed.
func (f *fixture) expectSweepToFind(keys ...string) {
	f.Helper()
	f.setLastSweep(time.Hour, 0)
	f.expectChanged(keys...)
	if len(f.missed) != len(keys) {
		f.Errorf("the sweep counted %d missed changes, expected %d", len(f.missed), len(keys))
	}
}

func TestSweepLowersTheWatermarkBelowAnOutlier(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows + ", (900000, 'outlier', NULL), (2000000, 'outlier', NULL)")
		f.spec.Watermark, f.spec.Overlap = newTexts("id"), time.Hour
		f.expectChanged("1", "2", "2000000", "3", "900000")
		f.commitCandidates()
		f.execSQL("INSERT INTO t VALUES (4, 'd', NULL)")
		f.expectChanged()
		f.expectSweepToFind("4")

		// The outliers stay, through a commit and a sweep.
		f.commitCandidates()
		f.expectSweepToFind()
		f.execSQL("INSERT INTO t VALUES (5, 'e', NULL)")
		f.expectChanged("5")
		f.expectReadCount(3)

		// The sequence jumps past them, and its rows are not read forever.
		f.execSQL("INSERT INTO t SELECT 2000001 + n, 'next', NULL FROM " + formatSeries(1000))
		f.requireNoError(f.loadOnce(f.Context()))
		f.expectChanged()
		f.commitCandidates()
		f.expectChanged()
		f.expectReadCount(0)
	})
}

// Without an index, a poll cannot find the highest value.
func TestSweepLowersTheWatermarkOfASwappedTable(t *testing.T) {
	t.Parallel()
	for column, values := range map[string][]string{
		"version INT": {"900000", "1", "2"},
		"at DATETIME": {"'2020-06-01 10:00:00'", "'2020-01-01 10:00:00'", "'2020-01-02 10:00:00'"},
	} {
		t.Run(column, func(t *testing.T) {
			forEachEngine(t, func(f *fixture) {
				f.execSQL("CREATE TABLE t (id INT PRIMARY KEY, "+column+")", "INSERT INTO t VALUES (1, "+values[0]+")",
					"CREATE TABLE u (id INT PRIMARY KEY, "+column+")", "INSERT INTO u VALUES (2, "+values[1]+")")
				f.spec.Watermark, f.spec.Overlap = newTexts(strings.Fields(column)[0]), time.Hour
				f.expectChanged("1")
				f.commitCandidates()
				f.execSQL("ALTER TABLE t RENAME TO swapped", "ALTER TABLE u RENAME TO t")
				f.expectChanged()
				f.expectSweepToFind("2")
				f.execSQL("INSERT INTO t VALUES (3, " + values[2] + ")")
				f.expectChanged("3")
				f.expectScopes(poll.Changes)
			})
		})
	}
}
