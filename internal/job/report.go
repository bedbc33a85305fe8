package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/redact"
	"syncd/internal/render"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// A Status is how a run ended.
type Status string

// The statuses.
const (
	OK            Status = "ok"
	FailedRecords Status = "failed_records"
	// Stopped means that work is left for the next run, for the reason in Report.Message.
	Stopped Status = "stopped"
	Error   Status = "error"
)

// A Report says what one run did.
type Report struct {
	Job     string    `json:"job"`
	Run     string    `json:"run"`
	Status  Status    `json:"status"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started"`
	// Undoes is the ID of the run that this one reverts, or "".
	Undoes string `json:"undoes,omitzero"`
	// IsRepair is true for the run of `syncd verify --repair`.
	IsRepair bool `json:"repair,omitzero"`

	Read      int `json:"read"`
	Unchanged int `json:"unchanged"`
	Loaded    int `json:"loaded"`
	// Missed is the number of loaded rows that a sweep found and no poll would have read.
	Missed int `json:"missed,omitzero"`
	// Refreshed, Excluded and Withheld count the stale records for which the source had a newer row,
	// had a row that the job excludes, and, if they were rejects, had no row.
	Refreshed int `json:"refreshed,omitzero"`
	Excluded  int `json:"excluded,omitzero"`
	Withheld  int `json:"withheld,omitzero"`
	batch.Report
	// Queued and Rejects are the job's totals after the run.
	Queued    int    `json:"queued"`
	Rejects   int    `json:"rejects"`
	APICalls  int64  `json:"api_calls"`
	ElapsedMS int64  `json:"elapsed_ms"`
	Watermark string `json:"watermark"`

	// PendingDeletes is the number of missing keys that wait for on_delete.delay or for approval.
	PendingDeletes int `json:"pending_deletes,omitzero"`
	// DeletesDueAt is when those keys are to be checked again, or the zero time.
	DeletesDueAt time.Time `json:"-"`
	// Restored is true if the run found that the state was restored from a backup.
	Restored bool `json:"restored,omitzero"`
	// Paused is true if the job did not run, or stopped, because an operator has paused it.
	Paused bool `json:"paused,omitzero"`
	// Err is what ended the run early, or nil.
	Err error `json:"-"`

	// heldReason is why the job holds work back, or "".
	heldReason string
}

// runIDTimeLayout is that of the start time, in UTC, with which a run's ID begins.
const runIDTimeLayout = "20060102T150405"

func newReport(jobName string, startedAt time.Time) *Report {
	id := startedAt.UTC().Format(runIDTimeLayout) + "-" + strings.ToLower(rand.Text()[:6])
	return &Report{Job: jobName, Run: id, Started: startedAt, Steps: []batch.StepReport{}}
}

// HasWritten reports whether the run changed a target.
func (r *Report) HasWritten() bool { return r.Created+r.Updated+r.Deleted > 0 }

// IsFinished reports whether the run reached the end of its queue, with or without rejects.
func (r *Report) IsFinished() bool { return r.Status == OK || r.Status == FailedRecords }

// UnblocksFollowers reports whether the jobs that come `after` may run: the run has
// finished, or has left only records that are delivered and will be sent once more.
func (r *Report) UnblocksFollowers() bool {
	return r.IsFinished() || r.Err == nil && r.ResendCount > 0 && r.BlockedCount == 0 && !r.LimitReached
}

// HasUnconfirmedWrites reports whether records stay queued until ResumeAt.
func (r *Report) HasUnconfirmedWrites() bool { return r.BlockedCount+r.ResendCount > 0 }

// IsIdle reports whether the run found nothing to do.
func (r *Report) IsIdle() bool { return r.Status == OK && r.hasNoWork() }

// hasNoWork reports whether the run finished without processing a record. Unlike IsIdle, it ignores an earlier hold.
func (r *Report) hasNoWork() bool {
	isUneventful := r.Status == OK || r.Status == FailedRecords && r.Message == r.heldReason && r.Failed+r.Held == 0
	return isUneventful && r.Loaded+r.Successful+r.Excluded+r.Withheld == 0 && !r.HasWritten()
}

// IsMisconfigured reports whether an error in the config or credentials stopped
// the run before it wrote anything.
func (r *Report) IsMisconfigured() bool {
	return (isConfigError(r.Err) || fault.Is(r.Err, fault.Config)) && !r.HasWritten()
}

func (r *Report) addLoadCounts(loader *state.Loader) {
	r.Unchanged += loader.UnchangedCount
	r.Loaded += loader.LoadedCount
	r.Missed += loader.MissedCount
	r.Read = r.Unchanged + r.Loaded
}

// setHeldWork sets the number of keys that wait for on_delete, and the reasons why any work is held.
func (r *Report) setHeldWork(ctx context.Context, st *state.Job) error {
	check, err := st.ReadDeleteCheck(ctx)
	if err != nil {
		return err
	}
	r.PendingDeletes = check.MissingCount
	if r.Queued == 0 {
		r.DeletesDueAt = check.DueAt
	}
	problems, err := st.ListProblems(ctx)
	var reasons []string
	for _, problem := range problems {
		if problem.IsHold() || problem.Code == codeRowsHidden {
			reasons = append(reasons, problem.Message)
		}
	}
	r.heldReason = strings.Join(reasons, "; also, ")
	return err
}

// setStatus sets Status, Message, Paused and Err from the result and the report's counts.
func (r *Report) setStatus(spec *config.Job, res result) {
	r.Err, r.Paused = res.err, res.outcome == outcomePaused
	switch {
	case r.Paused:
		r.Status, r.Message = Stopped, fmt.Sprintf("paused; `syncd resume %s` lets it run", spec.Name)
	case res.outcome == outcomeSkipped:
		r.Status, r.Message = Stopped, res.err.Error()
	case res.err != nil:
		r.Status, r.Message = r.classifyError(res.err), redact.String(res.err.Error())
	default:
		r.Status, r.Message = r.classifyCounts(spec)
	}
}

// classifyError returns the status of a run that ended with err.
func (r *Report) classifyError(err error) Status {
	switch {
	case errors.Is(err, shutdown.ErrDrained), fault.Is(err, fault.Quota):
		return Stopped
	case fault.Is(err, fault.Reject) && r.Queued == 0:
		return FailedRecords // The source rejected a malformed file, and read the others.
	}
	return Error
}

// classifyCounts returns the status and message of a run that ended without an error.
func (r *Report) classifyCounts(spec *config.Job) (Status, string) {
	switch {
	case r.LimitReached && r.Queued > 0:
		return Stopped, describeFailureLimit(spec)
	case r.BlockedCount > 0:
		return Stopped, fmt.Sprintf("a write for %s got no response and is unconfirmed, or is in another job's "+
			"pending bulk load; the first run after %s resends what was not applied",
			render.FormatCount(r.BlockedCount, "record"), r.ResumeAt.Format(time.TimeOnly))
	case r.ResendCount > 0:
		return Stopped, fmt.Sprintf("an earlier write that got no response may still overwrite %s; "+
			"the first run after %s sends the newest values again",
			render.FormatCount(r.ResendCount, "record"), r.ResumeAt.Format(time.TimeOnly))
	case r.heldReason != "":
		return FailedRecords, r.heldReason
	case r.Failed > 0:
		return FailedRecords, ""
	}
	return OK, ""
}
