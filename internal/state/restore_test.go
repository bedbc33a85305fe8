package state

import "testing"

// openBoundJob returns a job that has run at location.
func openBoundJob(t *testing.T, location string) *Job {
	job := openJob(t, location)
	requireNoError(t, job.ApplyDefinition(t.Context(), "definition", "id", false))
	requireDetected(t, job, false)
	requireNoError(t, job.AdvanceGeneration(t.Context()))
	return job
}

func requireDetected(t *testing.T, job *Job, expected bool) {
	t.Helper()
	requireEqual(t, "IsDetected", must(job.CheckRestoration(t.Context()))(t).IsDetected, expected)
}

func TestMaintenanceIsNoRestore(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		job := openBoundJob(t, location)
		vacuum := "VACUUM"
		if isURL(location) {
			vacuum = "VACUUM FULL jobs"
		}
		must(job.store.db.ExecContext(t.Context(), vacuum))(t)
		requireDetected(t, openJob(t, location), false)
	})
}

func TestBackupIsRestoreAndMoveIsNot(t *testing.T) {
	forEachBackend(t, func(t *testing.T, location string) {
		original, moved := openBoundJob(t, t.TempDir()), openJob(t, location)
		requireNoError(t, Move(t.Context(), original.store, moved.store))
		requireDetected(t, openJob(t, location), false)
		requireDetected(t, original, true)

		// Moving a backup does not make it current.
		backupLocation, secondLocation := t.TempDir(), t.TempDir()
		backup := openJob(t, backupLocation).store
		requireNoError(t, BackUp(t.Context(), moved.store, backup))
		requireNoError(t, Move(t.Context(), backup, openJob(t, secondLocation).store))
		restored := openJob(t, secondLocation)
		requireDetected(t, restored, true)
		requireNoError(t, restored.BeginRestoration(t.Context()))
		requireEqual(t, "restoration", must(restored.CheckRestoration(t.Context()))(t), Restoration{IsPending: true})
	})
}

func TestGenerationDetectsOnlyAnOlderRow(t *testing.T) {
	for difference, expected := range map[int]bool{+1: false, -1: true} {
		job := openBoundJob(t, t.TempDir())
		must(job.store.db.ExecContext(t.Context(), "UPDATE jobs SET generation = generation + ?", difference))(t)
		requireNoError(t, job.AdvanceGeneration(t.Context()))
		requireDetected(t, job, expected)
	}
}

func TestRecreatedPostgresTableIsRestore(t *testing.T) {
	location := newPostgresLocation(t)
	must(openBoundJob(t, location).store.db.ExecContext(t.Context(), `ALTER TABLE jobs RENAME TO dumped;
		CREATE TABLE jobs (LIKE dumped INCLUDING ALL); INSERT INTO jobs SELECT * FROM dumped`))(t)
	requireDetected(t, openJob(t, location), true)
}
