package state

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/djherbis/times"
)

// A locator provides the evidence of a restore. A backup does not contain it.
type locator interface {
	// readLocationID returns text that differs between the tables and any copy of them.
	readLocationID(t *tx) (string, error)
	// readGeneration returns the highest argument of writeGeneration, even after a backup was written over
	// the tables. It is 0 for a backend whose location ID changes then.
	readGeneration(jobID int64) (int64, error)
	writeGeneration(jobID, generation int64) error
}

// readLocationID returns the birth time of the database file or, if there is none, its inode. An inode is the
// fallback because a new file often reuses that of a deleted one, and some file systems renumber them when mounted.
func (b sqliteBackend) readLocationID(*tx) (string, error) {
	path := b.joinPath(databaseFileName)
	fileTimes, err := times.Stat(path)
	if err != nil {
		return "", err
	}
	if fileTimes.HasBirthTime() && fileTimes.BirthTime().Unix() > 0 {
		return fmt.Sprint("created ", fileTimes.BirthTime().UnixNano()), nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("inode ", info.Sys().(*syscall.Stat_t).Ino), nil
}

// formatGenerationPrefix returns the name of an empty file, up to the generation. The generation is in
// the name so that the file of a backup does not overwrite a later one.
func formatGenerationPrefix(jobID int64) string { return fmt.Sprintf("job-%d.generation-", jobID) }

func formatGenerationName(jobID, generation int64) string {
	return formatGenerationPrefix(jobID) + strconv.FormatInt(generation, 10)
}

// listGenerations is part of every run, and the directory has files of every job, so it avoids the sort of os.ReadDir.
func (b sqliteBackend) listGenerations(jobID int64) ([]int64, error) {
	directory, err := os.Open(b.directory)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	prefix := formatGenerationPrefix(jobID)
	var generations []int64
	for _, name := range names {
		number, ok := strings.CutPrefix(name, prefix)
		if !ok {
			continue
		}
		generation, parseErr := strconv.ParseInt(number, 10, 64)
		if parseErr == nil && name == formatGenerationName(jobID, generation) {
			generations = append(generations, generation)
		}
	}
	return generations, err
}

func (b sqliteBackend) readGeneration(jobID int64) (highest int64, err error) {
	generations, err := b.listGenerations(jobID)
	for _, generation := range generations {
		highest = max(highest, generation)
	}
	return highest, err
}

func (b sqliteBackend) writeGeneration(jobID, generation int64) error {
	earlier, err := b.listGenerations(jobID)
	if err != nil {
		return err
	}
	if err := createFile(b.joinPath(formatGenerationName(jobID, generation))); err != nil {
		return err
	}
	for _, other := range earlier {
		err = errors.Join(err, os.Remove(b.joinPath(formatGenerationName(jobID, other))))
	}
	return err
}

// readLocationID returns the OIDs of the database and of the table jobs, which a restored dump changes. If the user
// may read them, it adds the cluster's identifier and its timeline, which a recovery or a promotion changes.
func (*postgresBackend) readLocationID(t *tx) (string, error) {
	var row struct {
		OIDs           string `db:"oids"`
		MayReadControl bool   `db:"may_read_control"`
	}
	err := t.get(&row, `SELECT oid || '/' || to_regclass('jobs')::oid AS oids,
			has_function_privilege('pg_control_system()', 'EXECUTE')
			AND has_function_privilege('pg_control_checkpoint()', 'EXECUTE')
			AND has_function_privilege('pg_control_recovery()', 'EXECUTE') AS may_read_control
		FROM pg_database WHERE datname = current_database()`)
	if err != nil || !row.MayReadControl {
		return row.OIDs, err
	}
	// From a promotion until the next checkpoint, only min_recovery_end_timeline has the new timeline.
	var cluster string
	err = t.get(&cluster, `SELECT system_identifier || '/' || greatest(timeline_id, min_recovery_end_timeline)
		FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()`)
	return cluster + "/" + row.OIDs, err
}

func (*postgresBackend) readGeneration(int64) (int64, error) { return 0, nil }
func (*postgresBackend) writeGeneration(_, _ int64) error    { return nil }
