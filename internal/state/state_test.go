package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireErrorContains(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error %v, expected one that contains %q", err, text)
	}
}

var (
	startSharedDatabase = sync.OnceValues(func() (*dbtest.Database, error) {
		server, err := dbtest.Start(config.Postgres, dbtest.Options{Flags: []string{"--max-connections=300"}})
		if err != nil {
			return nil, err
		}
		return server.CreateDatabase()
	})
	schemaCount atomic.Int64
)

// newPostgresLocation returns the URL of an empty state. A schema is faster to create than a database.
func newPostgresLocation(t testing.TB) string {
	db, err := startSharedDatabase()
	if err != nil {
		db = dbtest.New(t, config.Postgres) // It skips or fails the test.
	}
	return fmt.Sprint(db.URLWithPassword(), "?search_path=state", schemaCount.Add(1))
}

var locationFactories = map[string]func(testing.TB) string{
	"sqlite":   testing.TB.TempDir,
	"postgres": newPostgresLocation,
}

// forEachBackend runs a test on an empty state of each backend.
func forEachBackend(t *testing.T, test func(t *testing.T, location string)) {
	for name, newLocation := range locationFactories {
		t.Run(name, func(t *testing.T) { test(t, newLocation(t)) })
	}
}

func openJob(t testing.TB, location string) *Job {
	t.Helper()
	store, err := Open(t.Context(), location)
	requireNoError(t, err)
	t.Cleanup(func() { store.Close() })
	job, err := store.OpenJob(t.Context(), "job", "")
	requireNoError(t, err)
	return job
}

// loadRows queues rows 0 to rowCount-1 with text that does not compress, and saves the text as the cursor.
func loadRows(ctx context.Context, job *Job, rowCount int, text string) error {
	l, err := job.NewLoader(ctx, LoadOptions{})
	if err == nil {
		err = l.BeginRead(ctx, []string{"text"}, false)
	}
	for i := 0; i < rowCount && err == nil; i++ {
		row := record.Row{record.TextValue(fmt.Sprint(text, rand.Uint64()))}
		err = l.Add(ctx, SourceRow{Key: record.NewKey(fmt.Sprint(i)), Row: row, RowHash: uint64(len(text)) << 1})
	}
	if err != nil {
		return err
	}
	return l.Save(ctx, []byte(text))
}

func readQueuedRecords(ctx context.Context, job *Job) (records []*ledger.Record, _ error) {
	for block, err := range job.Queue(record.Schema{{Name: "text"}}).ReadBlocks(ctx, ledger.AllBlocks) {
		if err != nil {
			return nil, err
		}
		records = append(records, block...)
	}
	return records, nil
}

func TestPagesAreASortedMap(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		job, model, random := openJob(t, location), map[string]string{}, rand.New(rand.NewPCG(1, 2))
		for range 40 {
			keys := make([]string, random.IntN(300))
			for i := range keys {
				keys[i] = string(record.NewKey(fmt.Sprint(random.IntN(2000))))
			}
			requireNoError(t, job.write(t.Context(), func(tx *tx) error {
				getKey := func(i int) string { return keys[i] }
				return pageStore{tx}.visit(len(keys), getKey, func(i int, value string) (string, error) {
					if value != model[keys[i]] {
						t.Fatalf("key %q holds %q, expected %q", keys[i], value, model[keys[i]])
					}
					if random.IntN(3) > 0 {
						model[keys[i]] = strings.Repeat(fmt.Sprint(random.IntN(10)), 1+random.IntN(1<<random.IntN(14)))
					}
					return model[keys[i]], nil
				})
			}))
		}
		last := ""
		requireNoError(t, job.read(t.Context(), func(tx *tx) (err error) {
			for after := ""; after != maxPageKey && err == nil; {
				after, err = pageStore{tx}.scanPages(after, func(key, value string) error {
					if key <= last || value != model[key] {
						t.Fatalf("key %q follows %q and holds %q", key, last, value)
					}
					last = key
					delete(model, key)
					return nil
				})
			}
			return err
		}))
		if len(model) > 0 {
			t.Fatalf("the scan missed %d keys", len(model))
		}
	})
}

