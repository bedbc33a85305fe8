package job_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// An insertStep inserts a record into B, with label as its Note.
type insertStep struct {
	name, label string
	trimsValue  bool
}

// A stepScenario edits a list of inserts. A row's name identifies its entity, so a new name is a reused key.
// Each step must create one record for each entity.
type stepScenario struct {
	*history
	steps, removedSteps []insertStep
	// labelsByName also has the former names of the steps, which a reject may have.
	labelsByName map[string]string
}

// TestModelOfSteps runs histories in which steps are added, removed, reordered and renamed, and keys are reused.
func TestModelOfSteps(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"edits", "restore"} {
		runHistories(t, name, func(h *history) scenario {
			h.restoresState = name == "restore"
			h.newName = func(string) string { return h.newValue("entity") }
			return &stepScenario{
				history: h, steps: []insertStep{{label: "first"}, {label: "second"}}, labelsByName: map[string]string{},
			}
		})
	}
}

func (s *stepScenario) buildJob() string {
	var text strings.Builder
	for i, step := range s.steps {
		s.labelsByName[cmp.Or(step.name, fmt.Sprint("commit-", i+1))] = step.label
		value := "val"
		if step.trimsValue {
			value = "trim(val)"
		}
		fmt.Fprintf(&text, "\n  - commit: {to: crm, object: B, operation: insert, size: 3, "+
			"fields: {Name: name, Val: %s, Note: {const: %s}}}", value, step.label)
		if step.name != "" {
			text.WriteString("\n    name: " + step.name)
		}
	}
	return text.String()
}

func (s *stepScenario) listEvents() []func() {
	return slices.Concat(s.listRowEvents(), s.listDeleteEvents())
}

// editSteps makes one of the edits that docs/edits.md describes as unambiguous.
func (s *stepScenario) editSteps() {
	index := s.random.IntN(len(s.steps))
	switch choice := s.random.IntN(6); {
	case choice == 0 && len(s.steps) > 1:
		s.removedSteps = append(s.removedSteps, s.steps[index])
		s.steps = slices.Delete(s.steps, index, index+1)
	case choice <= 1 && len(s.removedSteps) > 0:
		s.steps, s.removedSteps = slices.Insert(s.steps, index, s.removedSteps[0]), s.removedSteps[1:]
	case choice <= 2:
		label := s.newValue("added")
		s.steps = slices.Insert(s.steps, index, insertStep{name: label, label: label})
	case choice == 3:
		slices.Reverse(s.steps)
	case choice == 4:
		s.steps[index].name = s.newValue("renamed")
	default:
		s.steps[index].trimsValue = !s.steps[index].trimsValue
	}
	s.applyJob()
}

func (s *stepScenario) checkSend(sent sentRow) { s.checkValueIsCurrent(sent) }

func (s *stepScenario) checkApply(sent sentRow, _ fields) {
	// A restored state has no trace of a row that was inserted and left the source after the backup.
	mayBeUnknown := slices.Contains(s.namesLeftAfterBackup, sent.fields["Name"])
	if s.hasRecord(sent.fields["Name"], sent.fields["Note"]) && !mayBeUnknown {
		s.Errorf("%v was inserted twice", sent.fields)
	}
}

func (s *stepScenario) hasRecord(entity, label string) bool {
	isMatch := func(stored fields) bool { return stored["Name"] == entity && stored["Note"] == label }
	return slices.ContainsFunc(s.target.objects["B"], isMatch)
}

// checkIdle also edits the steps, so that a run applies each edit before the next is made.
func (s *stepScenario) checkIdle(map[string]string) {
	for roundCount := 0; s.resolveRejects(); roundCount++ {
		if roundCount > 2*len(s.steps) {
			s.Fatal("the rejects return after they are resolved")
		}
		s.runUntilNoWorkIsPending()
	}
	codes := s.readRejectCodes()
	// A row that was deleted after it was loaded is inserted too, unless it has failed.
	for id, r := range s.source.loadedRows {
		_, isPresent := s.findRow(id)
		isInvalid := codes[id] == "INVALID" && s.rejectsInvalid && strings.HasPrefix(r.val, invalidPrefix)
		for _, step := range s.steps {
			if !isInvalid && (isPresent || codes[id] == "") && !s.hasRecord(r.name, step.label) {
				s.Errorf("step %s has not inserted row %v", step.label, r)
			}
		}
	}
	clear(s.source.loadedRows)
	s.editSteps()
}

// resolveRejects decides the inserts that are in doubt or held, as an operator would.
// It reports whether there were any.
func (s *stepScenario) resolveRejects() bool {
	st := s.openState()
	var dropped, retried, approved []string
	for reject, err := range st.ReadRejects(s.Context()) {
		s.requireNoError(err)
		r, ok := s.findRow(reject.Key.String())
		isHeld := reject.Code == ledger.CodeInsertsHeld && s.restoresState
		if !isHeld && (!ok || r.isExcluded() || !ledger.IsInDoubt(reject.Code)) {
			continue
		}
		r = cmp.Or(r, s.deletedRows[reject.Key.String()])
		isKnownEntity := slices.Contains(s.target.listValues("B", "Name"), r.name)
		switch {
		case s.hasRecord(r.name, s.labelsByName[reject.Step]), reject.Code == ledger.CodeKeyReused && isKnownEntity:
			dropped = append(dropped, r.id)
		case isHeld:
			approved = append(approved, r.id)
		default:
			retried = append(retried, r.id)
		}
	}
	s.logEvent("drop %q, retry %q and approve %q", dropped, retried, approved)
	for _, id := range dropped {
		_, err := job.DropRejects(s.Context(), st, job.RejectSelector{Keys: []record.Key{record.NewKey(id)}})
		s.requireNoError(err)
		// The steps after the dropped one have not run.
		_, err = job.ResendKeys(s.Context(), st, []string{id}, false)
		s.requireNoError(err)
	}
	for _, id := range retried {
		s.retryReject(id)
	}
	if len(approved) > 0 {
		s.approveHolds()
	}
	return len(dropped)+len(retried)+len(approved) > 0
}
