package salesforce

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"syncd/internal/fault"
	"syncd/internal/shutdown"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

const (
	// Each poll is an API call, so the first is delayed by minPollDelay plus
	// pollDelayPerRow for each row, and each later one by the time elapsed so far.
	minPollDelay    = 200 * time.Millisecond
	pollDelayPerRow = 3 * time.Microsecond
	maxPollDelay    = 30 * time.Second

	// maxResultFileBytes allows for the quotes, IDs and errors added to an upload of maxJobBytes.
	maxResultFileBytes = 1 << 30
)

// A jobState is the state of a Bulk API 2.0 job.
type jobState string

const (
	jobOpen           jobState = "Open"
	jobUploadComplete jobState = "UploadComplete"
	jobComplete       jobState = "JobComplete"
	jobFailed         jobState = "Failed"
	jobAborted        jobState = "Aborted"
)

// A jobStatus is the org's description of a Bulk API 2.0 job.
type jobStatus struct {
	ID     string   `json:"id"`
	Object string   `json:"object"`
	State  jobState `json:"state"`
	// ProcessedCount includes FailedCount.
	ProcessedCount int    `json:"numberRecordsProcessed"`
	FailedCount    int    `json:"numberRecordsFailed"`
	ErrorMessage   string `json:"errorMessage"`
}

// CommitBulk starts the commit token's Bulk job unless it has started, and waits for its
// results. After an error the job may be running: call it again with the same token.
func (o *Org) CommitBulk(ctx context.Context, encodedToken targets.CommitToken) (iter.Seq[targets.Result], error) {
	token, err := decodeCommitToken(encodedToken)
	if err != nil {
		return nil, err
	}
	results := newBulkResults(token)
	if token.JobID == "" {
		return results.iterate(nil), nil
	}
	status, err := o.runJob(ctx, token)
	if err == nil {
		err = o.downloadResults(ctx, status, results)
	}
	if isJobNotFound(err) {
		notFound := fault.New(fault.Transient, "JOB_NOT_FOUND", "the org no longer has Bulk job %s", token.JobID)
		return results.iterate(notFound), nil
	}
	if err != nil {
		return nil, escalateRecordFault(err)
	}
	if err := o.resolveBulkErrors(ctx, status.Object, results); err != nil {
		return nil, err
	}
	unprocessed := status.classifyUnprocessedRows()
	o.describes.InvalidateOnConfigError(unprocessed)
	for _, f := range results.faults {
		o.describes.InvalidateOnConfigError(f)
	}
	return results.iterate(unprocessed), nil
}

var _ targets.BulkAborter = (*Org)(nil)

// AbortBulk aborts the commit token's Bulk job if it is still open.
func (o *Org) AbortBulk(ctx context.Context, encodedToken targets.CommitToken) error {
	token, err := decodeCommitToken(encodedToken)
	if err != nil || token.JobID == "" {
		return err
	}
	status, err := o.fetchJobStatus(ctx, token.JobID)
	if err == nil && status.State == jobOpen {
		err = o.setJobState(ctx, token.JobID, jobAborted)
	}
	// CommitBulk handles a job that is gone, or that has ended since it was fetched.
	if isJobNotFound(err) || fault.Is(err, fault.Reject) {
		return nil
	}
	return err
}

// isJobNotFound accepts only the org's own error codes: after a proxy's 404 the job may be running.
func isJobNotFound(err error) bool { return hasCode(err, "NOT_FOUND", "INVALIDJOB") }

