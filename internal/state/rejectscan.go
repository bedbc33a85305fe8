package state

import (
	"context"
	"iter"

	"syncd/internal/record"
)

// RejectParts is a set of the fields of a Reject. The time of a scan grows with their number.
type RejectParts int

// The parts. Key and Code are always read.
const (
	RejectMessage RejectParts = 1 << iota
	// RejectRow is Columns and Row.
	RejectRow
	// RejectAttempts is Step, Attempts, ManualRetryOnly and the times.
	RejectAttempts

	AllRejectParts = RejectMessage | RejectRow | RejectAttempts
)

// A RejectScan is the arguments of ScanRejects.
type RejectScan struct {
	// Cause, if it has a Step, selects only its rejects, from the index rejects_cause. They then always have a Step.
	Cause    CauseID
	AfterKey record.Key
	// Parts are the fields to read. The values of the others are undefined.
	Parts RejectParts
}

// buildQuery returns a query, and the fields of row for its columns. Its parameters are args, the last key of the
// previous page and the page's size.
func (s RejectScan) buildQuery(jobID int64, row *rejectRow) (query string, args, fields []any) {
	columns, fields := `key, code`, []any{(*string)(&row.Key), &row.Code}
	condition, args := `job = ?`, []any{jobID}
	if s.Cause.Step != "" {
		columns, fields = `key`, fields[:1]
		condition, args = causeCondition, append(args, s.Cause.Step, s.Cause.Code)
	}
	if s.Parts&RejectMessage != 0 {
		columns, fields = columns+`, message`, append(fields, &row.Message)
	}
	if s.Parts&RejectRow != 0 {
		columns, fields = columns+`, data`, append(fields, &row.Data)
	}
	if s.Parts&RejectAttempts != 0 {
		columns += `, step, attempts, first_at, last_at, due_at`
		fields = append(fields, &row.Step, &row.Attempts, &row.FirstAt, &row.LastAt, &row.DueAt)
	}
	return `SELECT ` + columns + ` FROM rejects WHERE ` + condition + ` AND key > ? ORDER BY key LIMIT ?`, args, fields
}

// ScanRejects yields the rejects that scan selects, in key order. No transaction is open while it yields.
func (j *Job) ScanRejects(ctx context.Context, scan RejectScan) iter.Seq2[*Reject, error] {
	return func(yield func(*Reject, error) bool) {
		for remaining := scan; ; {
			var page []*Reject
			err := j.read(ctx, func(t *tx) (err error) {
				page, err = t.readRejectPage(remaining)
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, reject := range page {
				remaining.AfterKey = reject.Key
				if !yield(reject, nil) {
					return
				}
			}
			if len(page) < rejectPageSize {
				return
			}
		}
	}
}

// readRejectPage returns the first rejectPageSize rejects that scan selects.
func (t *tx) readRejectPage(scan RejectScan) ([]*Reject, error) {
	row := rejectRow{Step: scan.Cause.Step, Code: scan.Cause.Code}
	query, args, fields := scan.buildQuery(t.job, &row)
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(t.ctx, append(args, toBlob(string(scan.AfterKey)), rejectPageSize)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var page []*Reject
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		reject, err := row.decode()
		if err != nil {
			return nil, err
		}
		page = append(page, reject)
	}
	return page, rows.Err()
}
