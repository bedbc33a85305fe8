package state

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"

	"syncd/internal/codec"
	"syncd/internal/ledger"
)

// A SourceBinding identifies the database that a job's ledger describes. It is zero until the job
// has been bound. Its JSON is stored format.
type SourceBinding struct {
	Address string `json:"address,omitzero"`
	// Table is "" for a query.
	Table    string `json:"table,omitzero"`
	KeyTypes string `json:"key_types,omitzero"`
	// TextFormats is the result of poll.Metadata.ReadTextFormats for the other columns that identify target records.
	TextFormats map[string]string `json:"text_formats,omitempty"`
	// HasUnpaddedKeys is true if KeyTypes changed while every key was in normal form. New
	// numeric keys then lose their padding, like the known ones. Only BindSource sets it.
	HasUnpaddedKeys bool `json:"unpadded_keys,omitzero"`
}

// IsSameSource reports whether b and other are equal, apart from HasUnpaddedKeys.
func (b SourceBinding) IsSameSource(other SourceBinding) bool {
	return b.Address == other.Address && b.Table == other.Table && b.KeyTypes == other.KeyTypes &&
		maps.Equal(b.TextFormats, other.TextFormats)
}

func (t *tx) readSourceBinding() (binding SourceBinding, hasSpellings bool, err error) {
	row, err := t.readJobRow()
	if err == nil && json.Unmarshal([]byte(row.Source), &binding) != nil {
		err = codec.ErrCorrupt
	}
	return binding, row.HasSpellings != 0, err
}

// decodeIdentity sets the fields of summary that describe the job's steps, source and keys.
func (row *jobRow) decodeIdentity(summary *Summary) error {
	summary.keyRules = row.KeyRules
	if json.Unmarshal([]byte(row.Registry), &summary.Registry) != nil ||
		json.Unmarshal([]byte(row.Source), &summary.Source) != nil {
		return codec.ErrCorrupt
	}
	return nil
}

// updateJSON stores value in a column of the job's row.
func (t *tx) updateJSON(column string, value any) error {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return t.exec(`UPDATE jobs SET `+column+` = ? WHERE id = ?`, string(text), t.job)
}

// SaveRegistry stores the job's connections and steps. The caller holds the job's lock.
func (j *Job) SaveRegistry(ctx context.Context, registry ledger.Registry) error {
	return j.write(ctx, func(t *tx) error { return t.updateJSON("registry", registry) })
}

// BindSource stores binding. If hasMoved is true, the next load is a sweep.
// After a zero binding, the next run accepts any source. IndexSpellings precedes a change of KeyTypes.
func (j *Job) BindSource(ctx context.Context, binding SourceBinding, hasMoved bool) error {
	return j.write(ctx, func(t *tx) error {
		previous, hasSpellings, err := t.readSourceBinding()
		if err != nil {
			return err
		}
		hasNewKeyTypes := previous.KeyTypes != "" && binding.KeyTypes != "" && previous.KeyTypes != binding.KeyTypes
		binding.HasUnpaddedKeys = previous.HasUnpaddedKeys || hasNewKeyTypes && !hasSpellings
		if err := t.updateJSON("source", binding); err != nil || !hasMoved {
			return err
		}
		return t.requestSweep()
	})
}
