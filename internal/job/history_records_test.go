package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/ledger"
)

// A recordScenario keeps one record of A in step with each group of rows that address it.
type recordScenario struct {
	*history
	// jobFormat has a %[1]s for the mapping of Val.
	jobFormat string
	// keyField is the field that identifies a record, and getKey returns its value for a row, in lower case.
	keyField string
	getKey   func(row) string
	// rivalCode is the reject of a row whose record belongs to another. It is empty if the rows share the record.
	rivalCode  string
	hasDeletes bool

	isUpperCase bool
	// ownerIDs has, by key, the rows that had the record at the end of an epoch and have not been deleted since.
	ownerIDs map[string][]string
	// createdAfterBackup has the keys of the records that a restored state does not know.
	createdAfterBackup []string
}

func formatUpsertJob(size, key string) string {
	return `
  - commit: {to: crm, object: A, key: Ext, size: ` + size + `, fields: {Ext: ` + key + `, Name: name, Val: %[1]s}}
on_delete:
  max: 100%%
  steps:
    - commit: {to: crm, object: A, operation: delete, key: Ext, fields: {Ext: ` + key + `}}`
}

const adoptByName = `
  - enrich: {from: crm, object: A, match: {Name: name}, set: {found_id: "found[0]?.Id"}}
  - accept: found_id != nil
    commit: {to: crm, object: A, operation: update, key: Id, size: 3, fields: {Id: found_id, Val: %[1]s}}
  - accept: found_id == nil
    commit: {to: crm, object: A, operation: insert, size: 3, fields: {Name: name, Val: %[1]s}}`

// TestModelOfRecords runs histories with deletes, reloads, mapping edits and keys that differ in case.
func TestModelOfRecords(t *testing.T) {
	t.Parallel()
	for transport, size := range map[string]string{"batch": "3", "bulk": "streaming"} {
		for name, variant := range map[string]struct {
			key, rivalCode string
			ignoresCase    bool
		}{
			"colliding keys": {key: "id", rivalCode: "KEY_COLLISION"},
			"shared record":  {key: "lower(id)"},
			"key spellings":  {key: "id", ignoresCase: true},
		} {
			runHistories(t, name+" by "+transport, func(h *history) scenario {
				h.ids, h.source.ignoresCase = strings.Fields("a A b B cc cC Cc d"), variant.ignoresCase
				return &recordScenario{
					history: h, jobFormat: formatUpsertJob(size, variant.key), rivalCode: variant.rivalCode,
					keyField: "Ext", getKey: func(r row) string { return strings.ToLower(r.id) }, hasDeletes: true,
				}
			})
		}
	}
	runHistories(t, "restore", func(h *history) scenario {
		h.restoresState = true
		return &recordScenario{
			history: h, jobFormat: formatUpsertJob("3", "id"), rivalCode: "KEY_COLLISION",
			keyField: "Ext", getKey: func(r row) string { return r.id }, hasDeletes: true,
		}
	})
	runHistories(t, "adoption", func(h *history) scenario {
		h.ids, h.newName = strings.Fields("a1 a2 b1 b2 c1 d1"), func(id string) string { return id[:1] }
		return &recordScenario{
			history: h, jobFormat: adoptByName, rivalCode: "ALREADY_CLAIMED",
			keyField: "Name", getKey: func(r row) string { return r.name },
		}
	})
}

func (s *recordScenario) buildJob() string {
	if s.isUpperCase {
		return fmt.Sprintf(s.jobFormat, "upper(val)")
	}
	return fmt.Sprintf(s.jobFormat, "val")
}

func (s *recordScenario) mapValue(r row) string {
	if s.isUpperCase {
		return strings.ToUpper(r.val)
	}
	return r.val
}

func (s *recordScenario) listEvents() []func() {
	events := s.listRowEvents()
	if s.hasDeletes {
		events = append(events, s.listDeleteEvents()...)
	}
	if !s.isRunning() {
		events = append(events, s.editMapping)
	}
	return events
}

func (s *recordScenario) editMapping() {
	s.isUpperCase = !s.isUpperCase
	s.applyJob()
}

// listOwners returns the rows that had the record with key at the end of the last epoch, and were never deleted since.
func (s *recordScenario) listOwners(key string) []string {
	wasDeleted := func(id string) bool { return !s.missingSince[id].IsZero() }
	return slices.DeleteFunc(slices.Clone(s.ownerIDs[key]), wasDeleted)
}

