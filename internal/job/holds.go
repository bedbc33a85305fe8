package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/render"
	"syncd/internal/state"
)

const (
	// holdSampleCount is the maximum length of Hold.Samples.
	holdSampleCount = 5
	// maxNamedFields is the number of fields that the problem of a hold names.
	maxNamedFields = 3
)

// holdMessages has the format of the problem for each of ledger.HoldCodes. Its arguments are
// the number of records, the counts by field and the job's name.
var holdMessages = map[string]string{
	ledger.CodeClearsHeld: "%s held, because more would be cleared than max_cleared allows in 24 hours (%s); " +
		"correct the source or the mapping, or run `syncd approve %s`",
	ledger.CodeUpdatesHeld: "%s held, because more would be updated than max_updated allows in 24 hours (%s); " +
		"correct the source or the mapping, or run `syncd approve %s`",
	ledger.CodeInsertsHeld: "%s held, because the state was restored and they may have been inserted already (%s); " +
		"drop those that the target has with `syncd rejects drop --key`, then run `syncd approve %s`",
	ledger.CodeOverwritesHeld: "%s held, because the state was restored and the target has other values (%s); " +
		"keep those with `syncd rejects drop --code OVERWRITES_HELD`, or overwrite them with `syncd approve %s`",
}

// A Hold is work that waits for ApproveHolds. A hold of deletes has no Fields.
type Hold struct {
	state.Problem
	RecordCount int `json:"records,omitzero"`
	// Fields are ordered by descending RecordCount.
	Fields  []HeldField  `json:"fields,omitempty"`
	Samples []HeldSample `json:"samples,omitempty"`
}

// A HeldField counts the held records that would change one field, named as OBJECT.FIELD,
// or insert into one OBJECT.
type HeldField struct {
	Name        string `json:"name"`
	RecordCount int    `json:"records"`
}

// A HeldSample is one held record. Change has the old and new value of each held field or, for a delete, the IDs of
// the records.
type HeldSample struct {
	Key    string `json:"key"`
	Change string `json:"change"`
}

// ListHolds returns the work that ApproveHolds would release, given a time just before this call.
func ListHolds(ctx context.Context, st *state.Job, jobName string) ([]Hold, error) {
	// A run that is in progress, or was killed, may not have stored its problems.
	if err := UpdateHoldProblems(ctx, st, jobName); err != nil {
		return nil, err
	}
	problems, err := st.ListProblems(ctx)
	if err != nil {
		return nil, err
	}
	holds := []Hold{}
	for _, problem := range problems {
		if !problem.IsHold() {
			continue
		}
		hold, err := readHold(ctx, st, problem)
		if err != nil {
			return nil, err
		}
		holds = append(holds, hold)
	}
	return holds, nil
}

// IsOfDeletes reports whether h holds keys that are missing from the source, which are not rejects.
func (h Hold) IsOfDeletes() bool { return h.Code == codeDeletesHeld }

func readHold(ctx context.Context, st *state.Job, problem state.Problem) (Hold, error) {
	if problem.Code == codeDeletesHeld {
		return readDeleteHold(ctx, st, problem)
	}
	counts, countErr := st.CountHeld(ctx, problem.Code)
	keys, listErr := st.ListHeldKeys(ctx, problem.Code, holdSampleCount)
	hold := Hold{Problem: problem, RecordCount: counts.RecordCount, Fields: sortHeldFields(counts)}
	if err := errors.Join(countErr, listErr); err != nil || len(keys) == 0 {
		return hold, err
	}
	for reject, err := range st.ReadRejects(ctx, keys...) {
		if err != nil {
			return hold, err
		}
		hold.Samples = append(hold.Samples, HeldSample{reject.Key.String(), reject.Message})
	}
	return hold, nil
}

func readDeleteHold(ctx context.Context, st *state.Job, problem state.Problem) (Hold, error) {
	check, checkErr := st.ReadDeleteCheck(ctx)
	entries, readErr := st.ReadEntries(ctx, check.SampleKeys)
	if err := errors.Join(checkErr, readErr); err != nil {
		return Hold{}, err
	}
	hold := Hold{Problem: problem, RecordCount: check.MissingCount}
	for _, entry := range entries {
		var ids []string
		for _, written := range listWrittenRecords(&entry) {
			ids = append(ids, written.id)
		}
		change := "on_delete runs; no record ID is stored"
		if ids != nil {
			change = "on_delete runs for record " + strings.Join(slices.Compact(ids), ", ")
		}
		hold.Samples = append(hold.Samples, HeldSample{entry.Key().String(), change})
	}
	return hold, nil
}

func sortHeldFields(counts state.HeldCounts) []HeldField {
	var fields []HeldField
	for _, name := range slices.Sorted(maps.Keys(counts.ByField)) {
		fields = append(fields, HeldField{name, counts.ByField[name]})
	}
	slices.SortStableFunc(fields, func(a, b HeldField) int { return cmp.Compare(b.RecordCount, a.RecordCount) })
	return fields
}

// ApproveHolds releases the work that was held no later than heldBy. The job's next run does it.
func ApproveHolds(ctx context.Context, st *state.Job, jobName string, heldBy time.Time) error {
	if err := st.Approve(ctx, heldBy); err != nil {
		return err
	}
	return UpdateHoldProblems(ctx, st, jobName)
}

// UpdateHoldProblems stores a problem for each of ledger.HoldCodes that a record is held with, and clears the others.
func UpdateHoldProblems(ctx context.Context, st *state.Job, jobName string) error {
	var resolvedCodes []string
	for _, code := range ledger.HoldCodes {
		counts, err := st.CountHeld(ctx, code)
		if err != nil {
			return err
		}
		if counts.RecordCount == 0 {
			resolvedCodes = append(resolvedCodes, code)
			continue
		}
		var fieldTexts []string
		for _, field := range sortHeldFields(counts) {
			fieldTexts = append(fieldTexts, fmt.Sprintf("%s on %d", field.Name, field.RecordCount))
		}
		if len(fieldTexts) > maxNamedFields {
			fieldTexts = append(fieldTexts[:maxNamedFields], "and others")
		}
		message := fmt.Sprintf(holdMessages[code],
			render.FormatCount(counts.RecordCount, "record"), strings.Join(fieldTexts, ", "), jobName)
		if err := st.SetProblem(ctx, code, message); err != nil {
			return err
		}
	}
	return st.ClearProblems(ctx, resolvedCodes...)
}

// String formats the hold for a terminal: its message, then indented details.
func (h Hold) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, render.SanitizeLine(h.Message))
	for _, field := range h.Fields {
		fmt.Fprintf(&b, "  %s: %s\n", render.SanitizeLine(field.Name), render.FormatCount(field.RecordCount, "record"))
	}
	for _, sample := range h.Samples {
		fmt.Fprintf(&b, "  key %s\n", render.SanitizeLine(sample.Key+": "+sample.Change))
	}
	return b.String()
}
