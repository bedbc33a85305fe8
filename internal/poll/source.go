// Package poll defines how a job reads its rows. A Source decides which rows to read; a Sink decides
// which of them have changed, and stores them. The subpackages sqlsource, filesource and inbox
// implement Source; inbox is the shortest example.
//
// # Adding a source
//
// A new source is a subpackage with a type that implements [Source]. readPoll in config/job.go must
// accept its type of connection, and a sourceDriver in connector/drivers.go opens it. CONTRIBUTING.md
// lists every change. Its Load method has these steps:
//
//  1. Decode Request.Cursor, which is nil on the first load.
//  2. Call Sink.Begin with the [Scope] and the columns, which include Request.Columns.
//  3. Call Sink.Add for each row that may have changed. The sink drops unchanged
//     rows, so reading a row twice is harmless, while missing one loses a change.
//  4. If the scope is Sweep and every row has been added, call Sink.CompleteSweep.
//     Only then can the job detect deleted rows.
//  5. Call Sink.Save with the new [Cursor]. After a crash, the next Load receives
//     the last cursor that was saved.
//
// A Load may repeat steps 2 to 5, and may call Save during a long read. The
// optional interfaces each enable a feature: [RowReader] revalidation, on_delete,
// `syncd trace` and `syncd resend --since`, and [Diagnoser] the warnings of `syncd check`.
package poll

import (
	"context"
	"encoding/json/v2"

	"syncd/internal/notation"
	"syncd/internal/record"
)

// A Source is a job's table, query, directory or inbox, opened for one run. It
// may also implement RowReader and Diagnoser.
type Source interface {
	Metadata() Metadata
	// Load reads the rows that are due into sink, as fast as sink accepts them.
	// It saves a cursor only after every row before that cursor has been added.
	Load(ctx context.Context, request Request, sink Sink) error
	// SetReadOnly guarantees that later calls of Load change nothing but their
	// sink: no row is moved, deleted or acknowledged. A dry run depends on it.
	SetReadOnly()
	Close() error
}

// Metadata is what is known of a source's rows before any is read.
type Metadata struct {
	// Columns is nil if each read has its own columns, as a file does.
	Columns record.Schema
	// Restriction is set if Columns omits columns for lack of privileges. It says how to grant them.
	Restriction string
	// Key names the key columns, in the source's letter case.
	Key []string
	// Unique is true if the source itself keeps keys distinct and not NULL.
	Unique bool
	// KeyRules says which differences in a key's text the source ignores. It is nil if there are none.
	KeyRules record.KeyRules
	// Address locates the database of a source that can be read again, and KeyTypes names the types of
	// its key. A job compares the source with its ledger when either changes; see AgeReader.
	Address, KeyTypes string
	// ReadTextFormats is set with Address. It returns, for each of the named columns, a description
	// that changes with the text of its values, as from 7 to 7.00.
	ReadTextFormats func(ctx context.Context, names []string) (map[string]string, error)
	// Notation is set if the source writes numbers and dates as text, which the job then
	// converts. It is nil if they are typed. It is part of the job definition and of each row hash.
	Notation *notation.Notation
	// MayOmit is true if a row may omit a column or a nested key, which differs from NULL.
	MayOmit bool
	// CheckColumns, if set, returns the config.Problems that a Load of the named columns would return.
	CheckColumns func(ctx context.Context, names []string) error
}

// A Cursor is how far a source has been read, as a JSON object, or nil before the
// first load. Only its source interprets it, except for the members that DescribeCursor
// and ReadReplicationDelay read.
type Cursor []byte

// DescribeCursor returns the "watermark" member of cursor, which is text for
// operators, or "" if it has none. It needs no open source.
func DescribeCursor(cursor Cursor) string {
	var summary struct {
		Watermark string `json:"watermark"`
	}
	if err := json.Unmarshal(cursor, &summary); err != nil {
		return "" // The source's next Load reports a damaged cursor.
	}
	return summary.Watermark
}

// A Request specifies one load.
type Request struct {
	Cursor Cursor
	// Columns names the columns that the job uses, the key columns first.
	Columns []string
	// ResolveUsages returns how the job interprets Columns. It may call the job's targets.
	ResolveUsages func() (record.Usages, error)
	// Overwrites is true if the job upserts, updates or deletes records.
	Overwrites bool
	// Sweep requests a full scan from the beginning, whether or not one is due.
	Sweep bool
	// ShouldYield, if set, may be called after a Save in a sweep that the next Load would resume
	// once it has read the changes. If it reports true, Load returns nil.
	ShouldYield func() bool
	// HasBacklog, if set, may be called after a sweep. If it reports true, Load ends with a Recent read.
	HasBacklog func() bool
	// Misses is nil if rows may be queued although they have not changed, as after an edit of the job.
	Misses MissCounter
	// AddPredating, if set, replaces Sink.Add for a row whose watermark values are those of
	// the rows that the first sweep passed to Sink.Skip.
	AddPredating func(record.Row) error
}

// A Scope is how much of the source one read covers.
type Scope uint8

// The scopes.
const (
	Changes     Scope = iota // some rows
	Sweep                    // every row, in this read and any SweepResume that follows
	SweepResume              // the rows that an interrupted sweep did not reach
	Replay                   // some rows, to be queued even if they have not changed
	Recent                   // the rows that changed during this Load, to be queued apart from the rest of its sweep
)

// A Sink receives a source's rows. It keeps no reference to a row's slice. After
// any error from it, Load returns that error.
type Sink interface {
	// Begin starts a read whose rows have the given columns. Two different rows
	// with one key in one read are rejected.
	Begin(scope Scope, columns record.Schema) error
	// Add queues a row if it has changed.
	Add(row record.Row) error
	// Skip records a row that is not to be sent unless it changes later.
	Skip(row record.Row) error
	// CompleteSweep reports that a sweep has seen every row. The next Save stores that.
	CompleteSweep()
	// Save makes the rows received so far durable, and then the cursor.
	Save(cursor Cursor) error
}
