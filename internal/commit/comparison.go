package commit

import (
	"cmp"
	"fmt"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

var absentValue = record.Value{Kind: record.Absent}

// A comparison decides which fields of one keyed change to send.
type comparison struct {
	batch.Comparison
	*differ
	row record.Row
	// isKeyVerified is true if Baseline is certain to be that of the record with the change's key.
	isKeyVerified bool
	// lacksFieldState is true for a record that a release without field state has written.
	// isReconstructed replaces it once Baseline has field state that the history lacks.
	lacksFieldState, isReconstructed bool
}

func newComparison(d *differ, input batch.Comparison) *comparison {
	c := &comparison{Comparison: input, differ: d, row: input.Change.Values}
	c.isKeyVerified = c.Baseline.Fields.Key != 0
	if !c.isKeyVerified && !c.Baseline.IsResend {
		c.verifyBackfilledKey()
	}
	c.lacksFieldState = c.Baseline.HasRecord && c.Baseline.Fields.IsZero()
	return c
}

// verifyBackfilledKey compares the key with the source hashes of Baseline, and discards a Baseline of another key.
func (c *comparison) verifyBackfilledKey() {
	for _, index := range c.step.write.Key {
		f := &c.step.fields[index]
		earlier, _ := c.Baseline.Fields.Get(f.fieldID())
		if !earlier.IsSourceHash() {
			return
		}
		if earlier != f.hashSourceValue(compile.NewEnv(c.Record)) {
			c.Baseline = ledger.Baseline{}
			return
		}
	}
	c.isKeyVerified = len(c.step.write.Key) > 0
}

// isBaselineInvalid reports whether any field of the record may differ from Baseline for a reason other than an
// edit in the target. The table that a step writes back to is also its source.
func (c *comparison) isBaselineInvalid() bool {
	return c.IsShared || c.lacksFieldState || c.Baseline.IsResend || c.step.compiled.options.WritesBack
}

// getEarlierHash returns the hash of the last delivered value of f, or false if there is none.
func (c *comparison) getEarlierHash(f trackedField) (ledger.ValueHash, bool) {
	if c.isBaselineInvalid() {
		return ledger.UnknownValue, true
	}
	return c.Baseline.Fields.Get(f.id)
}

// hasChanged reports whether the source has changed f. NULL with no earlier value is no change.
func (c *comparison) hasChanged(f trackedField) bool {
	value := c.row[f.index]
	earlier, hasEarlier := c.getEarlierHash(f)
	switch {
	case value.Kind == record.Absent:
		return false
	case !hasEarlier:
		return !c.isNull(value)
	case earlier.IsSourceHash():
		return earlier != f.hashSourceValue(compile.NewEnv(c.Record))
	}
	return earlier != c.hashValue(f.target, value)
}

// isFirstOmission reports whether the change omits f, which has no earlier value.
func (c *comparison) isFirstOmission(f trackedField) bool {
	_, hasEarlier := c.Baseline.Fields.Get(f.id)
	return c.row[f.index].Kind == record.Absent && !hasEarlier
}

// compareWithBaseline returns the read that the change needs, or else a Diff that sends nothing.
func (c *comparison) compareWithBaseline() batch.Diff {
	isKnown := c.Baseline.HasRecord && c.isKeyVerified
	needsRead := !isKnown || c.Baseline.IsResend
	query := &batch.ImageQuery{KeyValues: c.step.write.KeyValues(c.row)}
	diff := batch.Diff{HasRecord: true, RecordID: c.Baseline.RecordID}
	for _, f := range c.tracked {
		if c.isFirstOmission(f) {
			c.observe(&diff, f)
		}
		if c.row[f.index].Kind == record.Absent || f.rule == config.OnCreate && !c.Baseline.IsUnfinished {
			continue
		}
		isDue := f.rule == config.Always || c.hasChanged(f) || c.isSuspect(f)
		needsRead = needsRead || isDue
		// The read may show that the record is one for which another step has a baseline.
		if isDue || !isKnown || f.rule == config.IfEmpty {
			query.FieldIndexes = append(query.FieldIndexes, f.index)
		} else {
			c.observe(&diff, f)
		}
	}
	if !needsRead {
		return diff
	}
	if c.Baseline.HasRecord {
		query.RecordID = c.Baseline.RecordID
	}
	return batch.Diff{Query: query}
}

// observe records that the value of f needs no write.
func (c *comparison) observe(diff *batch.Diff, f trackedField) {
	diff.Observed = append(diff.Observed, c.hashField(f, c.row))
}

// isClaimedByOtherKey reports whether the record that was followed has a key of its own.
func (c *comparison) isClaimedByOtherKey() bool {
	return c.Image.IsFollowed && !targets.IsBlank(c.Image.Records[0].Values[c.step.write.Key[0]])
}

// resolveMissingRecord applies on_missing if the row had a record, and otherwise sends every field.
func (c *comparison) resolveMissingRecord() (batch.Diff, error) {
	hasNewKey := c.Image.IsFollowed && !c.isKeyVerified && c.Image.Records[0].ID == c.Baseline.RecordID
	wasDeleted := c.Baseline.HasRecord && !c.Baseline.IsResend && !c.IsShared && !hasNewKey
	switch {
	case wasDeleted && (c.onMissing == config.SkipMissing || c.isComparisonOnly() && !c.jobDeletesRecords()):
		return batch.Diff{IsSkipped: true}, nil
	case !wasDeleted || c.onMissing == config.RecreateMissing:
		return c.describeCreate(c.row), nil
	}
	reason := "was deleted or merged in the target, or no longer has the row's key"
	if c.Image.IsFollowed {
		reason = c.describeSurvivor()
	}
	return batch.Diff{}, c.newDeletedFault(reason)
}

// findSurvivorKey returns the target key of the record that was found, if the row's own was merged into it and the
// row's key is only an alias of it, such as a secondary email address. Otherwise it returns "".
func (c *comparison) findSurvivorKey() string {
	write, found := &c.step.write, c.Image.Records[0]
	if !c.Baseline.HasRecord || c.Baseline.RecordID == found.ID || c.Image.IsFollowed {
		return ""
	}
	key := targets.CanonicalizeKey(write.Fields, found.Values, write.Key)
	if key == c.Change.TargetKey {
		return ""
	}
	return key
}

// resolveClaimedSurvivor is resolveMissingRecord for a key that is an alias of another row's record, and
// that therefore cannot be given to a new one.
func (c *comparison) resolveClaimedSurvivor() (batch.Diff, error) {
	if c.onMissing == config.SkipMissing {
		return batch.Diff{IsSkipped: true}, nil
	}
	return batch.Diff{}, c.newDeletedFault(c.describeSurvivor())
}

func (c *comparison) describeSurvivor() string {
	survivor := c.Image.Records[0]
	return fmt.Sprintf("is now record %s, which belongs to the row with %s %.60q",
		survivor.ID, c.step.keyField().Name, survivor.Values[c.step.write.Key[0]].String())
}

func (c *comparison) newDeletedFault(reason string) error {
	return fault.New(fault.Reject, "TARGET_DELETED",
		"%s %s %s; restore it, create it again with `syncd resend --key`, or set on_missing",
		c.step.write.Object.Name, cmp.Or(c.Baseline.RecordID, c.Change.TargetKey), reason)
}

// A fieldAction is what a write does with one field of an existing record.
type fieldAction uint8

const (
	// omitField neither sends the field nor changes its field state.
	omitField fieldAction = iota
	// observeField stores the hash of a value that needs no write.
	observeField
	// keepField is observeField for a change that on_conflict discards.
	keepField
	// accompanyField sends the field only if another is sent.
	accompanyField
	sendField
)

// compareWithImage returns the Diff for a record that exists.
func (c *comparison) compareWithImage() (batch.Diff, error) {
	c.reconstructFieldState()
	diff := batch.Diff{HasRecord: true, RecordID: c.Image.Records[0].ID}
	values, needsWrite := slices.Clone(c.row), c.Baseline.IsResend || c.Image.IsFollowed
	var sent, kept []trackedField
	for _, f := range c.tracked {
		action, err := c.decideField(f)
		if err != nil {
			return batch.Diff{}, err
		}
		if action == observeField && c.hasDiverged(f, c.Image.Records[0].Values[f.index]) {
			c.observe(&diff, f) // A record that the state lacked now has a baseline, for when the write is approved.
			action, diff.MayRevertEdits = sendField, !c.mayRevert()
		}
		switch action {
		case sendField, accompanyField:
			needsWrite, sent = needsWrite || action == sendField, append(sent, f)
			diff.Sent = append(diff.Sent, c.hashField(f, c.row))
		case keepField:
			kept = append(kept, f)
		}
		if action != sendField && action != accompanyField {
			values[f.index] = absentValue
		}
		if action == observeField || action == keepField {
			c.observe(&diff, f)
		} else if c.lacksFieldState || c.isReconstructed || c.IsShared {
			diff.Observed = append(diff.Observed, ledger.FieldHash{Field: f.id, Value: ledger.UnknownValue})
		}
	}
	diff.Conflicts = c.describeEdits(ledger.Keep, kept)
	if c.Image.IsFollowed {
		keyIndex := c.step.write.Key[0]
		diff.RedirectID = diff.RecordID
		sent = append(sent, trackedField{field: &c.step.fields[keyIndex], index: keyIndex})
	}
	if needsWrite {
		diff.Values, diff.Edits = values, c.describeEdits(ledger.Update, sent)
	}
	if _, ok := c.step.writer.(targets.ConditionalWriter); ok && needsWrite {
		diff.Precondition = c.Image.BuildPrecondition()
	}
	return diff, nil
}

// decideField applies the write rule of f, and on_conflict.
func (c *comparison) decideField(f trackedField) (fieldAction, error) {
	value, old := c.row[f.index], c.Image.Records[0].Values[f.index]
	// The target decides what becomes of a key that several records have.
	isEqual := len(c.Image.Records) == 1 && c.isEqual(f, old)
	switch {
	case c.isFirstOmission(f):
		return observeField, nil
	case value.Kind == record.Absent:
		return omitField, nil
	case f.rule == config.OnCreate && c.Baseline.IsUnfinished && f.target.Updateable:
		return sendField, nil
	case c.step.IsProtected(f.index, old), f.rule == config.IfEmpty && c.isNull(value):
		return omitField, nil
	case f.rule == config.Always && isEqual:
		return accompanyField, nil
	case f.rule == config.Always, f.rule == config.IfEmpty && !isEqual:
		return sendField, nil
	case !c.hasChanged(f), isEqual && (!c.Baseline.IsResend || !f.target.Updateable):
		return observeField, nil
	case !f.target.Updateable && f.target.Createable:
		return omitField, f.target.NewReject("FIELD_NOT_UPDATEABLE", value, "differs from the record's %.40q, and the "+
			"field cannot be updated; replace the record, or set write: on_create to ignore such changes", old.String())
	}
	return c.resolveConflict(f, old)
}

// isEqual reports whether old, a value that was read, is what writing f would store.
func (c *comparison) isEqual(f trackedField, old record.Value) bool {
	return old.Kind != record.Absent && c.normalizeValue(f.target, old) == c.normalizeValue(f.target, c.row[f.index])
}

// resolveConflict returns the action for a field that the source has changed, and whose value in the target is old.
func (c *comparison) resolveConflict(f trackedField, old record.Value) (fieldAction, error) {
	policy := c.step.compiled.spec.OnConflict
	switch {
	case policy == config.OverwriteConflict || !c.wasEditedInTarget(f, old):
		return sendField, nil
	case policy == config.KeepConflict:
		return keepField, nil
	}
	return omitField, f.target.NewReject("CONFLICT", c.row[f.index], "is new in the source, but the target has been "+
		"changed to %.40q; make the two equal, or overwrite the record with `syncd resend --key`", old.String())
}

// wasEditedInTarget reports whether old differs from the last delivered value of f. Without field state, any value may.
func (c *comparison) wasEditedInTarget(f trackedField, old record.Value) bool {
	earlier, _ := c.getEarlierHash(f)
	switch {
	case old.Kind == record.Absent || c.Baseline.IsResend || c.IsShared:
		return false
	case c.lacksFieldState, c.isReconstructed && earlier == ledger.UnknownValue:
		return !c.isNull(old)
	case c.Baseline.Fields.IsRestored(f.id, c.hashValue(f.target, old)):
		return false
	case earlier.IsSourceHash():
		return f.storesSourceText() && earlier != hashSourceValue(old)
	}
	return earlier != ledger.UnknownValue && earlier != c.hashValue(f.target, old)
}

// describeEdits returns an Edit for each record in which one of fields differs from the change.
func (c *comparison) describeEdits(action ledger.Action, fields []trackedField) []ledger.Edit {
	slices.SortFunc(fields, func(a, b trackedField) int { return a.index - b.index })
	var edits []ledger.Edit
	for _, existing := range c.Image.Records {
		edit := ledger.Edit{Action: action, RecordID: existing.ID}
		for _, f := range fields {
			old := existing.Values[f.index]
			if !c.isEqual(f, old) {
				change := ledger.FieldChange{Field: f.target.Name, Old: old, New: c.row[f.index]}
				edit.Fields = append(edit.Fields, change)
				edit.RevertsEdit = edit.RevertsEdit || c.wasEditedInTarget(f, old)
			}
		}
		if c.step.write.Object.ID == nil {
			edit.KeyValues = c.step.write.KeyValues(c.row)
		}
		if len(edit.Fields) > 0 {
			edits = append(edits, edit)
		}
	}
	return edits
}
