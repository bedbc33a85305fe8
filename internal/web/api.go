package web

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/push"
	"syncd/internal/state"
	"syncd/internal/suggest"
	"syncd/internal/trace"
)

const (
	maxListedRuns      = 100
	healthCheckTimeout = 5 * time.Second
)

func (b backend) checkHealth(r *http.Request) response {
	ctx, cancel := context.WithTimeout(r.Context(), healthCheckTimeout)
	defer cancel()
	if err := b.runner.Store.Ping(ctx); err != nil {
		// err is omitted: it names the state's location, and this route requires no token.
		return newErrorResponse(http.StatusServiceUnavailable, "the state does not respond")
	}
	return newJSONResponse(http.StatusOK, map[string]string{"status": "ok"})
}

func (b backend) listJobs(r *http.Request) response {
	jobs, err := b.readJobStatuses(r.Context(), b.runner.Config.Jobs...)
	if err != nil {
		return newUnavailableResponse(err)
	}
	return newJSONResponse(http.StatusOK, struct {
		Jobs   []jobStatus   `json:"jobs"`
		Quotas []quotaStatus `json:"budgets"`
	}{jobs, b.listQuotas()})
}

// A jobResource is the job that a request's path names. Its methods handle the routes under /api/jobs/{job}.
type jobResource struct {
	backend backend
	spec    *config.Job
	state   *state.Job
}

// openJob returns the named job, or a requestError.
func (b backend) openJob(ctx context.Context, name string) (jobResource, error) {
	specs := b.runner.Config.Jobs
	jobNames := make([]string, len(specs))
	for i, spec := range specs {
		jobNames[i] = spec.Name
	}
	index := slices.Index(jobNames, name)
	if index < 0 {
		name = fmt.Sprintf("%.100s", name) // Bounds the message, and the cost of the hint.
		return jobResource{}, newRequestError(http.StatusNotFound,
			"there is no job %q%s", name, suggest.FormatHint(name, jobNames))
	}
	jobState, err := b.runner.OpenState(ctx, specs[index])
	return jobResource{b, specs[index], jobState}, err
}

// selectJobs returns the named job, or all if name is "".
func (b backend) selectJobs(ctx context.Context, name string) ([]*config.Job, error) {
	if name == "" {
		return b.runner.Config.Jobs, nil
	}
	resource, err := b.openJob(ctx, name)
	return []*config.Job{resource.spec}, err
}

// dispatchToJob calls handle with the job that the {job} wildcard of r names.
func (b backend) dispatchToJob(r *http.Request, handle func(jobResource, *http.Request) response) response {
	resource, err := b.openJob(r.Context(), r.PathValue("job"))
	if err != nil {
		return newErrorResponse(findErrorStatus(err), "%v", err)
	}
	return handle(resource, r)
}

func (j jobResource) getStatus(r *http.Request) response {
	return j.respondWithStatus(r, http.StatusOK)
}

func (j jobResource) listRuns(r *http.Request) response {
	runs, err := j.state.ListRuns(r.Context(), maxListedRuns)
	if err != nil {
		return newUnavailableResponse(err)
	}
	reports := make([]jsontext.Value, len(runs))
	for i, run := range runs {
		reports[i] = run.Report
	}
	return newJSONResponse(http.StatusOK, reports)
}

// getRun returns the report of a run or a push. The status is 202 while a push needs another run.
func (j jobResource) getRun(r *http.Request) response {
	id := r.PathValue("id")
	outcome, err := push.FindOutcome(r.Context(), j.state, id)
	switch {
	case err != nil:
		return newUnavailableResponse(err)
	case outcome == nil:
		return newErrorResponse(http.StatusNotFound, "the history of %s has no run or push with ID %.100q",
			j.spec.Name, id)
	case outcome.Report == nil:
		pending := map[string]string{"job": j.spec.Name, "run": id, "status": "pending"}
		return newJSONResponse(http.StatusAccepted, pending)
	case !outcome.Done:
		return newJSONResponse(http.StatusAccepted, outcome.Report)
	}
	return newJSONResponse(http.StatusOK, outcome.Report)
}

func (j jobResource) listRejects(r *http.Request) response {
	causes, err := readRejectCauses(r.Context(), j.state)
	if err != nil {
		return newUnavailableResponse(err)
	}
	return newJSONResponse(http.StatusOK, causes)
}

