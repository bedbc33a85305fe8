package mock

import (
	"slices"
	"time"
)

// transaction is the state that the saves of one request share.
type transaction struct {
	isDirect        bool // from Org.Insert, Update or Delete: no faults, permissions or stats
	autoAssign      bool
	allowDuplicates bool
	fault           Fault
	triggeredCount  int  // records so far, for the Apex CPU limit
	mayRollBack     bool // append to undoLog even for batches that are not all-or-none
	isUndoable      bool // the current batch appends to undoLog
	undoLog         []undoEntry
}

type undoEntry struct {
	rowRef
	previous  row
	isCounted bool // in Stats
}

var (
	errRolledBack = errorf("ALL_OR_NONE_OPERATION_ROLLED_BACK",
		"Record rolled back because not all records were valid and the request was using AllOrNone header")
	errReadOnlyRecord   = errorf("INSUFFICIENT_ACCESS_OR_READONLY", "insufficient access rights on object id")
	errInvalidReference = errorf("INVALID_CROSS_REFERENCE_KEY", "invalid cross reference id")
	errDeleted          = errorf("ENTITY_IS_DELETED", "entity is deleted")
)

// save applies b, and stores each record's result in its change.
func (o *Org) save(tx *transaction, b *batch) {
	o.failRepeatedKeys(b)
	o.runRecordHook(b)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.injectRecordFaults(tx, b)
	tx.isUndoable = b.allOrNone || tx.mayRollBack
	start, now := len(tx.undoLog), uint32(time.Now().Unix())
	for i := range b.changes {
		c := &b.changes[i]
		if c.err == nil {
			c.err = o.applyChange(tx, b, c, now)
		}
	}
	if b.allOrNone && b.hasFailures() {
		o.rollBack(tx, start)
		for i := range b.changes {
			b.changes[i].fail(errRolledBack)
		}
	}
	for i := range b.changes {
		if b.changes[i].err != nil {
			o.stats.Failed++
		}
	}
}

func (b *batch) hasFailures() bool {
	return slices.ContainsFunc(b.changes, func(c change) bool { return c.err != nil })
}

// rollBack undoes the writes in tx.undoLog[start:], last first.
func (o *Org) rollBack(tx *transaction, start int) {
	for _, u := range slices.Backward(tx.undoLog[start:]) {
		if u.index >= len(u.table.rows) {
			continue // the org was reset meanwhile
		}
		if u.isCounted {
			o.stats.countWrite(u.previous, u.table.rows[u.index], -1)
		}
		u.table.putRow(u.index, u.previous)
	}
	tx.undoLog = tx.undoLog[:start]
}

// failRepeatedKeys fails the records whose key or ID occurs too often in b.
func (o *Org) failRepeatedKeys(b *batch) {
	if b.action != actionUpsert && b.action != actionUpdate {
		return
	}
	byID := b.action == actionUpdate || b.key.index == indexID
	keys, total := make([]string, len(b.changes)), make(map[string]int, len(b.changes))
	for i := range b.changes {
		c := &b.changes[i]
		keys[i] = c.id
		if !byID {
			keys[i] = c.getSentValue(b.key)
			if o.upsertIgnoresCase(b.key) {
				keys[i] = b.key.foldCase(keys[i])
			}
		}
		total[keys[i]]++
		if c.id != "" && total[keys[i]] > 12 {
			c.fail(errorf("DUPLICATE_VALUE", "Maximum number of duplicate updates in one batch (12 allowed)."))
		}
	}
	for i, key := range keys {
		if key == "" || total[key] == 1 {
			continue
		}
		c := &b.changes[i]
		switch {
		case !byID:
			c.fail(b.key.errorf("DUPLICATE_VALUE", "Duplicate external id specified: %s", c.getSentValue(b.key)))
		case o.options.Quirks.RepeatedIDFails:
			c.fail(errorf("DUPLICATE_VALUE", "Duplicate id in list: %s", key))
		}
	}
}

func (o *Org) upsertIgnoresCase(key *field) bool {
	return key.Unique || o.options.Quirks.NonUniqueKeysIgnoreCase
}

// applyChange validates and writes one record. now is in Unix seconds.
func (o *Org) applyChange(tx *transaction, b *batch, c *change, now uint32) *Error {
	t := c.table
	if err := o.locateRow(b, c); err != nil {
		return err
	}
	isDelete := b.action == actionDelete
	if !tx.isDirect && t.deniesWrite(isDelete, c.isCreated) {
		return errReadOnlyRecord
	}
	w := &write{rowRef: rowRef{t, c.row}, schema: o.schema, tx: tx, change: c, key: b.key, previous: row{created: now}}
	if !c.isCreated {
		w.previous = t.rows[c.row]
	}
	next := row{cells: w.previous.cells, created: w.previous.created, modified: now, state: rowDeleted}
	if isDelete {
		if err := w.runBeforeTriggers(isDelete); err != nil {
			return err
		}
	} else {
		if err := o.prepareValues(w); err != nil {
			return err
		}
		next.cells, next.state = t.pack(w.pending), rowLive
		next.isModifiedByOther = tx.isDirect && !c.isCreated
	}
	t.putRow(c.row, next)
	if tx.isUndoable {
		tx.undoLog = append(tx.undoLog, undoEntry{w.rowRef, w.previous, true})
	}
	if !tx.isDirect {
		o.stats.countWrite(w.previous, next, +1)
	}
	w.runAfterTriggers(isDelete)
	return nil
}

// deniesWrite reports whether the user lacks the permission for a delete, an insert or else an update.
func (t *table) deniesWrite(isDelete, isInsert bool) bool {
	switch {
	case isDelete:
		return t.noDelete
	case isInsert:
		return t.noCreate
	}
	return t.noUpdate
}