func (s *recordScenario) checkSend(sent sentRow) {
	if !sent.isDelete {
		s.checkValueIsCurrent(sent)
		return
	}
	key := strings.ToLower(sent.fields["Ext"])
	isDue := func(id string) bool {
		id = s.source.normalizeID(id)
		return strings.EqualFold(id, key) && s.wasRecentlyMissing(id) && !s.missingSince[id].IsZero() &&
			time.Since(s.missingSince[id]) >= deleteDelay
	}
	if !slices.ContainsFunc(s.ids, isDue) {
		s.Errorf("record %s was deleted, but no row of it has been missing for on_delete.delay", key)
	}
}

func (s *recordScenario) checkApply(sent sentRow, existing fields) {
	if existing == nil && !s.backedUpAt.IsZero() {
		s.createdAfterBackup = append(s.createdAfterBackup, sent.fields[s.keyField])
	}
	owners := s.listOwners(strings.ToLower(existing[s.keyField]))
	writer, hasValue := s.idsByValue[strings.ToLower(sent.fields["Val"])]
	switch {
	case len(owners) == 0:
		return
	case sent.isDelete:
		s.Errorf("record %v was deleted, but the source has its rows %q", existing, owners)
	case hasValue && s.rivalCode != "" && writer != owners[0]:
		s.Errorf("row %s has overwritten record %v, which belongs to row %s", writer, existing, owners[0])
	}
}

func (s *recordScenario) checkIdle(rejectCodes map[string]string) {
	codes := map[string]string{}
	for id, code := range rejectCodes {
		codes[s.source.normalizeID(id)] = code
		if _, ok := s.findRow(id); !ok && code != ledger.CodeSourceDeleted {
			s.Errorf("row %s is deleted, but has the reject %s", id, code)
		}
	}
	// No run can delete the record of a row that came and went after the backup. `syncd verify` lists it.
	s.target.objects["A"] = slices.DeleteFunc(s.target.objects["A"], func(stored fields) bool {
		_, hasRow := s.findRow(stored[s.keyField])
		return !hasRow && slices.Contains(s.createdAfterBackup, stored[s.keyField])
	})
	records := map[string]fields{}
	for _, stored := range s.target.objects["A"] {
		key := strings.ToLower(stored[s.keyField])
		if records[key] != nil {
			s.Errorf("%s has two records", key)
		}
		records[key] = stored
		if !slices.ContainsFunc(s.table.rows, func(r row) bool { return s.getKey(r) == key }) {
			s.Errorf("record %v has no row", stored)
		}
	}
	s.ownerIDs = map[string][]string{}
	for _, r := range s.table.rows {
		id, key := s.source.normalizeID(r.id), s.getKey(r)
		writer := s.idsByValue[strings.ToLower(records[key]["Val"])]
		isSharing := s.rivalCode == "" && !r.isExcluded() && codes[id] == ""
		if writer == id && s.missingSince[id].IsZero() || writer == id && !r.isExcluded() || isSharing {
			s.ownerIDs[key] = append(s.ownerIDs[key], id)
		}
		if !r.isExcluded() {
			s.checkRow(r, records[key], writer, codes[id])
		}
	}
}

// checkRow compares a row with its record, which has a val of the row writer, and with the code of its reject.
func (s *recordScenario) checkRow(r row, stored fields, writer, code string) {
	isOwner := writer == s.source.normalizeID(r.id)
	isRival := func(other row) bool { return other != r && s.getKey(other) == s.getKey(r) }
	switch {
	case code == "INVALID" && s.rejectsInvalid && strings.HasPrefix(r.val, invalidPrefix):
		return
	case code != "":
		if code != s.rivalCode || !slices.ContainsFunc(s.table.rows, isRival) {
			s.Errorf("row %v has the reject %s without a cause", r, code)
		}
	case stored == nil:
		s.Errorf("row %v has neither a record nor a reject", r)
	case isOwner && (stored["Val"] != s.mapValue(r) || stored["Name"] != r.name):
		s.Errorf("row %v has the stale record %v", r, stored)
	case !isOwner && s.rivalCode != "":
		s.Errorf("row %v has no reject, but its record %v has the value of row %s", r, stored, writer)
	}
}
