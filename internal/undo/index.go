package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // The driver of the index.

	"syncd/internal/audit"
	"syncd/internal/codec"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/record"
	"syncd/internal/state"
)

// A group is the records of one object that one kind of write reverts.
type group struct {
	groupKey
	number int
	// origin is that of the group's first change, and addressFields are nil if its records have IDs.
	origin        ledger.ChangeOrigin
	addressFields []string
	recordCount   int
}

type groupKey struct {
	object ledger.ObjectID
	// address is the formatted addressFields.
	address   string
	isCreated bool
}

// A recordStatus is how far the undo of a record has got.
type recordStatus int

const (
	statusPending recordStatus = iota
	// statusWritten records have been updated, and not yet read back.
	statusWritten
	statusDone
)

// An index holds the changes of a run by target record, each followed by those of later runs. It is a temporary
// database, which the operating system deletes even if the process is killed.
type index struct {
	db *sqlx.DB
	// tx is never committed. statements has its prepared statements by their text.
	tx         *sqlx.Tx
	statements map[string]*sqlx.Stmt

	groups []*group
	// fieldNames has the fields that the run changed in each object.
	fieldNames map[ledger.ObjectID][]string
}

// Each changes.data is a ledger.ChangeBlock of one change.
const indexSchema = `
	CREATE TABLE records (id INTEGER PRIMARY KEY, name BLOB UNIQUE, group_number INTEGER, status INTEGER DEFAULT 0);
	CREATE INDEX records_group ON records (group_number);
	CREATE TABLE changes (record INTEGER, data BLOB);
	CREATE INDEX changes_record ON changes (record)`

