package undo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"syncd/internal/audit"
	"syncd/internal/batch"
	"syncd/internal/job"
	"syncd/internal/render"
)

// The codes of findings. A write that the target refuses has the target's code.
const (
	CodeEdited      = "EDITED"
	CodeMissing     = "TARGET_DELETED"
	CodeDelete      = "DELETED_BY_RUN"
	CodeOldUnknown  = "OLD_VALUE_UNKNOWN"
	CodeAmbiguous   = "AMBIGUOUS"
	CodeNotWritable = "NOT_WRITABLE"
	CodeNotStored   = "NOT_STORED"
	CodeUnconfirmed = "UNCONFIRMED"
	CodeFile        = "FILE"
	CodeLogExpired  = "LOG_EXPIRED"
	CodeNotLogged   = "NOT_LOGGED"
)

// A Finding is a field, a record or a part of a run that cannot be restored. In a dry run, one
// without a Code is a write that an undo would make.
type Finding struct {
	Key    string `json:"key,omitzero"`
	Object string `json:"object,omitzero"`
	ID     string `json:"id,omitzero"`
	Field  string `json:"field,omitzero"`
	// Old is the value to restore, and Current the target's. They are nil for NULL, and without a Field.
	Old     *string `json:"old"`
	Current *string `json:"current"`
	Code    string  `json:"code,omitzero"`
	Message string  `json:"message"`
}

// String returns the line that `syncd undo` prints for f.
func (f *Finding) String() string {
	var parts []string
	if f.Object != "" {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("key %s, %s %s", f.Key, f.Object, f.ID)))
	}
	if f.Field != "" {
		current, old := audit.FormatValue(f.Current), audit.FormatValue(f.Old)
		parts = append(parts, fmt.Sprintf("%s is %s, was %s", f.Field, current, old))
	}
	if f.Code != "" {
		parts = append(parts, f.Code)
	}
	return render.SanitizeLine(strings.Join(append(parts, f.Message), ": ")) + "\n"
}

// A Report is the result of an undo. Its counts are of target records. One that is restored in part
// counts both as Updated and as Failed.
type Report struct {
	*job.Report
	IsDryRun bool `json:"dry_run,omitzero"`
	// KeptCount is the number of created records that were left, for lack of Options.DeleteCreated.
	KeptCount int `json:"kept"`
}

// countFindings adds the findings of one record to Failed and Causes.
func (r *Report) countFindings(findings []*Finding) {
	var codes []string
	for _, f := range findings {
		if f.Code == "" || slices.Contains(codes, f.Code) {
			continue
		}
		codes = append(codes, f.Code)
		index := slices.IndexFunc(r.Causes, func(cause batch.Cause) bool { return cause.Code == f.Code })
		if index < 0 {
			index = len(r.Causes)
			r.Causes = append(r.Causes, batch.Cause{Step: "undo", Code: f.Code, Message: f.Message, Key: f.Key})
		}
		r.Causes[index].Count++
	}
	if len(codes) > 0 {
		r.Failed++
	}
}

// String formats the report for a terminal: a summary line, then indented details.
func (r *Report) String() string {
	var b strings.Builder
	title := "undo"
	if r.IsDryRun {
		title = "dry run of undo"
	}
	elapsed := (time.Duration(r.ElapsedMS) * time.Millisecond).Round(10 * time.Millisecond)
	fmt.Fprintf(&b, "%s: %s of %s: %s: %d restored, %d deleted, %d unchanged, %d not restored in %s with %s\n",
		r.Job, title, r.Undoes, r.Status, r.Updated, r.Deleted, r.Unchanged, r.Failed,
		elapsed, render.FormatCount(int(r.APICalls), "API call"))
	for _, cause := range r.Causes {
		fmt.Fprintf(&b, "  %d %s\n", cause.Count, render.SanitizeLine(cause.Code))
	}
	if r.KeptCount > 0 {
		fmt.Fprintf(&b, "  kept %s that the run created; --delete-created deletes them\n",
			render.FormatCount(r.KeptCount, "record"))
	}
	if r.Queued > 0 {
		fmt.Fprintf(&b, "  %s queued; correct the job before its next run\n", render.FormatCount(r.Queued, "record"))
	}
	if !r.IsFinished() {
		fmt.Fprintf(&b, "  it did not finish; `syncd undo %s` resumes it\n", r.Undoes)
	}
	if r.HasWritten() && !r.IsDryRun {
		fmt.Fprintf(&b, "  this is run %s\n", r.Run)
	}
	return b.String()
}
