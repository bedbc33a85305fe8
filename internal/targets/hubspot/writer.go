package hubspot

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A writer writes rows in three phases: reads that find the parents and the record IDs,
// one batch per action, and then the associations.
type writer struct {
	account   *Account
	object    string
	operation targets.Operation
	// key is nil for an insert. It is also in columns, unless it is read-only.
	key               *column
	columns           []column
	associationFields []*associationField

	// deferredFault is a Config fault that occurred after records were written. Their rows
	// had to be reported as Indeterminate, so the next Write, which resends them, returns it.
	deferredFault atomic.Pointer[fault.Fault]
}

func (w *writer) Properties() targets.WriterProperties {
	return targets.WriterProperties{
		BatchSize: batchSize, Timeout: w.account.client.Timeout(), CallsPerBatch: w.estimateBatchCalls(),
		Probe: w.sendEmptyBatch,
	}
}

func (w *writer) sendEmptyBatch(ctx context.Context) error {
	actions := map[targets.Operation]batchAction{
		targets.Upsert: actionUpsert, targets.Insert: actionCreate,
		targets.Update: actionUpdate, targets.Delete: actionArchive,
	}
	return newBatch(w, actions[w.operation], nil).send(ctx)
}

func (w *writer) Write(ctx context.Context, rows []record.Row) ([]targets.Result, error) {
	deferredFault := w.deferredFault.Swap(nil)
	if deferredFault != nil {
		return nil, deferredFault
	}
	results := make([]targets.Result, len(rows))
	inputs := make([]*input, len(rows))
	for i, row := range rows {
		inputs[i] = &input{row: row, result: &results[i]}
		w.selectAction(inputs[i])
	}
	if err := w.resolveParents(ctx, inputs); err != nil {
		return nil, err
	}
	if err := w.resolveRecordIDs(ctx, inputs); err != nil {
		return nil, err
	}
	if err := w.sendBatches(ctx, inputs); err != nil {
		return nil, err
	}
	for i := range w.associationFields {
		w.updateAssociations(ctx, i, inputs)
	}
	for _, in := range inputs {
		if in.retainedStage != "" && in.result.Err == nil {
			in.fail(fault.New(fault.Reject, "STAGE_NOT_MOVED",
				"the record was written, but HubSpot kept its %s at %q, because a stage cannot move backward; "+
					"clear it in HubSpot, or set write: if_empty", lifecycleStageProperty, in.retainedStage))
		}
	}
	return results, nil
}

// selectAction sets an input's action, id and idField from its key, or fails it if the key is invalid.
func (w *writer) selectAction(in *input) {
	if w.key == nil {
		in.action = actionCreate
		return
	}
	in.id = formatValue(w.key.Field, in.row[w.key.index])
	byID, isBlank := w.key.NativeType == nativeID, strings.TrimSpace(in.id) == ""
	if !byID {
		in.idField = w.key.Field
	}
	switch {
	case isBlank && byID && w.operation == targets.Upsert:
		in.action = actionCreate
	case isBlank:
		in.fail(fault.New(fault.Reject, "MISSING_KEY",
			"%s: the key is empty; give every row one, or filter such rows out", w.key.Name))
	case byID && !isRecordID(in.id):
		in.fail(fault.New(fault.Reject, "MALFORMED_ID", "Id: %.40q is not a HubSpot record ID", in.id))
	case w.operation == targets.Delete:
		in.action = actionArchive
	case byID || w.operation == targets.Update:
		in.action = actionUpdate
	default:
		in.action = actionUpsert
	}
}

// resolveParents sets parentIDs, and fails the inputs whose parent does not exist.
func (w *writer) resolveParents(ctx context.Context, inputs []*input) error {
	for _, field := range w.associationFields {
		keys := make([]string, len(inputs))
		for i, in := range inputs {
			if in.action != actionNone && in.row[field.index].Kind != record.ParentID {
				keys[i] = formatValue(field.parentKey, in.row[field.index])
			}
		}
		parents, err := w.account.readRecords(ctx, field.to, field.parentKey, keys)
		if err != nil {
			return err
		}
		for i, in := range inputs {
			var parentID string
			if id, ok := in.row[field.index].ParentID(); ok {
				parentID = id
			} else if parents[i] != nil {
				parentID = parents[i].ID
			} else if strings.TrimSpace(keys[i]) != "" {
				in.fail(fault.New(fault.MissingParent, "PARENT_NOT_FOUND",
					"%s has no record with %s %.60q; write the parent first, or correct its key",
					field.to, field.parentKey.Name, keys[i]))
			}
			in.parentIDs = append(in.parentIDs, parentID)
		}
	}
	return nil
}

