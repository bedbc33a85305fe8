package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/state"
)

var editedFields = []string{"Name", "Val"}

// A cell is one field of the record of one row.
type cell struct{ id, field string }

// A cellHistory is what has happened to a cell since its row was last known to be delivered.
type cellHistory struct {
	// sourceValues begins with the delivered value.
	sourceValues []string
	// edit is the value that a user has given the target, if any. It may remain if the source ends
	// with one of valuesBeforeEdit.
	edit             string
	valuesBeforeEdit []string
	// storedAt is when the target's value was stored, and isLate is true if an earlier run had sent it.
	storedAt time.Time
	isLate   bool
}

// An overwrite is a change of one field of an existing record.
type overwrite struct{ recordID, field, oldValue, newValue string }

// A fieldScenario edits the fields of the same records in the source and in the target.
type fieldScenario struct {
	*history
	size       string
	trimsValue bool
	cells      map[cell]*cellHistory
	// isDelivered is true for each row that has had a record at the end of an epoch.
	isDelivered map[string]bool
	overwrites  []overwrite
}

// TestModelOfFields requires that a field which the source has not changed is never written, and that
// every overwritten value is in the change log.
func TestModelOfFields(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]string{"batch": "3", "bulk": "streaming", "restore": "3"} {
		runHistories(t, name, func(h *history) scenario {
			h.ids, h.restoresState = h.ids[:4], name == "restore"
			s := &fieldScenario{history: h, size: size, cells: map[cell]*cellHistory{}, isDelivered: map[string]bool{}}
			for _, id := range h.ids {
				for _, field := range editedFields {
					s.cells[cell{id, field}] = &cellHistory{}
				}
			}
			return s
		})
	}
}

func (s *fieldScenario) buildJob() string {
	value := "val"
	if s.trimsValue {
		value = "trim(val)"
	}
	return fmt.Sprintf("\n  - commit: {to: crm, object: A, key: Ext, size: %s, fields: {Ext: id, Name: name, Val: %s}}",
		s.size, value)
}

func (s *fieldScenario) listEvents() []func() {
	events := []func(){s.toggleExclusion, s.toggleValidationRule}
	events = append(events, slices.Repeat([]func(){s.changeRow, s.changeName, s.revertValue}, 3)...)
	if !s.isRunning() {
		events = append(events, s.editMapping, s.editTarget, s.editTarget, s.editTarget, s.editTarget)
	}
	for i, event := range events {
		events[i] = func() {
			event()
			s.observeSource()
		}
	}
	return events
}

func getSourceValue(r row, field string) string {
	return map[string]string{"Name": r.name, "Val": r.val}[field]
}

func (s *fieldScenario) observeSource() {
	for key, c := range s.cells {
		if r, ok := s.findRow(key.id); ok {
			c.sourceValues = slices.Compact(append(c.sourceValues, getSourceValue(r, key.field)))
		}
	}
}

func (s *fieldScenario) editMapping() {
	s.trimsValue = !s.trimsValue
	s.applyJob()
}

// changeName draws from few values, so that a field often returns to an earlier one.
func (s *fieldScenario) changeName() {
	if r, ok := s.findRow(pickElement(s.random, s.ids)); ok {
		r.name = pickElement(s.random, []string{"", "x", "y"})
		s.putRow(r)
	}
}

func (s *fieldScenario) revertValue() {
	r, ok := s.findRow(pickElement(s.random, s.ids))
	if ok {
		r.val = s.cells[cell{r.id, "Val"}].sourceValues[0]
		s.putRow(r)
	}
}

func (s *fieldScenario) editTarget() {
	if len(s.target.objects["A"]) == 0 {
		return
	}
	stored, field := pickElement(s.random, s.target.objects["A"]), pickElement(s.random, editedFields)
	c := s.cells[cell{stored["Ext"], field}]
	c.edit, c.valuesBeforeEdit = s.newValue("typed"), slices.Clone(c.sourceValues)
	c.storedAt, c.isLate = time.Now(), false
	stored[field] = c.edit
	s.logEvent("edit the target: %v", stored)
}

func (s *fieldScenario) checkSend(sent sentRow) {
	s.checkValueIsCurrent(sent)
	id := sent.fields["Ext"]
	if !s.isDelivered[id] || slices.Contains(s.approvedIDs, id) {
		return
	}
	for _, field := range editedFields {
		_, isSent := sent.fields[field]
		if isSent && len(s.cells[cell{id, field}].sourceValues) == 1 {
			s.Errorf("%s of row %s was sent, but the source has not changed it", field, id)
		}
	}
}

// checkApply collects the overwrites, except of a value that was stored after the write's before-image was read.
func (s *fieldScenario) checkApply(sent sentRow, existing fields) {
	for _, field := range editedFields {
		value, isSent := sent.fields[field]
		if !isSent || existing != nil && existing[field] == value {
			continue
		}
		c := s.cells[cell{sent.fields["Ext"], field}]
		wasReadable := c.storedAt.Before(sent.sentAt) && (!c.isLate || sent.sentAt.Sub(c.storedAt) > maxStaleness)
		if existing != nil && wasReadable {
			s.overwrites = append(s.overwrites, overwrite{existing["Id"], field, existing[field], value})
		}
		c.storedAt, c.isLate = time.Now(), time.Since(sent.sentAt) > time.Minute
	}
}

func (s *fieldScenario) checkIdle(rejectCodes map[string]string) {
	if s.backedUpAt.IsZero() { // A restore loses the end of the log.
		s.checkChangeLog()
	}
	s.overwrites = nil
	for _, r := range s.table.rows {
		isInvalid := rejectCodes[r.id] == "INVALID" && s.rejectsInvalid && strings.HasPrefix(r.val, invalidPrefix)
		if r.isExcluded() || isInvalid {
			continue
		}
		index := slices.IndexFunc(s.target.objects["A"], func(stored fields) bool { return stored["Ext"] == r.id })
		if index < 0 || rejectCodes[r.id] != "" {
			s.Errorf("row %v has no record, or has a reject", r)
			continue
		}
		for _, field := range editedFields {
			s.checkCell(cell{r.id, field}, getSourceValue(r, field), s.target.objects["A"][index][field])
		}
		s.isDelivered[r.id] = true
	}
}

// checkCell compares a field of a delivered row with the target, and starts its history again.
func (s *fieldScenario) checkCell(key cell, sourceValue, actual string) {
	c := s.cells[key]
	mayKeepEdit := c.edit != "" && slices.Contains(c.valuesBeforeEdit, sourceValue)
	if actual != sourceValue && (actual != c.edit || !mayKeepEdit) {
		s.Errorf("%v is %q in the source and %q in the target", key, sourceValue, actual)
	}
	c.sourceValues, c.valuesBeforeEdit = []string{sourceValue}, []string{sourceValue}
}

func (s *fieldScenario) checkChangeLog() {
	isLogged := map[overwrite]bool{}
	for block, err := range s.openState().ReadChanges(s.Context(), state.ChangeFilter{}) {
		s.requireNoError(err)
		for _, change := range block.Changes {
			for _, f := range change.Fields {
				isLogged[overwrite{change.RecordID, f.Field, f.Old.Text, f.New.Text}] = true
			}
		}
	}
	for _, expected := range s.overwrites {
		if !isLogged[expected] {
			s.Errorf("the change log lacks %+v", expected)
		}
	}
}
