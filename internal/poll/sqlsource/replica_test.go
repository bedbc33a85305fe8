package sqlsource_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
)

// waitUntil calls condition until it is true.
func (f *fixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s; cursor %s", description, f.cursor)
		}
	}
}

func (f *fixture) waitForRowCount(expected int) {
	f.Helper()
	f.waitUntil("the replica has the rows", func() bool {
		var rowCount int
		return f.admin.Get(&rowCount, "SELECT COUNT(*) FROM t") == nil && rowCount == expected
	})
}

// The replica pauses between two commits of one second, for longer than overlap, and no sweep runs.
func TestPausedReplicaLosesNoRow(t *testing.T) {
	if os.Getenv("SYNCD_TEST_ENGINE") == "" {
		t.Skip("this test is slow; run make test-compat, or set SYNCD_TEST_ENGINE")
	}
	t.Parallel()
	for _, engine := range servers {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			replica := dbtest.StartReplica(t, engine)
			primary := newFixture(t, replica.Primary)
			primary.createTable("(1, 'a', '2020-01-01 10:00:00'), (3, 'c', '2020-01-01 10:00:00')")
			var jobs []*fixture
			for _, location := range []string{replica.URL, replica.ReaderURL} {
				for _, column := range []string{"at", "id"} {
					f := newFixture(t, replica.Database)
					f.connect(func(c *config.Connection) { c.URL = location })
					f.spec.Watermark = newTexts(column)
					f.waitForRowCount(2)
					f.expectChanged("1", "3")
					jobs = append(jobs, f)
				}
			}

			replica.MustExec(replica.PauseStatement)
			primary.execSQL("INSERT INTO t VALUES (2, 'b', '2020-01-01 10:00:00')")
			// A delay of 2 seconds exceeds the tick, after which the clock would let the watermark advance.
			jobs[0].waitUntil("every job reports the delay", func() bool {
				isReported := true
				for _, f := range jobs {
					f.expectChanged()
					isHidden := replica.Version.Product == dbtest.MySQL && slices.Index(jobs, f) >= 2
					isReported = isReported && (isHidden || poll.ReadReplicationDelay(f.cursor) >= 2*time.Second)
				}
				return isReported
			})

			replica.MustExec(replica.ResumeStatement)
			jobs[0].waitForRowCount(3)
			for _, f := range jobs {
				f.expectChanged("2")
			}
			for _, f := range []*fixture{jobs[0], jobs[2]} {
				if replica.Version.Product != dbtest.MySQL || f == jobs[0] {
					f.expectTransactionWarning("replica")
				}
			}

			// A newer row proves that the older ones are complete.
			primary.execSQL("INSERT INTO t VALUES (4, 'd', '2020-01-01 11:00:00')")
			jobs[0].waitUntil("a poll skips the old rows and reports no delay", func() bool {
				jobs[0].requireNoError(jobs[0].loadOnce(t.Context()))
				return len(jobs[0].rows) <= 1 && !strings.Contains(string(jobs[0].cursor), "replication")
			})
		})
	}
}
