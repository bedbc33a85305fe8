package verify

import (
	"fmt"
	"slices"
	"strings"

	"syncd/internal/render"
)

// A Report counts the source's rows by outcome. Each row is in RowCount and in
// one other count, except that RepairedCount is a part of DifferCount.
type Report struct {
	Job           string `json:"job"`
	RowCount      int    `json:"rows"`
	AgreeCount    int    `json:"agree"`
	DifferCount   int    `json:"differ"`
	RepairedCount int    `json:"mended"`
	// WouldRepairCount is the RepairedCount that a dry run predicts.
	WouldRepairCount int `json:"would_mend,omitzero"`
	// EditedCount counts the rows that have no difference, and a finding that IsTargetEdit.
	EditedCount int `json:"edited"`
	// ExistCount counts the rows whose record exists, but whose fields were not compared.
	ExistCount     int `json:"exist"`
	UncheckedCount int `json:"unchecked"`
	FilteredCount  int `json:"filtered"`
	QueuedCount    int `json:"queued"`
	// RejectedCount includes dropped rejects.
	RejectedCount int `json:"rejected"`
	// WouldFailCount counts the new or changed rows that a step would reject.
	WouldFailCount   int `json:"would_fail"`
	NullKeyCount     int `json:"no_key"`
	BeforeStartCount int `json:"before_start"`
	// OrphanCount counts records, not rows: those whose rows are gone.
	OrphanCount int `json:"orphaned"`
	// UnreadableSteps names the commits whose records cannot be read back.
	UnreadableSteps []string `json:"unreadable_steps,omitempty"`
	APICallCount    int64    `json:"api_calls"`
	// Run is the ID of the repair in the job's history, or "" if it sent nothing.
	Run string `json:"run,omitempty"`

	isRepair, isDryRun, isStrict bool
	// repairableCount counts the rows with a finding that IsRepairable.
	repairableCount int
}

// IsClean reports whether no difference remains.
func (r *Report) IsClean() bool {
	return r.DifferCount == r.RepairedCount+r.WouldRepairCount && r.OrphanCount == 0
}

// countRow counts an inspected row by its most severe finding.
func (r *Report) countRow(row *RowCheck) {
	hasState := func(state State) bool {
		return slices.ContainsFunc(row.Findings, func(f *Finding) bool { return f.State == state })
	}
	switch {
	case slices.ContainsFunc(row.Findings, (*Finding).IsDifference):
		r.DifferCount++
		if slices.ContainsFunc(row.Findings, (*Finding).IsRepairable) {
			r.repairableCount++
		}
		if !slices.ContainsFunc(row.Findings, func(f *Finding) bool { return f.IsDifference() && !f.Repaired }) {
			r.RepairedCount++
		}
		if !slices.ContainsFunc(row.Findings, func(f *Finding) bool { return f.IsDifference() && !f.WouldRepair }) {
			r.WouldRepairCount++
		}
	case row.Failure != nil:
		r.WouldFailCount++
	case slices.ContainsFunc(row.Findings, (*Finding).IsTargetEdit):
		r.EditedCount++
	case hasState(Unchecked):
		r.UncheckedCount++
	case hasState(Exists):
		r.ExistCount++
	case len(row.Findings) > 0:
		r.AgreeCount++
	case slices.ContainsFunc(row.StepResults, func(result StepResult) bool { return result.Writes }):
		r.UncheckedCount++
	default:
		r.FilteredCount++
	}
}

// String returns the summary that `syncd verify` prints.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s: %d agree, %d differ",
		r.Job, render.FormatCount(r.RowCount, "row"), r.AgreeCount, r.DifferCount)
	if r.isDryRun {
		fmt.Fprintf(&b, ", %d would be repaired", r.WouldRepairCount)
	} else if r.isRepair {
		fmt.Fprintf(&b, ", %d repaired", r.RepairedCount)
	}
	fmt.Fprintf(&b, ", with %s\n", render.FormatCount(int(r.APICallCount), "API call"))
	for _, line := range []struct {
		count int
		label string
	}{
		{r.EditedCount, "edited or deleted in the target; --strict counts that as a difference"},
		{r.FilteredCount, "filtered by the job"},
		{r.BeforeStartCount, "from before the job's start"},
		{r.QueuedCount, "queued for a run"},
		{r.RejectedCount, "rejected; see `syncd rejects list --job " + r.Job + "`"},
		{r.WouldFailCount, "new or changed, and would be rejected; `syncd --once --dry-run --sweep` shows why"},
		{r.NullKeyCount, "with a NULL key, which the job rejects"},
		{r.ExistCount, "in the target, but not compared field by field; `syncd trace` shows why"},
		{r.UncheckedCount, "not checked: a newer row shares the record, or it cannot be read back"},
		{r.OrphanCount, "in the target with no row; --repair deletes nothing: delete them there, or use on_delete"},
	} {
		if line.count > 0 {
			fmt.Fprintf(&b, "  %d %s\n", line.count, line.label)
		}
	}
	for _, step := range r.UnreadableSteps {
		fmt.Fprintf(&b, "  step %s is not checked: its records have no key or ID to look up\n", step)
	}
	if !r.isRepair && r.repairableCount > 0 {
		flags := "--repair"
		if r.isStrict {
			flags = "--strict --repair"
		}
		fmt.Fprintf(&b, "  `syncd verify %s %s` corrects the differences\n", r.Job, flags)
	}
	if r.Run != "" {
		fmt.Fprintf(&b, "  `syncd undo %s` reverts this repair\n", r.Run)
	}
	return b.String()
}