func TestFullDiskLosesNothing(t *testing.T) {
	job := openJob(t, t.TempDir())
	requireNoError(t, loadRows(t.Context(), job, 10, "old"))
	job.store.db.MustExec(`PRAGMA max_page_count = 25`)
	requireErrorContains(t, loadRows(t.Context(), job, 10_000, "newer"), "free some disk space")

	summary, err := job.ReadSummary(t.Context())
	requireNoError(t, err)
	records, err := readQueuedRecords(t.Context(), job)
	requireNoError(t, err)
	if string(summary.Cursor) != "old" || summary.QueuedCount != 10 || len(records) != 10 {
		t.Fatalf("after the failed load: %+v, and %d records", summary, len(records))
	}
}

func TestLockedFileIsAClearError(t *testing.T) {
	dir := t.TempDir()
	job := openJob(t, dir)
	job.store.db.MustExec(`PRAGMA busy_timeout = 10`)
	other, err := sql.Open("sqlite", filepath.Join(dir, "state.db")+"?_txlock=immediate")
	requireNoError(t, err)
	defer other.Close()
	holder, err := other.Begin()
	requireNoError(t, err)
	requireErrorContains(t, loadRows(t.Context(), job, 1, "text"), "close the program")
	requireNoError(t, holder.Rollback())
	requireNoError(t, loadRows(t.Context(), job, 1, "text"))
}

func TestCorruptionIsDetected(t *testing.T) {
	for _, table := range []string{"pages", "blocks"} {
		forEachBackend(t, func(t *testing.T, location string) {
			job := openJob(t, location)
			requireNoError(t, loadRows(t.Context(), job, 10, "text"))
			db := job.store.db
			var data []byte
			requireNoError(t, db.Get(&data, `SELECT data FROM `+table))
			data[len(data)/2] ^= 1
			db.MustExec(db.Rebind(`UPDATE `+table+` SET data = ?`), data)
			_, err := readQueuedRecords(t.Context(), job)
			requireErrorContains(t, err, "from a backup")
		})
	}

	dir := t.TempDir()
	content := []byte(strings.Repeat("not a database ", 100))
	requireNoError(t, os.WriteFile(filepath.Join(dir, databaseFileName), content, 0o600))
	_, err := Open(t.Context(), dir)
	requireErrorContains(t, err, "restore the directory")
}

func TestNewerFormatIsRefused(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		db := openJob(t, location).store.db
		db.MustExec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
		_, err := Open(t.Context(), location)
		requireErrorContains(t, err, "upgrade syncd")
	})
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a #directory?")
	job := openJob(t, dir)
	lock, err := job.Lock(t.Context())
	requireNoError(t, err)
	defer lock.Release()
	requireNoError(t, loadRows(t.Context(), job, 1, "text"))
	files, err := os.ReadDir(dir)
	requireNoError(t, err)
	if len(files) < 4 {
		t.Fatalf("the directory holds only %v", files)
	}
	paths := []string{dir}
	for _, file := range files {
		paths = append(paths, filepath.Join(dir, file.Name()))
	}
	for _, path := range paths {
		mode := must(os.Stat(path))(t).Mode()
		if mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestJobLockIsExclusive(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		first, second := openJob(t, location), openJob(t, location)
		lock, err := first.Lock(t.Context())
		requireNoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := second.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("second lock: error = %v, expected a timeout", err)
		}
		lock.Release()
		lock, err = second.Lock(t.Context())
		requireNoError(t, err)
		lock.Release()
	})
}

func TestRunsExpireAndIdleRunsAreCoalesced(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		job, start := openJob(t, location), time.Now()
		for hour, idle := range []bool{false, false, true, true, false, true, true} {
			startedAt := start.Add(time.Duration(hour) * time.Hour)
			run := Run{ID: fmt.Sprint(hour), StartedAt: startedAt, Idle: idle, Report: []byte("{}")}
			requireNoError(t, job.RecordRun(t.Context(), run, 5*time.Hour))
		}
		runs, err := job.ListRuns(t.Context(), 10)
		requireNoError(t, err)
		ids := ""
		for _, run := range runs {
			ids += run.ID
		}
		if ids != "6431" {
			t.Fatalf("stored runs = %s, expected 6431", ids)
		}
	})
}