// resolveRecordIDs replaces keys with record IDs where a key is not usable: an archive
// accepts no key, an update accepts no email address, and an upsert by a contact's
// secondary address may overwrite the primary one.
func (w *writer) resolveRecordIDs(ctx context.Context, inputs []*input) error {
	inputs = filterInputs(inputs, func(in *input) bool {
		hasKey := in.action != actionNone && in.idField != nil
		return hasKey && (in.action == actionArchive || in.idField.NativeType == nativeEmail)
	})
	if len(inputs) == 0 {
		return nil
	}
	keys := make([]string, len(inputs))
	for i, in := range inputs {
		keys[i] = in.id
	}
	key := w.key.Field
	records, err := w.account.readRecords(ctx, w.object, key, keys)
	if err != nil {
		return err
	}
	resolvedIDs := make(map[string]bool, len(inputs))
	for i, in := range inputs {
		found := records[i]
		if found == nil {
			w.handleMissingRecord(in)
			continue
		}
		bySecondaryEmail := key.NativeType == nativeEmail && canonicalize(key, found.getText(key)) != in.id
		switch {
		case bySecondaryEmail && in.action == actionArchive:
			in.fail(fault.New(fault.Reject, "SECONDARY_EMAIL",
				"%.60q is only a secondary address of contact %s, which was not deleted; "+
					"delete it in HubSpot, or drop this reject", in.id, found.ID))
		case resolvedIDs[found.ID]:
			in.fail(fault.New(fault.Transient, "SAME_RECORD",
				"%s %.60q identifies record %s, as does another row of the batch", key.Name, in.id, found.ID))
		default:
			resolvedIDs[found.ID] = true
			in.setRecordID(found.ID)
		}
	}
	return nil
}

func (w *writer) handleMissingRecord(in *input) {
	switch {
	case in.action == actionArchive:
		in.action = actionNone
	case in.action == actionUpdate:
		in.fail(w.newNotFoundError(in))
	case w.account.rejectsEmailUpsert.Load():
		in.convertToCreate()
	}
}

func (w *writer) newNotFoundError(in *input) error {
	key := in.row[w.key.index].Text
	if w.operation == targets.Upsert && w.key.NativeType != nativeID {
		return fault.New(fault.Transient, codeNotFound,
			"the record with %s %.60q was deleted or merged while it was being written", w.key.Name, key)
	}
	return fault.New(fault.Reject, codeNotFound,
		"%s has no record with %s %.60q; it was never created, or was deleted or merged", w.object, w.key.Name, key)
}

// sendBatches sends one batch per action. It returns a batch's error only if that
// batch had all inputs; otherwise the error becomes the result of the batch's inputs.
func (w *writer) sendBatches(ctx context.Context, inputs []*input) error {
	for _, action := range []batchAction{actionUpdate, actionUpsert, actionCreate, actionArchive} {
		selected := filterInputs(inputs, func(in *input) bool { return in.action == action })
		if len(selected) == 0 {
			continue
		}
		err := newBatch(w, action, selected).send(ctx)
		if err == nil {
			continue
		}
		switch {
		case action == actionUpsert && w.key.NativeType == nativeEmail && hasCode(err, codeNotUnique):
			// Some accounts reject email as the key of an upsert. resolveRecordIDs did not
			// find these contacts, so the create that follows is equivalent.
			w.account.rejectsEmailUpsert.Store(true)
			for _, in := range selected {
				in.convertToCreate()
			}
		case len(selected) == len(inputs):
			return err
		default:
			for _, in := range selected {
				in.fail(convertToRowError(err, len(selected)))
			}
		}
	}
	return nil
}

// updateAssociations creates the missing associations of associationFields[fieldIndex] for
// written records. It skips creates, which include theirs so that they need no second request.
func (w *writer) updateAssociations(ctx context.Context, fieldIndex int, inputs []*input) {
	field := w.associationFields[fieldIndex]
	inputs = filterInputs(inputs, func(in *input) bool {
		return in.action != actionNone && in.action != actionCreate && in.parentIDs[fieldIndex] != ""
	})
	var updatedIDs []string
	for _, in := range inputs {
		if !in.result.Created {
			updatedIDs = append(updatedIDs, in.result.ID)
		}
	}
	const usesReservation = true
	existing, err := field.readAssociations(ctx, updatedIDs, usesReservation)
	if err != nil {
		w.failAssociation(field, convertToRowError(err, len(inputs)), inputs...)
		return
	}

	var incomplete []*input
	var missing []association
	for _, in := range inputs {
		parentID := in.parentIDs[fieldIndex]
		existingTypes := findAssociationTypes(existing[in.result.ID], parentID)
		required := field.buildAssociation(parentID, existingTypes)
		if !slices.Equal(required.Types, existingTypes) {
			required.From.ID = in.result.ID
			incomplete = append(incomplete, in)
			missing = append(missing, required)
		}
	}
	if len(missing) == 0 {
		return
	}
	errs, err := field.createAssociations(ctx, missing)
	if err != nil {
		w.failAssociation(field, convertToRowError(err, len(incomplete)), incomplete...)
		return
	}
	for i, err := range errs {
		if err != nil {
			w.failAssociation(field, err, incomplete[i])
		}
	}
}

// failAssociation fails inputs whose record was written but whose association was not. Each has
// a key, so it is safe to resend. Unless a row caused err, the class is Indeterminate: the only
// one that does not assert that nothing was applied.
func (w *writer) failAssociation(field *associationField, err error, inputs ...*input) {
	cause := fault.Classify(err)
	f := fault.New(fault.Indeterminate, cause.Code,
		"the record was written, but not its association with %s: %s", field.to, cause.Message)
	f.RetryAfter = cause.RetryAfter
	switch cause.Class {
	case fault.Reject, fault.SplitBatch:
		f.Class = cause.Class
	case fault.Config:
		w.deferredFault.Store(cause)
	}
	for _, in := range inputs {
		in.fail(f)
	}
}
