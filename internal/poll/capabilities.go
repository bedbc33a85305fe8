package poll

import (
	"context"
	"errors"

	"syncd/internal/record"
)

var (
	// ErrRowsHidden is wrapped by an error that names the row security policies that filter a source.
	ErrRowsHidden = errors.New("row security may hide rows from the database user")
	// ErrInvalidSince is wrapped by the error of RowReader.ReadSince for an invalid since value.
	ErrInvalidSince = errors.New("cannot read since that value")
)

// A RowReader is a Source that can read selected rows without moving its cursor.
// The rows have the columns of request.Columns.
type RowReader interface {
	// ReadKeys calls visit with each row that has one of keys, including the rows that the job's filters
	// exclude. The order is unspecified. A key matches the rows whose key has the same text or, if there is
	// none, the rows that the source considers equal. If a key has no row but one may be hidden, the error
	// wraps ErrRowsHidden, and every visible row has been visited.
	ReadKeys(ctx context.Context, request Request, keys []record.Key, visit func(Match) error) error
	// ReadSince calls visit with each of the job's rows whose watermark is at least since,
	// which is text from the command line.
	ReadSince(ctx context.Context, request Request, since string, visit func(record.Row) error) error
}

// A Match is a row that ReadKeys found, with the settings that exclude it from the job.
type Match struct {
	// KeyIndex is the index of the row's key in the keys of ReadKeys.
	KeyIndex int
	// Row belongs to the receiver.
	Row             record.Row
	ExcludedByWhere bool
	ExcludedByStart bool
}

// CollectMatches returns the matches of each of keys, also with an error that wraps ErrRowsHidden.
// It holds all of them in memory, so it suits few keys or few columns.
func CollectMatches(ctx context.Context, reader RowReader, request Request, keys ...record.Key) ([][]Match, error) {
	matches := make([][]Match, len(keys))
	err := reader.ReadKeys(ctx, request, keys, func(match Match) error {
		matches[match.KeyIndex] = append(matches[match.KeyIndex], match)
		return nil
	})
	return matches, err
}

// A FileRejecter is a Source that continues past the files that it cannot read.
type FileRejecter interface {
	// DescribeBadFiles names the files that await an operator, including those of earlier loads, or
	// returns "" if there are none. ok is false unless a Load has examined every file.
	DescribeBadFiles() (message string, ok bool)
}

// A Diagnoser is a Source that can report weaknesses of its setup.
type Diagnoser interface {
	Diagnose(ctx context.Context) (Diagnosis, error)
}

// A Diagnosis is what `syncd check` reports about a source.
type Diagnosis struct {
	// Zone names the time zone in which times without a zone are read.
	Zone string
	// SeesTransactions is true if the watermark can wait for the open transactions of every writer.
	SeesTransactions bool
	// HiddenRows names the row security policies that filter the source, and the remedy. It is "" if there are none.
	HiddenRows string
	// Warnings each state a weakness of the source or its watermark, and its remedy.
	Warnings []string
	// Notes each state a possible weakness that the source cannot confirm.
	Notes []string
}
