package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/state"
)

// minHeldCount is the lowest number of records that can exceed a limit that is a percentage.
const minHeldCount = 100

// A limitID identifies what max_cleared or max_updated counts.
type limitID struct {
	// code is that of the records that the limit holds.
	code string
	// field is one of ledger.Record.HeldFields, or "" if the limit counts records with any field.
	field string
}

func (id limitID) getCounterName() string { return id.code + " " + id.field }

// A limitUsage counts the records against one limit.
type limitUsage struct {
	share config.Share
	// writtenCount is the stored counter, and heldCount the stored records that wait for approval.
	writtenCount, heldCount int
	// isAdmitted has the queued records that count against the limit. It is true for those that may be sent.
	isAdmitted map[record.Key]bool
}

// readCounts sets writtenCount and heldCount.
func (u *limitUsage) readCounts(ctx context.Context, st *state.Job, id limitID) error {
	writtenCount, writtenErr := st.ReadCounter(ctx, id.getCounterName())
	held, heldErr := st.CountHeld(ctx, id.code)
	u.writtenCount, u.heldCount = writtenCount, held.RecordCount
	if id.field != "" {
		u.heldCount = held.ByField[id.field]
	}
	return errors.Join(writtenErr, heldErr)
}

func (u *limitUsage) getTotal() int { return u.writtenCount + u.heldCount + len(u.isAdmitted) }

func (u *limitUsage) admitAll() {
	for key := range u.isAdmitted {
		u.isAdmitted[key] = true
	}
}

// removeRecord accounts for a record that leaves the queue, and reports whether it adds to writtenCount.
func (u *limitUsage) removeRecord(r *ledger.Record, id limitID) (isWritten bool) {
	isAdmitted, ok := u.isAdmitted[r.Key]
	if !ok {
		return false
	}
	delete(u.isAdmitted, r.Key)
	if r.Failure != nil && r.Failure.Code == id.code {
		u.heldCount++
		return false
	}
	isApplied := func(o ledger.Operation) bool { return o.State == ledger.Applied && o.Version == r.Version }
	isWritten = isAdmitted && r.History.Contains(isApplied)
	if isWritten {
		u.writtenCount++
	}
	return isWritten
}

// A recordCounter counts a job's records, and reads only as much of the ledger as a comparison needs.
type recordCounter struct {
	state *state.Job
	// count is a lower bound, unless isExact is true.
	count   int
	isExact bool
}

// isWithin reports whether count records are within share of the job's records.
func (c *recordCounter) isWithin(ctx context.Context, count int, share config.Share) (bool, error) {
	switch {
	case count <= share.Resolve(c.count), share.Percent > 0 && count < minHeldCount:
		return true, nil
	case share.Percent == 0 || c.isExact:
		return false, nil
	}
	// Twice the number that is needed, so that a growing count causes few scans.
	maxCount := math.Ceil(2 * float64(count) * 100 / share.Percent)
	c.count = 0
	for entry, err := range c.state.ReadAllEntries(ctx) {
		if err != nil {
			return false, err
		}
		if isSynced(entry) {
			c.count++
		}
		if float64(c.count) >= maxCount {
			return true, nil
		}
	}
	c.isExact = true
	return count <= share.Resolve(c.count), nil
}

// isSynced reports whether the key of entry has a record in a target, or is to get one.
func isSynced(entry *ledger.Entry) bool {
	return !entry.IsTombstone() && entry.Status() != ledger.Skipped && entry.Status() != ledger.Filtered
}

// A limitedWrite is the part of a write that counts against max_cleared or max_updated.
type limitedWrite struct {
	code string
	// fields are the ledger.Record.HeldFields of changes.
	fields  []string
	changes []ledger.FieldChange
	usages  []*limitUsage
}

// selectChanges returns the first selected change of each field that w updates.
func selectChanges(w batch.PendingWrite, code string, isSelected func(ledger.FieldChange) bool) limitedWrite {
	write := limitedWrite{code: code}
	for _, edit := range w.Edits {
		for _, change := range edit.Fields {
			if isSelected(change) && !slices.Contains(write.fields, w.Object+"."+change.Field) {
				write.fields = append(write.fields, w.Object+"."+change.Field)
				write.changes = append(write.changes, change)
			}
		}
	}
	return write
}

func (w limitedWrite) newHold() batch.Decision {
	texts := make([]string, len(w.changes))
	for i, change := range w.changes {
		texts[i] = fmt.Sprintf("%s %s -> %s", change.Field, formatHeldValue(change.Old), formatHeldValue(change.New))
	}
	return batch.Decision{HoldCode: w.code, Message: strings.Join(texts, ", "), HeldFields: w.fields}
}

func formatHeldValue(value record.Value) string {
	switch value.Kind {
	case record.Null:
		return "NULL"
	case record.Absent:
		return "(unreadable)"
	}
	return strconv.Quote(fmt.Sprintf("%.40s", redact.String(value.String())))
}
