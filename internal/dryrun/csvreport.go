package dryrun

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"math"
	"sync"

	"github.com/jmoiron/sqlx"

	"syncd/internal/format"
	"syncd/internal/ledger"
)

// maxBufferedBytes is the size of the lines at which a csvReport moves them to its table.
const maxBufferedBytes = 256 << 10

// A csvReport has a line for each write, and for each record that fails or has no write. It sorts the
// lines of a job on disk, by key and step. It is safe for concurrent use. A nil csvReport discards its lines.
type csvReport struct {
	output io.Writer
	db     *sqlx.DB

	mu            sync.Mutex
	buffer        []csvLine
	bufferedBytes int
	// err is the first error of db.
	err error
}

type csvLine struct {
	key       string
	stepIndex int
	text      []byte
}

// newCSVReport writes the header, and creates its table in db. It returns nil if output is nil.
func newCSVReport(ctx context.Context, output io.Writer, db *sqlx.DB) (*csvReport, error) {
	if output == nil {
		return nil, nil
	}
	if _, err := db.ExecContext(ctx, `CREATE TABLE csv_lines (key BLOB, step_index INTEGER, text BLOB)`); err != nil {
		return nil, err
	}
	_, err := io.WriteString(output, "job,key,action,step,object,id,fields,code,message,changes,waiting_for\n")
	return &csvReport{output: output, db: db}, err
}

func (r *csvReport) addLine(jobName, key string, stepIndex int, otherCells ...string) {
	cells := append([]string{jobName, key}, otherCells...)
	for i, cell := range cells {
		cells[i] = format.EscapeFormula(cell)
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll([][]string{cells}) // A bytes.Buffer returns no error.

	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffer, r.bufferedBytes = append(r.buffer, csvLine{key, stepIndex, text.Bytes()}), r.bufferedBytes+text.Len()
	if r.bufferedBytes >= maxBufferedBytes {
		r.flushBuffer()
	}
}

// flushBuffer moves the buffered lines to the table, or sets r.err. The caller holds r.mu.
func (r *csvReport) flushBuffer() {
	if r.err == nil {
		r.err = r.insertLines(r.buffer)
	}
	r.buffer, r.bufferedBytes = nil, 0
}

func (r *csvReport) insertLines(lines []csvLine) error {
	tx, err := r.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after Commit, and otherwise an earlier error is returned.
	insert, err := tx.Prepare(`INSERT INTO csv_lines VALUES (?, ?, ?)`)
	if err != nil {
		return err
	}
	for _, line := range lines {
		if _, err := insert.Exec([]byte(line.key), line.stepIndex, line.text); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (r *csvReport) addChange(jobName string, writes *StepWrites, change Change) {
	if r == nil {
		return
	}
	var payload string
	if change.Action != Keep {
		payload = change.Fields.String()
	}
	r.addLine(jobName, change.Key, writes.index, string(change.Action), writes.Step, writes.Object, change.ID,
		payload, "", "", formatDiffs(change.Diffs), writes.WaitingFor)
}

func (r *csvReport) addCompletedRecord(jobName, waitingFor string, completed *ledger.Record) {
	if r == nil {
		return
	}
	addOutcome := func(action Action, step, code, message string) {
		r.addLine(jobName, completed.Key.String(), math.MaxInt32,
			string(action), step, "", "", "", code, message, "", waitingFor)
	}
	wroteThisVersion := func(operation ledger.Operation) bool {
		return operation.State == ledger.Applied && operation.Version == completed.Version
	}
	failure := completed.Failure
	switch {
	case failure != nil:
		addOutcome(Reject, failure.Step, failure.Code, failure.Message)
	case completed.Filtered:
		addOutcome(Filter, "", "", "")
	case !completed.History.Contains(wroteThisVersion):
		addOutcome(Keep, "", "", "")
	}
}

// writeLines writes and removes the lines that have been added. Comparing lengths first sorts integer keys numerically.
func (r *csvReport) writeLines(ctx context.Context) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushBuffer()
	if r.err != nil {
		return r.err
	}
	rows, err := r.db.QueryContext(ctx, `SELECT text FROM csv_lines ORDER BY length(key), key, step_index, text`)
	if err != nil {
		return err
	}
	defer rows.Close()
	output := bufio.NewWriter(r.output)
	for rows.Next() {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		_, _ = output.Write(text) // Flush returns the error.
	}
	if err := cmp.Or(rows.Err(), output.Flush()); err != nil {
		return err
	}
	_, err = r.db.ExecContext(ctx, `DELETE FROM csv_lines`)
	return err
}
