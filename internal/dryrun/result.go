package dryrun

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/redact"
	"syncd/internal/render"
)

// A Result is the report of one job's dry run. Its APICalls are those that the dry run made.
type Result struct {
	DryRun bool `json:"dry_run"`
	*job.Report
	// RealAPICalls estimates the API calls of the real run.
	RealAPICalls int64         `json:"real_api_calls"`
	Writes       []*StepWrites `json:"writes"`
	// WaitingWrites are what the real run would hold back. No other count includes them.
	WaitingWrites []*StepWrites `json:"waiting_writes,omitempty"`
	// Warnings give the reasons why the real run would stop earlier than the dry run.
	Warnings []string `json:"warnings,omitempty"`

	spec     *config.Job
	isPaused bool
	// waitingFor is set during the run that predicts WaitingWrites.
	waitingFor string
	// predictionCallCount counts the API calls that the real run would not make.
	predictionCallCount atomic.Int64
	// newFailureCount counts the failed records that are not retries of rejects.
	newFailureCount int
}

// addStep returns the StepWrites of a commit step, and adds it on the first call for name.
func (r *Result) addStep(name string, write *commit.Write) *StepWrites {
	steps := &r.Writes
	if r.waitingFor != "" {
		steps = &r.WaitingWrites
	}
	for _, writes := range *steps {
		if writes.Step == name {
			return writes
		}
	}
	writes := &StepWrites{
		Step: name, Object: redact.String(write.TargetWrite().Object.Name), WaitingFor: r.waitingFor,
		Samples: []Change{}, index: len(r.Writes) + len(r.WaitingWrites), write: write,
	}
	*steps = append(*steps, writes)
	return writes
}

// applyReport completes the Result, and replaces the batch counts in report with those of the real run.
func (r *Result) applyReport(report *job.Report) {
	r.Report, r.RealAPICalls = report, report.APICalls
	report.APICalls += r.predictionCallCount.Load()
	for _, writes := range r.Writes {
		batchCount, bulkRowCount := int(writes.batchCount.Load()), int(writes.bulkRowCount.Load())
		r.RealAPICalls += int64(writes.write.EstimateCalls(batchCount, bulkRowCount))
		index := slices.IndexFunc(report.Steps, func(step batch.StepReport) bool { return step.Name == writes.Step })
		if index >= 0 {
			report.Steps[index].Batches = batchCount + min(bulkRowCount, 1)
		}
	}
	if r.isPaused {
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("the job is paused, and does none of this before `syncd resume %s`", r.Job))
	}
	limit, limitText := r.spec.MaxFailedRecords, strconv.Itoa(r.spec.MaxFailedRecords)
	if limit == config.MaxFailedAuto {
		limit, limitText = max(batch.FailureWindowSize, r.Successful+r.Failed-r.Retried)/2, "auto"
	}
	if limit >= 0 && r.newFailureCount > limit {
		r.Warnings = append(r.Warnings, fmt.Sprintf("more records would fail than max_failed_records (%s) allows, "+
			"so the real run may stop early and leave the rest queued", limitText))
	}
}

// String returns the result as text for an operator.
func (r *Result) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: dry run: %d read, %d unchanged; would create %d, update %d, delete %d, filter %d, reject %d\n",
		r.Job, r.Read, r.Unchanged, r.Created, r.Updated, r.Deleted, r.Filtered, r.Failed)
	for _, writes := range slices.Concat(r.Writes, r.WaitingWrites) {
		b.WriteString(writes.formatText())
	}
	for _, cause := range r.Causes {
		fmt.Fprintf(&b, "  %d would fail in %s, such as key %s: %s\n",
			cause.Count, cause.Step, render.SanitizeLine(cause.Key), render.SanitizeLine(cause.Code+": "+cause.Message))
	}
	if r.Queued > 0 {
		fmt.Fprintf(&b, "  %s would stay queued\n", render.FormatCount(r.Queued, "record"))
	}
	if r.Status != job.Error && r.Message != "" {
		fmt.Fprintf(&b, "  %s\n", r.Message)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&b, "  %s\n", warning)
	}
	fmt.Fprintf(&b, "  the real run would take about %s; this one took %d and wrote nothing\n",
		render.FormatCount(int(r.RealAPICalls), "API call"), r.APICalls)
	return b.String()
}
