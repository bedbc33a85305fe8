package daemon

import (
	"errors"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

const (
	minRetryDelay, maxRetryDelay = time.Minute, time.Hour
	// maxConfigRetryDelay lets a job recover soon after its source, target or secret has been repaired.
	maxConfigRetryDelay = 5 * time.Minute
	// pausedPollInterval is the delay between runs of a paused job that has work, which notice a `syncd resume`.
	pausedPollInterval = 10 * time.Second
)

// A retryPolicy schedules the runs that resume what an earlier run left, so that
// records do not wait for a daily schedule, or forever if the job has none.
type retryPolicy struct {
	// backoff is the last exponential delay, or 0 after a run that made progress.
	backoff time.Duration
}

// computeRetryTime returns when to run the job again regardless of its schedule, or the zero time.
func (p *retryPolicy) computeRetryTime(spec *config.Job, report *job.Report, now time.Time) time.Time {
	if report.IsFinished() || report.Successful > report.Failed {
		p.backoff = 0
	}
	isOverQuota := fault.Is(report.Err, fault.Quota)
	switch {
	case isHostError(report.Err):
		return now
	case report.Paused && (report.Queued > 0 || spec.Push != nil):
		return now.Add(pausedPollInterval)
	case isOverQuota && fault.Classify(report.Err).RetryAfter > 0:
		return now.Add(max(fault.Classify(report.Err).RetryAfter, time.Second))
	case report.IsMisconfigured():
		p.backoff = min(max(2*p.backoff, minRetryDelay), maxConfigRetryDelay)
		return now.Add(p.backoff)
	case report.Status == job.Error || isOverQuota || report.LimitReached && report.Queued > 0:
		p.backoff = min(max(2*p.backoff, minRetryDelay), maxRetryDelay)
		return now.Add(p.backoff)
	case report.HasUnconfirmedWrites():
		return now.Add(max(report.ResumeAt.Sub(now), 0) + time.Second)
	case report.IsFinished():
		return report.DeletesDueAt
	}
	return time.Time{}
}

// isHostError reports whether err concerns only this host, so that another can resume the run at once.
func isHostError(err error) bool {
	return errors.Is(err, state.ErrOutdated) || errors.Is(err, state.ErrLockLost) || errors.Is(err, shutdown.ErrDrained)
}
