// Package job runs a job once: it loads the rows that have changed, processes
// the queue and stores a report. The daemon, --once and the HTTP API all use it.
//
// Run.Execute is the life cycle of a run, and execution.run lists the stages of its work.
package job

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// Connections opens the sources and targets of a config.
type Connections interface {
	// OpenSource opens a job's source for one run. store holds the inbox of a push job.
	OpenSource(ctx context.Context, spec *config.Job, store *state.Store) (poll.Source, error)
	// DescribeSource returns what is known of a job's source without opening it. The result may be zero.
	DescribeSource(ctx context.Context, spec *config.Job) poll.Metadata
	// OpenTarget returns the target of a connection, which all jobs share and none closes.
	OpenTarget(conn *config.Connection) (targets.Target, error)
}

// A Runner runs the jobs of one config. Only its hooks may be nil.
type Runner struct {
	Config      *config.Config
	Store       *state.Store
	Connections Connections
	Log         *slog.Logger

	// OnComplete is called with each report once it is in the history, before
	// the job's next run can begin.
	OnComplete func(context.Context, *config.Job, *Report)
	// OnHeartbeat is called every HeartbeatInterval during a run, and by a daemon between runs too.
	OnHeartbeat func(context.Context, *config.Job)
	// OnRecordComplete is called with each record that is about to leave the
	// queue. It must not change the record.
	OnRecordComplete func(*config.Job, *ledger.Record)
	// ReplaceWrite returns what a run calls in place of the write of a commit step.
	ReplaceWrite func(spec *config.Job, stepName string, write *commit.Write) batch.Write

	// outageMemories has an *outageMemory for each job name.
	outageMemories sync.Map
}

// Options apply to one run.
type Options struct {
	// Sweep reads every row, whether or not a sweep is due.
	Sweep bool
	// AllowDeletes implies Sweep, and ignores on_delete.max and on_delete.delay.
	AllowDeletes bool
	// Drain, once closed, lets the started records finish and starts no more.
	Drain <-chan struct{}
	// Due, if set, is a buffered channel with a value whenever the job has become due again. The run
	// then polls while it has work pending, and drains if the job is paused.
	Due <-chan struct{}
	// Progress, if set, is updated during the run.
	Progress *Progress
	// Limit, if positive, is the maximum number of records to process. The rest stay queued.
	Limit int
}

// Run runs a job, after waiting for any other run of it to end.
func (r *Runner) Run(ctx context.Context, spec *config.Job, options Options) *Report {
	policy := outagePolicy{isMonitored: true}
	if options.Due != nil {
		policy.preflights = &r.getOutageMemory(spec.Name).preflights
	}
	return r.prepareRun(ctx, spec, policy).Execute(ctx, options)
}

// OpenState returns a job's part of the store, and creates it if the job is new.
func (r *Runner) OpenState(ctx context.Context, spec *config.Job) (*state.Job, error) {
	return r.Store.OpenJob(ctx, spec.Name, spec.FormerName)
}

// OpenPlan opens a job's source and targets, and compiles the job with the IDs of st,
// whose summary is given. It sends no request to a target. The caller closes the source.
func (r *Runner) OpenPlan(
	ctx context.Context, spec *config.Job, st *state.Job, summary state.Summary,
) (*plan.Plan, poll.Source, error) {
	source, err := r.Connections.OpenSource(ctx, spec, r.Store)
	if err != nil {
		return nil, nil, err
	}
	p, err := plan.CompileWithState(ctx, spec, source.Metadata(), r.Log, st, summary)
	if err == nil {
		err = p.OpenTargets(r.Connections.OpenTarget)
	}
	if err != nil {
		return nil, nil, errors.Join(err, source.Close())
	}
	return p, source, nil
}
