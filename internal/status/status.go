// Package status reports the status of a job. It reads only the state, so it needs
// no secrets and works beside a running daemon.
package status

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/state"
)

// A Job is the status of one job. A pointer is nil if its event has not happened or is not scheduled.
type Job struct {
	Name      string `json:"name"`
	Paused    bool   `json:"paused"`
	Watermark string `json:"watermark"`
	// LagSeconds is the time since LastSuccess, plus the replication delay: no change that
	// a poll can detect has waited longer. It is 0 for a push job with nothing queued.
	LagSeconds *float64    `json:"lag_seconds"`
	Queued     int         `json:"queued"`
	Rejects    int         `json:"rejects"`
	LastRun    *job.Report `json:"last_run"`
	// LastSuccess is the start of the last run that finished with nothing left queued.
	LastSuccess *time.Time `json:"last_success"`
	// Pushes is the number of pushes that no run has finished.
	Pushes int `json:"open_pushes,omitzero"`
	// Daemon is true if a daemon is running, and NextRun is the next tick of the job's schedule.
	Daemon  bool       `json:"daemon"`
	NextRun *time.Time `json:"next_run"`
	// OldestQueuedSeconds is the age of the oldest queued change. Retries of rejects do not count.
	OldestQueuedSeconds     float64 `json:"oldest_queued_seconds"`
	ReplicationDelaySeconds float64 `json:"replication_delay_seconds"`
	health.Result

	// Snapshot is the state from which the other fields were computed.
	Snapshot state.Snapshot `json:"-"`
	spec     *config.Job
}

// A Reader reads the status of each job at most once, because that of a job depends on those in its `after`.
type Reader struct {
	runner          *job.Runner
	isDaemonRunning bool
	jobs            map[string]Job
}

// NewReader returns a Reader for one listing of the jobs of runner.
func NewReader(runner *job.Runner, isDaemonRunning bool) *Reader {
	return &Reader{runner: runner, isDaemonRunning: isDaemonRunning, jobs: map[string]Job{}}
}

// ReadJob returns the status of a job.
func (r *Reader) ReadJob(ctx context.Context, spec *config.Job) (Job, error) {
	if j, ok := r.jobs[spec.Name]; ok {
		return j, nil
	}
	input, err := r.readInput(ctx, spec)
	if err != nil {
		return Job{}, err
	}
	r.jobs[spec.Name] = newJob(input)
	return r.jobs[spec.Name], nil
}

func (r *Reader) readInput(ctx context.Context, spec *config.Job) (health.Input, error) {
	in := health.Input{Spec: spec, IsDaemonRunning: r.isDaemonRunning, Parents: map[string]health.Result{}}
	for _, candidate := range r.runner.Config.Jobs {
		if !slices.Contains(spec.After, candidate.Name) {
			continue
		}
		parent, err := r.ReadJob(ctx, candidate)
		if err != nil {
			return in, err
		}
		in.Parents[parent.Name] = parent.Result
	}
	jobState, err := r.runner.OpenState(ctx, spec)
	if err != nil {
		return in, err
	}
	in.Snapshot, err = jobState.ReadSnapshot(ctx)
	in.Now, in.ReplicationDelay = time.Now(), poll.ReadReplicationDelay(in.Cursor)
	if err != nil || in.LastReport == nil {
		return in, err
	}
	if err := json.Unmarshal(in.LastReport, &in.LastRun); err != nil {
		return in, fmt.Errorf("read the report of the last run of %s: %w", spec.Name, err)
	}
	return in, nil
}

func newJob(in health.Input) Job {
	j := Job{
		Name: in.Spec.Name, Paused: in.Paused, Queued: in.QueuedCount, Rejects: in.RejectCount, LastRun: in.LastRun,
		Pushes: in.OpenPushCount, Daemon: in.IsDaemonRunning, ReplicationDelaySeconds: toSeconds(in.ReplicationDelay),
		Result: health.Evaluate(in), Snapshot: in.Snapshot, spec: in.Spec,
	}
	if in.Spec.Poll != nil {
		j.Watermark = poll.DescribeCursor(in.Cursor)
	}
	if !in.LastSuccessAt.IsZero() {
		j.LastSuccess = &in.LastSuccessAt
		j.LagSeconds = new(toSeconds(in.Now.Sub(in.LastSuccessAt) + in.ReplicationDelay))
	}
	if in.Spec.Push != nil && j.Queued+j.Pushes == 0 {
		j.LagSeconds = new(0.0)
	}
	if !in.OldestQueuedAt.IsZero() {
		j.OldestQueuedSeconds = toSeconds(in.Now.Sub(in.OldestQueuedAt))
	}
	j.NextRun = j.computeNextRun(in.Now)
	return j
}

// toSeconds rounds d to milliseconds. A negative d, from another host's clock, is 0.
func toSeconds(d time.Duration) float64 { return max(0, d).Round(time.Millisecond).Seconds() }

func (j Job) computeNextRun(now time.Time) *time.Time {
	schedule := j.spec.Schedule
	if schedule == nil || j.Paused || !j.Daemon {
		return nil
	}
	// An @every schedule counts from its last tick, not from now.
	if j.LastRun != nil {
		next := schedule.Next(j.LastRun.Started.In(now.Location()))
		if next.After(now) {
			return &next
		}
	}
	return new(schedule.Next(now))
}

// Lag returns LagSeconds as a duration. It returns false if the lag is unknown, because no run has succeeded.
func (j Job) Lag() (time.Duration, bool) {
	if j.LagSeconds == nil {
		return 0, false
	}
	return time.Duration(*j.LagSeconds * float64(time.Second)), true
}

// IsLagAbove reports whether the lag exceeds limit or is unknown.
func (j Job) IsLagAbove(limit time.Duration) bool {
	lag, known := j.Lag()
	return !known || lag > limit
}
