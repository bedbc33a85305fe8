package state

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"maps"

	"syncd/internal/codec"
	"syncd/internal/ledger"
)

// JobBindings holds the key columns and target identities that a job's next run must match.
type JobBindings struct {
	// Job is the state that has these bindings, or nil if the job has never run. It is only to be read.
	Job        *Job
	KeyColumns string
	// Identities holds, by connection ID, the identity of the target that the job has written to.
	Identities map[string]string
	Paused     bool
	// OtherDefinitions holds, by name, the definition of each job that has run, so that
	// a rename can be detected. It is nil if this job has run or has been reset.
	OtherDefinitions map[string]string
	// OtherRegistries holds the registries of those jobs. A definition depends on its connection IDs.
	OtherRegistries map[string]ledger.Registry
}

// ReadBindings returns the bindings of the state that OpenJob would return, but writes nothing.
func (s *Store) ReadBindings(ctx context.Context, name, formerName string) (bindings JobBindings, err error) {
	err = s.read(ctx, func(t *tx) error {
		wasReset := false
		for _, name := range []string{name, formerName} {
			err := t.get(&t.job, `SELECT id FROM jobs WHERE name = ?`, name)
			if errors.Is(err, sql.ErrNoRows) {
				continue
			}
			if err != nil {
				return err
			}
			row, identities, err := t.readIdentities()
			if err != nil {
				return err
			}
			bindings = JobBindings{KeyColumns: row.KeyColumns, Identities: identities, Paused: row.Paused != 0}
			if row.Definition != "" {
				bindings.Job = &Job{store: s, id: t.job, name: name}
				return nil
			}
			wasReset = wasReset || row.SweepsRequested > 0
		}
		if wasReset {
			return nil
		}
		return t.readOtherJobs(&bindings)
	})
	return bindings, err
}

// readOtherJobs sets bindings.OtherDefinitions and bindings.OtherRegistries.
func (t *tx) readOtherJobs(bindings *JobBindings) error {
	var rows []struct {
		Name       string `db:"name"`
		Definition string `db:"definition"`
		Registry   string `db:"registry"`
	}
	err := t.list(&rows, `SELECT name, definition, registry FROM jobs WHERE definition <> ''`)
	bindings.OtherDefinitions, bindings.OtherRegistries = map[string]string{}, map[string]ledger.Registry{}
	for _, row := range rows {
		var registry ledger.Registry
		if json.Unmarshal([]byte(row.Registry), &registry) != nil {
			return codec.ErrCorrupt
		}
		bindings.OtherDefinitions[row.Name], bindings.OtherRegistries[row.Name] = row.Definition, registry
	}
	return err
}

// readIdentities returns the job's row and its decoded column bindings.
func (t *tx) readIdentities() (row jobRow, identities map[string]string, err error) {
	if row, err = t.readJobRow(); err != nil {
		return row, nil, err
	}
	if json.Unmarshal([]byte(row.Bindings), &identities) != nil || identities == nil {
		return row, nil, codec.ErrCorrupt
	}
	return row, identities, nil
}

// BindIdentity stores identity for connectionID unless it has one. It returns all of the job's identities.
func (j *Job) BindIdentity(ctx context.Context, connectionID, identity string) (map[string]string, error) {
	return j.updateIdentities(ctx, func(identities map[string]string) {
		identities[connectionID] = cmp.Or(identities[connectionID], identity)
	})
}

// UnbindIdentities deletes the identities for which hasMoved returns true, so that the next run binds them again.
func (j *Job) UnbindIdentities(ctx context.Context, hasMoved func(connectionID string) bool) error {
	_, err := j.updateIdentities(ctx, func(identities map[string]string) {
		maps.DeleteFunc(identities, func(connectionID, _ string) bool { return hasMoved(connectionID) })
	})
	return err
}

func (j *Job) updateIdentities(ctx context.Context, update func(map[string]string)) (map[string]string, error) {
	var updated map[string]string
	err := j.write(ctx, func(t *tx) error {
		_, stored, err := t.readIdentities()
		if err != nil {
			return err
		}
		updated = maps.Clone(stored)
		update(updated)
		if maps.Equal(updated, stored) {
			return nil
		}
		return t.updateJSON("bindings", updated)
	})
	return updated, err
}