// runJob closes the token's job, which starts it, and polls until it is in a final state.
func (o *Org) runJob(ctx context.Context, token *commitToken) (*jobStatus, error) {
	// Closing fails if the job is already closed, and its response may not arrive. The
	// first poll resolves both cases; polling before closing would cost every job a call.
	closeErr := o.setJobState(ctx, token.JobID, jobUploadComplete)
	var delay time.Duration
	if closeErr == nil {
		delay = minPollDelay + time.Duration(len(token.keyHashes))*pollDelayPerRow
	}
	start := time.Now()
	for {
		if err := shutdown.Sleep(ctx, delay); err != nil {
			return nil, err
		}
		status, err := o.fetchJobStatus(ctx, token.JobID)
		if err != nil {
			return nil, err
		}
		if status.isFinal() {
			return status, nil
		}
		if status.State == jobOpen && closeErr != nil {
			if !fault.Is(closeErr, fault.Reject) {
				return nil, closeErr
			}
			// A job that the org refuses to close is aborted, or it would block every run.
			if err := o.setJobState(ctx, token.JobID, jobAborted); err != nil {
				return nil, closeErr
			}
			closeErr = nil
		}
		delay = min(max(time.Since(start), minPollDelay), maxPollDelay)
	}
}

func (o *Org) formatJobPath(jobID string) string {
	return o.basePath + "/jobs/ingest/" + url.PathEscape(jobID)
}

func (o *Org) setJobState(ctx context.Context, jobID string, state jobState) error {
	return o.client.Do(ctx, httpapi.Request{
		Method:          http.MethodPatch,
		Path:            o.formatJobPath(jobID),
		Body:            []byte(`{"state":"` + state + `"}`),
		UsesReservation: true,
	}, nil)
}

func (o *Org) fetchJobStatus(ctx context.Context, jobID string) (*jobStatus, error) {
	request := httpapi.Request{
		Effect: httpapi.RetriedRead, Method: http.MethodGet, Path: o.formatJobPath(jobID), UsesReservation: true,
	}
	status := new(jobStatus)
	return status, o.client.Do(ctx, request, httpapi.DecodeInto(status))
}

// downloadResults reads into results each result file that status reports to have rows.
func (o *Org) downloadResults(ctx context.Context, status *jobStatus, results *bulkResults) error {
	download := func(fileName string, read func(io.Reader) error) error {
		return o.client.Do(ctx, httpapi.Request{
			Effect:           httpapi.RetriedRead,
			Method:           http.MethodGet,
			Path:             o.formatJobPath(results.token.JobID) + "/" + fileName + "/",
			Header:           http.Header{"Accept": {"text/csv"}},
			MaxResponseBytes: maxResultFileBytes,
			UsesReservation:  true,
		}, func(response *httpapi.Response) error { return read(response) })
	}
	if status.ProcessedCount > status.FailedCount {
		if err := download("successfulResults", results.readSuccesses); err != nil {
			return err
		}
	}
	if status.FailedCount > 0 {
		return download("failedResults", results.readFailures)
	}
	return nil
}

func (s *jobStatus) isFinal() bool {
	return s.State == jobComplete || s.State == jobFailed || s.State == jobAborted
}

// classifyUnprocessedRows returns the fault of the rows that are in neither result file of a finished job.
func (s *jobStatus) classifyUnprocessedRows() *fault.Fault {
	if s.State != jobFailed {
		return fault.New(fault.Transient, "UNPROCESSED",
			"Bulk job %s ended as %s without processing the row", s.ID, s.State)
	}
	f := fault.New(fault.Transient, "JOB_FAILED",
		"Bulk job %s failed: %s", s.ID, httpapi.TruncateMessage(s.ErrorMessage))
	message := strings.ToLower(s.ErrorMessage)
	containsAny := func(terms ...string) bool {
		return slices.ContainsFunc(terms, func(term string) bool { return strings.Contains(message, term) })
	}
	switch {
	case s.ProcessedCount == 0 && containsAny("field", "relationship", "column"):
		f.Class = fault.Config
		f.Message += "; give the user edit access to the field, or remove it from the job"
	case containsAny("storage"):
		f.Class = fault.Fatal
	case containsAny("24 hour", "apibatchitems"):
		f.Class = fault.Quota
	}
	return f
}