func openIndex(ctx context.Context) (*index, error) {
	db, err := sqlx.Open("sqlite", "")
	if err != nil {
		return nil, err
	}
	x := &index{db: db, statements: map[string]*sqlx.Stmt{}, fieldNames: map[ledger.ObjectID][]string{}}
	if x.tx, err = db.BeginTxx(context.WithoutCancel(ctx), nil); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if _, err := x.tx.ExecContext(ctx, indexSchema); err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

// close discards the index, so an error loses nothing.
func (x *index) close() { _, _ = x.tx.Rollback(), x.db.Close() }

// executeStatement returns the IDs that the statement yields, if any.
func (x *index) executeStatement(text string, args ...any) (ids []int64, err error) {
	statement, ok := x.statements[text]
	if !ok {
		if statement, err = x.tx.Preparex(text); err != nil {
			return nil, err
		}
		x.statements[text] = statement
	}
	if err := statement.Select(&ids, args...); err != nil {
		return nil, fmt.Errorf("temporary index of the run's changes: %w", err)
	}
	return ids, nil
}

// addRun adds the changes of the run with the given ID, and those that later runs made to the same records.
func (x *index) addRun(ctx context.Context, job *state.Job, runID string, destinations *plan.Destinations) error {
	filter, hasStarted := state.ChangeFilter{}, false
	for first, err := range job.ReadChanges(ctx, state.ChangeFilter{Run: runID}) {
		if err != nil {
			return err
		}
		filter.AfterID, hasStarted = max(first.ID, 1)-1, true
		if first.ID == 0 {
			filter.Run = runID // All of its changes are in open intents.
		}
		break
	}
	if !hasStarted {
		return nil
	}
	for block, err := range audit.ReadBlocks(ctx, job, filter) {
		if err != nil {
			return err
		}
		commit, ok := destinations.Commits[block.Step]
		if !ok {
			return fmt.Errorf("the log has a change by step %q, which the job has not run: %w", block.StepName, codec.ErrCorrupt)
		}
		for _, change := range block.Changes {
			if err := x.addChange(commit.Object, &block.ChangeOrigin, change, block.Run == runID); err != nil {
				return err
			}
		}
	}
	return nil
}

// addChange adds a change of the undone run or, if the index has its record, a confirmed one of another run.
func (x *index) addChange(
	object ledger.ObjectID, origin *ledger.ChangeOrigin, change ledger.LoggedChange, isUndone bool,
) error {
	if change.Action == ledger.Keep || change.IsUnconfirmed && !isUndone {
		return nil
	}
	var addressFields []string
	address := record.NewKey(change.RecordID)
	if change.RecordID == "" && change.KeyValues != nil {
		addressFields, address = origin.KeyFields, record.NewKey(origin.KeyFields...)+change.KeyValues.Key()
	} else if change.RecordID == "" {
		address += record.NewKey(fmt.Sprint(origin.Step, change.Item)) + change.Key
	}
	name := fmt.Appendf(nil, "%d %s", object, string(address))
	ids, err := x.executeStatement(`SELECT id FROM records WHERE name = ?`, name)
	if err == nil && len(ids) == 0 && isUndone {
		g := x.findOrAddGroup(groupKey{object, fmt.Sprint(addressFields), change.Action == ledger.Create})
		if g.recordCount == 0 {
			g.origin, g.addressFields = *origin, addressFields
		}
		g.recordCount++
		ids, err = x.executeStatement(`INSERT INTO records (name, group_number) VALUES (?, ?) RETURNING id`, name, g.number)
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	for _, field := range change.Fields {
		if isUndone && !slices.Contains(x.fieldNames[object], field.Field) {
			x.fieldNames[object] = append(x.fieldNames[object], field.Field)
		}
	}
	block := ledger.ChangeBlock{
		Run: origin.Run, Step: origin.Step, StepName: origin.StepName, Changes: []ledger.LoggedChange{change},
	}
	_, err = x.executeStatement(`INSERT INTO changes VALUES (?, ?)`, ids[0], block.Encode())
	return err
}

func (x *index) findOrAddGroup(key groupKey) *group {
	number := slices.IndexFunc(x.groups, func(g *group) bool { return g.groupKey == key })
	if number < 0 {
		number = len(x.groups)
		x.groups = append(x.groups, &group{groupKey: key, number: number})
	}
	return x.groups[number]
}

// listGroups returns the groups in the order in which to revert them: the updates, which may refer to created
// records, and then the created records, children before their parents.
func (x *index) listGroups() []*group {
	getRank := func(g *group) int {
		if g.isCreated {
			return 2*len(x.groups) - g.number
		}
		return g.number
	}
	return slices.SortedFunc(slices.Values(x.groups), func(a, b *group) int { return cmp.Compare(getRank(a), getRank(b)) })
}

// An indexedRecord is a target record with its changes, oldest first.
type indexedRecord struct {
	id uint64
	// changes has the data of each change as a value, so that the scheduler accounts for its memory.
	changes record.Row
}

// A block of records ends at either limit.
const maxBlockRecords, maxBlockBytes = 1000, 1 << 20

// readBlock returns the first records of g that have the given status and an ID of at least firstID.
func (x *index) readBlock(g *group, status recordStatus, firstID uint64) ([]indexedRecord, error) {
	rows, err := x.tx.Query(`SELECT id, data FROM records JOIN changes ON record = id
		WHERE group_number = ? AND status = ? AND id >= ? ORDER BY id, changes.rowid`, g.number, status, firstID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var block []indexedRecord
	for sizeBytes := 0; rows.Next(); {
		var id uint64
		var data string
		if err := rows.Scan(&id, &data); err != nil {
			return nil, err
		}
		if len(block) == 0 || block[len(block)-1].id != id {
			if len(block) == maxBlockRecords || sizeBytes > maxBlockBytes {
				break
			}
			block = append(block, indexedRecord{id: id})
		}
		last := &block[len(block)-1]
		last.changes, sizeBytes = append(last.changes, record.TextValue(data)), sizeBytes+len(data)
	}
	return block, rows.Err()
}

func (x *index) setStatus(id uint64, status recordStatus) error {
	_, err := x.executeStatement(`UPDATE records SET status = ? WHERE id = ?`, status, id)
	return err
}