func (j jobResource) getTrace(r *http.Request) response {
	ctx, release := j.backend.limitWait(r.Context())
	defer release()
	t, err := j.traceKey(ctx, r.PathValue("key"))
	if err != nil {
		return newErrorResponse(findErrorStatus(err), "%v", err)
	}
	return newJSONResponse(http.StatusOK, t)
}

// traceKey is trace.Run, with a requestError if keyText does not fit the job's key.
func (j jobResource) traceKey(ctx context.Context, keyText string) (*trace.Trace, error) {
	t, err := trace.Run(ctx, j.backend.runner, j.spec, keyText)
	if fault.Is(err, fault.Config) {
		return nil, newRequestError(http.StatusBadRequest, "%v", err)
	}
	return t, err
}

func (j jobResource) triggerRun(r *http.Request) response {
	isTriggered, err := j.triggerUnlessPaused(r.Context())
	if err != nil {
		return newUnavailableResponse(err)
	}
	if !isTriggered {
		return newErrorResponse(http.StatusConflict, "%s is paused; resume it first", j.spec.Name)
	}
	return j.completeAction(r, http.StatusAccepted)
}

func (j jobResource) triggerUnlessPaused(ctx context.Context) (isTriggered bool, err error) {
	isPaused, err := j.state.IsPaused(ctx)
	if err != nil || isPaused {
		return false, err
	}
	j.backend.scheduler.Trigger(j.spec.Name)
	return true, nil
}

func (j jobResource) pauseJob(r *http.Request) response {
	if err := j.state.SetPaused(r.Context(), true); err != nil {
		return newUnavailableResponse(err)
	}
	return j.completeAction(r, http.StatusOK)
}

func (j jobResource) resumeJob(r *http.Request) response {
	if err := j.clearPause(r.Context()); err != nil {
		return newUnavailableResponse(err)
	}
	return j.completeAction(r, http.StatusOK)
}

func (j jobResource) clearPause(ctx context.Context) error {
	err := j.state.SetPaused(ctx, false)
	if err == nil && j.spec.Push != nil {
		j.backend.scheduler.Trigger(j.spec.Name) // Pushes may have been accepted during the pause.
	}
	return err
}

func (j jobResource) retryRejects(r *http.Request) response {
	dueCount, err := j.state.ScheduleRetryNow(r.Context())
	if err != nil {
		return newUnavailableResponse(err)
	}
	if dueCount == 0 {
		return newErrorResponse(http.StatusConflict, "%s has no reject to retry; for manual-retry rejects, run "+
			"`syncd rejects retry`, with --key or --in-doubt for inserts in doubt", j.spec.Name)
	}
	j.backend.scheduler.Trigger(j.spec.Name)
	return j.completeAction(r, http.StatusAccepted)
}

// acceptPush stores the records of body in the job's inbox, and triggers a run.
func (j jobResource) acceptPush(r *http.Request, body []byte) response {
	if j.spec.Push == nil {
		return newErrorResponse(http.StatusConflict,
			"%s polls for its records; only a job with push accepts them over HTTP", j.spec.Name)
	}
	acknowledgement, err := push.Accept(r.Context(), j.backend.runner, j.spec, r.Header.Get("Content-Type"), body)
	switch {
	case errors.Is(err, push.ErrMalformed):
		return newErrorResponse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, push.ErrTooLarge):
		return newErrorResponse(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.Is(err, push.ErrUnsupported):
		return newErrorResponse(http.StatusUnsupportedMediaType, "%v", err)
	case err != nil:
		return newUnavailableResponse(err)
	}
	j.backend.scheduler.Trigger(j.spec.Name)
	resp := newJSONResponse(http.StatusAccepted, acknowledgement)
	resp.location = "/api/jobs/" + j.spec.Name + "/runs/" + acknowledgement.Run
	return resp
}

// completeAction logs the action of r, and responds with the job's status.
func (j jobResource) completeAction(r *http.Request, httpStatus int) response {
	j.logAction(r)
	return j.respondWithStatus(r, httpStatus)
}

func (j jobResource) logAction(r *http.Request) {
	j.backend.runner.Log.Info("action requested over HTTP",
		"job", j.spec.Name, "action", path.Base(r.URL.Path), "from", r.RemoteAddr)
}

func (j jobResource) respondWithStatus(r *http.Request, httpStatus int) response {
	statuses, err := j.backend.readJobStatuses(r.Context(), j.spec)
	if err != nil {
		return newUnavailableResponse(err)
	}
	return newJSONResponse(httpStatus, statuses[0])
}
