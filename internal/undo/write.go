package undo

import (
	"context"
	"errors"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// queueKeySpace is that of the keys of a queue, which serve as target keys.
const queueKeySpace ledger.KeySpace = 1

// A write reverts the records of one group. It implements batch.Write and batch.Differ.
type write struct {
	*commit.Comparer
	reversal *reversal
	group    *group
	// spec has the fields that address a record, and then those to restore or, for a delete, to compare.
	spec   targets.Write
	writer targets.Writer
	// fieldErrors has, by logged name, why a field is not in spec. setupErr is why no record can be written.
	fieldErrors map[string]error
	setupErr    error

	// isReadBack is true once the records have been written, and are only compared.
	isReadBack bool
	// outcomes has each record from its start until its completion is saved.
	outcomes       map[record.Key]*outcome
	historyUpdates []historyUpdate
	// histories has the outcome.history of each record that has been read and not started.
	histories map[record.Key]ledger.History
}

// A historyUpdate is a change to the history of a source key that the next checkpoint stores.
type historyUpdate struct {
	key   record.Key
	apply func(*ledger.History)
}

func newWrite(ctx context.Context, r *reversal, g *group) (*write, error) {
	target, err := r.destinations.OpenTarget(ctx, r.destinations.Commits[g.origin.Step].ConnectionID)
	if err != nil {
		return nil, err
	}
	w := &write{
		reversal: r, group: g, fieldErrors: map[string]error{}, outcomes: map[record.Key]*outcome{},
		histories: map[record.Key]ledger.History{},
	}
	err = w.resolveSchema(ctx, target)
	if fault.Is(err, fault.Config) {
		w.setupErr, err = err, nil
	}
	return w, err
}

// resolveSchema sets spec, writer and Comparer. It leaves out the fields that can no longer be written.
func (w *write) resolveSchema(ctx context.Context, target targets.Target) error {
	object, err := target.Describe(ctx, w.group.origin.Object)
	if err != nil {
		return err
	}
	w.spec = w.reversal.destinations.NewWrite(w.group.origin.Step, object)
	w.spec.Operation, w.spec.IsRepair = targets.Update, true
	fieldNames := w.reversal.index.fieldNames[w.group.object]
	if w.group.isCreated {
		w.spec.Operation = targets.Delete
		if fieldNames, err = w.listEditIndicators(ctx, object); err != nil {
			return err
		}
	}
	addressFields := w.group.addressFields
	if addressFields == nil {
		if object.ResultIDField() == nil {
			return fault.New(fault.Config, "", "neither an ID nor a key identifies the record in %s", object.Name)
		}
		addressFields = []string{object.ResultIDField().Name}
	}
	for i, name := range addressFields {
		f, err := target.ResolveField(ctx, object, name)
		if err != nil {
			return err
		}
		w.spec.Fields, w.spec.Key = append(w.spec.Fields, f), append(w.spec.Key, i)
	}
	if w.writer, err = target.NewWriter(ctx, w.spec); err != nil {
		return err
	}
	for _, name := range fieldNames {
		err := w.addField(ctx, target, name)
		if fault.Is(err, fault.Config) {
			w.fieldErrors[name] = err
		} else if err != nil {
			return err
		}
	}
	w.Comparer, err = commit.NewComparer(ctx, target, w.spec)
	return err
}

func (w *write) addField(ctx context.Context, target targets.Target, name string) error {
	f, err := target.ResolveField(ctx, w.spec.Object, name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.spec.KeyFields(), func(key *targets.Field) bool { return key.Name == f.Name }) {
		return fault.New(fault.Config, "", "the field identifies the record")
	}
	extended := w.spec
	extended.Fields = append(slices.Clip(w.spec.Fields), f)
	writer, err := target.NewWriter(ctx, extended)
	if err == nil {
		w.spec, w.writer = extended, writer
	}
	return err
}

// Options implements batch.Write. Deletes is false even for a delete, so that the scheduler reads the record first.
func (w *write) Options() batch.WriteOptions {
	options := batch.WriteOptions{Object: w.group.object, KeySpace: queueKeySpace, BatchSize: 1, Differ: w}
	if w.setupErr == nil {
		properties := w.writer.Properties()
		options.Timeout, options.BatchSize, options.Probe = properties.Timeout, properties.BatchSize, properties.Probe
	}
	return options
}

// BuildChange implements batch.Write. Its row has only the address.
func (w *write) BuildChange(r *batch.Record) (batch.Change, error) {
	o, err := newOutcome(r.Row, w.reversal.undone.Run, w.group.origin.Object)
	if err != nil {
		return batch.Change{}, err
	}
	w.outcomes[r.Key], o.history = o, w.histories[r.Key]
	delete(w.histories, r.Key)
	subject := o.subject
	switch {
	case o.isDeletedByRun && !w.group.isCreated:
		return batch.Change{}, fault.New(fault.Reject, CodeDelete,
			"the run deleted the record, which cannot be undone; restore it in the target")
	case w.setupErr != nil:
		return batch.Change{}, fault.New(fault.Reject, CodeNotWritable, "%s", fault.Classify(w.setupErr).Message)
	case subject.RecordID == "" && subject.KeyValues == nil:
		return batch.Change{}, fault.New(fault.Reject, CodeUnconfirmed,
			"the insert had no response, so the ID of its record is unknown")
	}
	row := make(record.Row, len(w.spec.Fields))
	row.FillAbsent()
	if subject.RecordID == "" {
		copy(row, subject.KeyValues)
	} else {
		row[0], err = parseRecordID(w.spec.Fields[0], subject.RecordID)
	}
	return batch.Change{Values: row, TargetKey: string(r.Key), Idempotent: true}, err
}

func parseRecordID(idField *targets.Field, id string) (record.Value, error) {
	if idField.Type == targets.Bytes {
		return record.NewKey(id).ToRow(record.Schema{{Kind: record.Bytes}})[0], nil
	}
	return idField.Convert(record.TextValue(id))
}

// Send implements batch.Write.
func (w *write) Send(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	return w.writer.Write(ctx, rows)
}

// SendIfUnchanged implements batch.ConditionalWrite. Only a targets.ConditionalWriter causes preconditions.
func (w *write) SendIfUnchanged(
	ctx context.Context, rows []record.Row, preconditions []record.Precondition,
) ([]record.Result, error) {
	return w.writer.(targets.ConditionalWriter).WriteIfUnchanged(ctx, rows, preconditions)
}

// BuildQueryKey implements batch.Write. An undo has no lookups.
func (*write) BuildQueryKey(string, record.Row) (string, bool) { return "", false }

// BeginBulkLoad implements batch.Write. A bulk load would overwrite the edits that are made while it waits.
func (*write) BeginBulkLoad(context.Context) (batch.BulkLoad, error) {
	return nil, errors.ErrUnsupported
}

// ApplyResult implements batch.Write. An undo has no variables.
func (*write) ApplyResult(*batch.Record, record.Result) error { return nil }

// Origin implements batch.Differ. Its Step is that of the undone change, which identifies the connection.
func (w *write) Origin() ledger.ChangeOrigin {
	origin := w.group.origin
	origin.KeyFields = w.group.addressFields
	return origin
}

// CanListKeys implements batch.Differ.
func (*write) CanListKeys() bool { return false }

// ListKeys implements batch.Differ.
func (*write) ListKeys(context.Context) ([]string, bool, error) {
	return nil, false, errors.ErrUnsupported
}
