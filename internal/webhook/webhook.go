// Package webhook posts the changes of a job's health, and the reports of its runs, to its on_complete.webhook.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/redact"
	"syncd/internal/state"
	"syncd/internal/status"
)

const (
	// postTimeout limits a post, including its retries.
	postTimeout = 10 * time.Second
	// claimDuration is how long a process has the sole right to post a change, and so the delay after a failure.
	claimDuration = 30 * time.Second
	// stateOutageDelay is how long the state must be unavailable before Check posts that.
	stateOutageDelay = 15 * time.Second
)

// A Notifier posts for the jobs of one runner. The state records what was posted,
// so that a change is posted once by all processes together.
type Notifier struct {
	runner    *job.Runner
	client    *retryablehttp.Client
	startedAt time.Time
	// jobs has an entry for each job with a webhook. It does not change.
	jobs map[string]*jobNotifier
}

// A jobNotifier is what a Notifier keeps in memory for one job.
type jobNotifier struct {
	mu sync.Mutex
	// unavailableSince is the start of the current outage of the state, or the zero time.
	unavailableSince time.Time
	// unsaved stands in for the stored notification during an outage of the state.
	unsaved notification
}

// New returns a Notifier for the jobs of runner.
func New(runner *job.Runner) *Notifier {
	client := retryablehttp.NewClient()
	client.RetryMax, client.RetryWaitMin = 2, 250*time.Millisecond
	// The default logger and error handler include the URL, which is a secret.
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	// A redirect would disclose the URL to another host, in the Referer header.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	n := &Notifier{runner: runner, client: client, startedAt: time.Now(), jobs: map[string]*jobNotifier{}}
	for _, spec := range runner.Config.Jobs {
		if spec.OnComplete != nil {
			n.jobs[spec.Name] = &jobNotifier{}
		}
	}
	return n
}

// Check is Notify between or during runs.
func (n *Notifier) Check(ctx context.Context, spec *config.Job) { n.Notify(ctx, spec, nil) }

// Notify posts a change of the job's health, new rejects and, with `when: always`, report,
// which may be nil. A failure is only logged, and a later call posts the change again.
func (n *Notifier) Notify(ctx context.Context, spec *config.Job, report *job.Report) {
	j, ok := n.jobs[spec.Name]
	if !ok {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// A post that was cancelled could have been delivered, and would be repeated.
	ctx = context.WithoutCancel(ctx)
	if err := n.notifyFromState(ctx, spec, j, report); err != nil {
		n.notifyStateOutage(ctx, spec, j, report, err)
	}
}

// notifyFromState returns only the errors of the state.
func (n *Notifier) notifyFromState(ctx context.Context, spec *config.Job, j *jobNotifier, report *job.Report) error {
	jobState, current, err := n.readJob(ctx, spec)
	if err != nil {
		return err
	}
	if report != nil && isErrorUnstored(report, current) {
		return errors.New(report.Message)
	}
	stored, now := current.Snapshot.Notification, time.Now()
	previous := decodeNotification(stored, summarize(current.Result), n.startedAt)
	if j.unsaved.Health == health.Failing {
		previous.summary = j.unsaved.summary
	}
	e, next := previous.findEvent(summarize(current.Result), current.Snapshot.NewestRejectAt, now)
	if current.Snapshot.QueuedCount > 0 && next.isRecoveryFromRejects(previous.summary) {
		e = "" // A rejected row that has changed is no reject while it is queued, but may fail again.
	}
	if report != nil && isDrained(report) {
		e = "" // The job's health is only that of a daemon that is stopping.
	}
	if e != "" {
		previous.ClaimedUntil = now.Add(claimDuration)
	}
	claim := previous.encode()
	// After an outage the write is made in any case, to prove that the state is writable.
	if claim != stored || !j.unavailableSince.IsZero() {
		isClaimed, err := jobState.SwapNotification(ctx, stored, claim)
		if err != nil {
			return err
		}
		if !isClaimed {
			e = ""
		}
	}
	j.unavailableSince, j.unsaved = time.Time{}, notification{}
	if !n.postEvent(ctx, spec, e, current, report) {
		return nil
	}
	if _, err := jobState.SwapNotification(ctx, claim, next.encode()); err != nil {
		n.runner.Log.Warn("cannot store a webhook's post, which will be repeated", "job", spec.Name, "error", err)
	}
	return nil
}

// isErrorUnstored reports whether a run has failed and could not store that, as on a full disk.
func isErrorUnstored(report *job.Report, current status.Job) bool {
	isInHistory := current.LastRun != nil && !current.LastRun.Started.Before(report.Started)
	return report.Run != "" && report.Status == job.Error && !isInHistory && !current.HasProblem(job.CodeRunFailed)
}

func (n *Notifier) readJob(ctx context.Context, spec *config.Job) (*state.Job, status.Job, error) {
	isDaemonRunning, err := n.runner.Store.IsDaemonRunning(ctx)
	if err != nil {
		return nil, status.Job{}, err
	}
	jobState, err := n.runner.OpenState(ctx, spec)
	if err != nil {
		return nil, status.Job{}, err
	}
	current, err := status.NewReader(n.runner, isDaemonRunning).ReadJob(ctx, spec)
	return jobState, current, err
}

// notifyStateOutage posts that the job is failing, once for each outage. Every host does, as they cannot agree.
func (n *Notifier) notifyStateOutage(
	ctx context.Context, spec *config.Job, j *jobNotifier, report *job.Report, cause error,
) {
	now := time.Now()
	if j.unavailableSince.IsZero() {
		j.unavailableSince = now
	}
	current := status.Job{Name: spec.Name, Health: health.Failing, Problems: []state.Problem{
		{Code: health.CodeStateUnavailable, Message: redact.String(cause.Error()), Since: j.unavailableSince},
	}}
	e, next := j.unsaved.findEvent(summarize(current.Result), time.Time{}, now)
	if report == nil && now.Sub(j.unavailableSince) < stateOutageDelay {
		e = ""
	}
	if e != "" {
		j.unsaved.ClaimedUntil = now.Add(claimDuration)
	}
	if n.postEvent(ctx, spec, e, current, report) {
		j.unsaved = next
	}
}

// postEvent posts e, and reports whether it was delivered. If e is "", it returns
// false, and posts only a report that `when: always` requires.
func (n *Notifier) postEvent(
	ctx context.Context, spec *config.Job, e event, current status.Job, report *job.Report,
) bool {
	if e == "" {
		if report == nil || !spec.OnComplete.Always {
			return false
		}
		e = eventRun
	}
	body, err := encodePayload(e, current, report)
	if err == nil {
		err = n.postJSON(ctx, spec.OnComplete.Webhook, body)
	}
	if err != nil {
		n.runner.Log.Warn("webhook failed", "job", spec.Name, "event", e, "error", err)
	}
	return err == nil && e != eventRun
}

// postJSON posts body to the URL in webhook. Its errors contain no part of the URL, or of the
// response body, which may quote the URL.
func (n *Notifier) postJSON(ctx context.Context, webhook config.Secret, body []byte) error {
	address, err := webhook.Reveal()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil || request.URL.Hostname() == "" {
		return errors.New("on_complete.webhook is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "syncd")
	response, err := n.client.Do(request)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return errors.New(strings.ReplaceAll(err.Error(), request.URL.Hostname(), "***"))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the server returned HTTP %d %s; check on_complete.webhook",
			response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
