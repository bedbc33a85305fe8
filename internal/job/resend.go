package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// ErrUnknownKey is wrapped by the error for a key that is not in the job's ledger.
var ErrUnknownKey = errors.New("the job has read no row with the key")

// resendChunkSize is the maximum number of keys in a chunk of visitKeysSince.
const resendChunkSize = 10_000

// ResendKeys makes the next run send the rows with the given keys, which are text
// from the command line. With reinsert, it inserts their records again. It returns the number of rows.
func ResendKeys(ctx context.Context, st *state.Job, keyTexts []string, reinsert bool) (int, error) {
	keys, err := st.ParseKeys(ctx, keyTexts...)
	if err != nil {
		return 0, err
	}
	entries, err := st.ReadEntries(ctx, keys)
	if err != nil {
		return 0, err
	}
	for i, entry := range entries {
		if entry.Status() == ledger.Unknown {
			return 0, fmt.Errorf("%w %q", ErrUnknownKey, keyTexts[i])
		}
	}
	if reinsert {
		if err := st.ForgetInserts(ctx, keys); err != nil {
			return 0, err
		}
	}
	return st.Resend(ctx, keys)
}

// ResendSince makes the next run send the rows whose watermark is at least since.
// It returns the number of rows.
func (r *Runner) ResendSince(ctx context.Context, spec *config.Job, since string) (int, error) {
	st, err := r.OpenState(ctx, spec)
	if err != nil {
		return 0, err
	}
	source, err := r.Connections.OpenSource(ctx, spec, r.Store)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	rowCount := 0
	err = visitKeysSince(ctx, source, st, since, func(keys []record.Key) error {
		count, err := st.Resend(ctx, keys)
		rowCount += count
		return err
	})
	return rowCount, err
}

// visitKeysSince calls visit with chunks of the keys, as the ledger spells them, of poll.RowReader.ReadSince.
func visitKeysSince(
	ctx context.Context, source poll.Source, st *state.Job, since string, visit func([]record.Key) error,
) error {
	reader, ok := source.(poll.RowReader)
	if !ok {
		return fmt.Errorf("%w: the job has no watermark", poll.ErrInvalidSince)
	}
	summary, err := st.ReadSummary(ctx)
	if err != nil {
		return err
	}
	var rows []record.Row
	flushKeys := func() error {
		if err := st.RespellKeys(ctx, source.Metadata().KeyRules, rows...); err != nil {
			return err
		}
		keys := make([]record.Key, len(rows))
		for i, row := range rows {
			keys[i] = row.Key()
		}
		rows = nil
		return visit(keys)
	}
	request := poll.Request{Cursor: summary.Cursor, Columns: source.Metadata().Key}
	err = reader.ReadSince(ctx, request, since, func(row record.Row) error {
		rows = append(rows, slices.Clone(row))
		if len(rows) < resendChunkSize {
			return nil
		}
		return flushKeys()
	})
	if err != nil {
		return err
	}
	return flushKeys()
}
