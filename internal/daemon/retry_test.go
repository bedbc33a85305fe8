package daemon

import (
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

func TestComputeRetryTime(t *testing.T) {
	now := time.Now()
	tests := map[string]struct {
		report   job.Report
		expected time.Time
	}{
		"finished":   {job.Report{Status: job.FailedRecords}, time.Time{}},
		"drained":    {job.Report{Status: job.Stopped, Err: shutdown.ErrDrained, Queued: 1}, now},
		"lease lost": {job.Report{Status: job.Error, Err: state.ErrLockLost}, now},
		"outdated":   {job.Report{Status: job.Error, Err: state.ErrOutdated}, now},
		"paused":     {job.Report{Status: job.Stopped, Paused: true}, time.Time{}},
		"paused, with work": {job.Report{Status: job.Stopped, Paused: true, Queued: 1},
			now.Add(pausedPollInterval)},
		"wrong password": {job.Report{Status: job.Error, Err: fault.New(fault.Config, "", "")},
			now.Add(time.Minute)},
		"quota without a delay": {job.Report{Status: job.Stopped, Err: fault.New(fault.Quota, "", "")},
			now.Add(time.Minute)},
		"scheduled resend": {
			job.Report{Status: job.Stopped, ResendCount: 1, ResumeAt: now.Add(time.Minute)},
			now.Add(61 * time.Second),
		},
		"unconfirmed write": {
			job.Report{Status: job.Stopped, BlockedCount: 1, ResumeAt: now.Add(time.Minute)},
			now.Add(61 * time.Second),
		},
	}
	for name, test := range tests {
		actual := new(retryPolicy).computeRetryTime(&config.Job{}, &test.report, now)
		if !actual.Equal(test.expected) {
			t.Errorf("%s: retry at %v, expected %v", name, actual, test.expected)
		}
	}
}
