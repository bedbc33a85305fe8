package web

import (
	"context"
	"maps"
	"slices"
	"time"

	"syncd/internal/config"
	"syncd/internal/status"
)

// A jobStatus is the output of `syncd status --json` for a job, plus the progress of its current run.
type jobStatus struct {
	status.Job
	// Running is nil between runs.
	Running *runProgress `json:"running"`
}

type runProgress struct {
	StartedAt time.Time `json:"started"`
	ReadCount int64     `json:"read"`
	// QueuedCount is zero until the load has ended. CompletedCount then rises to it.
	QueuedCount    int64 `json:"queued"`
	CompletedCount int64 `json:"settled"`
	// Phase is set while a bulk load keeps CompletedCount from advancing.
	Phase string `json:"phase,omitempty"`
	// RemoteHost is set if another host is running the job. The counts are then unknown, and zero.
	RemoteHost string `json:"elsewhere,omitempty"`
}

// readJobStatuses returns the status of each of specs.
func (b backend) readJobStatuses(ctx context.Context, specs ...*config.Job) ([]jobStatus, error) {
	// The activities are read before the state, so that a run that ends in between appears as
	// running. In the other order it would appear in neither.
	activities := make([]Activity, len(specs))
	for i, spec := range specs {
		activities[i] = b.scheduler.Activity(spec.Name)
	}
	reader, statuses := status.NewReader(b.runner, true), make([]jobStatus, len(specs))
	for i, spec := range specs {
		stored, err := reader.ReadJob(ctx, spec)
		if err != nil {
			return nil, err
		}
		statuses[i] = newJobStatus(stored, activities[i])
	}
	return statuses, nil
}

func newJobStatus(stored status.Job, activity Activity) jobStatus {
	current := jobStatus{Job: stored}
	switch {
	case activity.Progress != nil:
		current.Running = &runProgress{
			StartedAt:      activity.StartedAt,
			ReadCount:      activity.Progress.Read.Load(),
			QueuedCount:    activity.Progress.Queued.Load(),
			CompletedCount: activity.Progress.CompletedCount.Load(),
			Phase:          activity.Progress.Phase(),
		}
	case activity.RemoteHost != "":
		current.Running = &runProgress{StartedAt: activity.StartedAt, RemoteHost: activity.RemoteHost}
	case !activity.NextRun.IsZero() && !current.Paused:
		current.NextRun = &activity.NextRun
	}
	return current
}

// A quotaStatus is a connection's daily API quota, as of its last response.
type quotaStatus struct {
	Connection string `json:"connection"`
	Max        int    `json:"max"`
	Used       int    `json:"used"`
	Reserve    int    `json:"reserve"`
	// Remaining is the number of calls that syncd may still make.
	Remaining int `json:"left"`
}

// UsedPercent returns Used as a percentage of Max, at most 100.
func (q quotaStatus) UsedPercent() float64 { return min(100, 100*float64(q.Used)/float64(q.Max)) }

// ReserveStartPercent returns the percentage of Max at which Reserve starts, at least 0.
func (q quotaStatus) ReserveStartPercent() float64 {
	return max(0, 100-100*float64(q.Reserve)/float64(q.Max))
}

// listQuotas returns the known quotas, sorted by connection name. It makes no API call.
func (b backend) listQuotas() []quotaStatus {
	quotas := []quotaStatus{}
	connections := b.runner.Config.Connections
	for _, name := range slices.Sorted(maps.Keys(connections)) {
		target, err := b.runner.Connections.OpenTarget(connections[name])
		if err != nil {
			continue // The runs that use the connection report the error.
		}
		if quota, ok := target.Capabilities().KnownQuota(); ok {
			quotas = append(quotas, quotaStatus{
				Connection: name,
				Max:        quota.Max,
				Used:       quota.Used,
				Reserve:    quota.Reserve,
				Remaining:  max(0, quota.Remaining()),
			})
		}
	}
	return quotas
}
