// Package dryrun predicts what jobs would do. The real job runs on a temporary
// copy of its state. Its reads and lookups are real, and its writes go to an
// overlay of the targets, where later lookups and jobs see them.
package dryrun

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/state"
)

// Options are the input of Open.
type Options struct {
	Config *config.Config
	// Jobs are the jobs of Config to run.
	Jobs []*config.Job
	// Store is the real state, which is only read. It is nil if there is none yet.
	Store *state.Store
	// Connections are the real connections. They keep using the real state for
	// secrets, so that a refresh token that is rotated in a dry run is not lost.
	Connections job.Connections
	Log         *slog.Logger
	// CSV, if set, receives a line for every processed record.
	CSV io.Writer
	// IsLimited is true if the jobs run with a job.Options.Limit.
	IsLimited bool
}

// A Session runs jobs, one at a time, without changing a source, a target or the state.
type Session struct {
	// Runner runs Jobs, which replace Options.Jobs.
	Runner *job.Runner
	Jobs   []*config.Job

	directory    string
	isLimited    bool
	connections  readOnlyConnections
	csv          *csvReport
	resultsByJob map[string]*Result
}

// Open copies the state of options.Jobs to a temporary directory, and returns their Session.
func Open(ctx context.Context, options Options) (*Session, error) {
	directory, err := os.MkdirTemp("", "syncd-dry-run-")
	if err != nil {
		return nil, err
	}
	s := &Session{directory: directory, isLimited: options.IsLimited, resultsByJob: map[string]*Result{}}
	if err := s.initialize(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Session) initialize(ctx context.Context, options Options) error {
	overlay, err := openOverlay(ctx, s.directory, options.Jobs)
	if err != nil {
		return err
	}
	s.connections = readOnlyConnections{live: options.Connections, overlay: overlay}
	s.csv, err = newCSVReport(ctx, options.CSV, overlay.db)
	if err != nil {
		return err
	}
	store, err := state.Open(ctx, s.directory)
	if err != nil {
		return err
	}
	s.Runner = &job.Runner{
		Config: options.Config, Store: store, Connections: s.connections, Log: options.Log,
		ReplaceWrite: s.replaceWrite, OnRecordComplete: s.observeRecord,
	}

	if options.Store != nil {
		var jobNames []string
		for _, spec := range options.Jobs {
			jobNames = append(jobNames, spec.Name, spec.FormerName)
			jobNames = append(jobNames, spec.After...)
		}
		if err := state.Copy(ctx, options.Store, store, jobNames...); err != nil {
			return err
		}
	}
	for _, spec := range options.Jobs {
		if err := s.addJob(ctx, spec); err != nil {
			return err
		}
	}
	return nil
}

// addJob adds a copy of spec that is not paused, has no failure limit and calls no webhook.
func (s *Session) addJob(ctx context.Context, spec *config.Job) error {
	jobState, err := s.Runner.OpenState(ctx, spec)
	if err != nil {
		return err
	}
	summary, err := jobState.ReadSummary(ctx)
	if err != nil {
		return err
	}
	s.resultsByJob[spec.Name] = &Result{DryRun: true, Writes: []*StepWrites{}, spec: spec, isPaused: summary.Paused}
	specCopy := *spec
	specCopy.MaxFailedRecords, specCopy.OnComplete = -1, nil
	specCopy.MaxConcurrency = min(spec.MaxConcurrency, maxConcurrency)
	s.Jobs = append(s.Jobs, &specCopy)
	return jobState.SetPaused(ctx, false)
}

func (s *Session) replaceWrite(spec *config.Job, stepName string, write *commit.Write) batch.Write {
	result := s.resultsByJob[spec.Name]
	return &simulatedWrite{
		Write: write, connections: s.connections, csv: s.csv, result: result, writes: result.addStep(stepName, write),
	}
}

func (s *Session) observeRecord(spec *config.Job, completed *ledger.Record) {
	result := s.resultsByJob[spec.Name]
	if completed.Failure != nil {
		// The second run reports a held record, and the first has reported any other reject that the second retries.
		wasHeld := completed.History.Contains(func(o ledger.Operation) bool { return o.Review.IsApproved })
		if ledger.IsHoldCode(completed.Failure.Code) || completed.Retry && result.waitingFor != "" && !wasHeld {
			return
		}
		if !completed.Retry && result.waitingFor == "" {
			result.newFailureCount++
		}
	}
	s.csv.addCompletedRecord(spec.Name, result.waitingFor, completed)
}

// Finish returns the Result of the run that produced report, and writes the job's lines to Options.CSV.
func (s *Session) Finish(ctx context.Context, report *job.Report) (*Result, error) {
	result := s.resultsByJob[report.Job]
	if report.IsFinished() {
		if err := s.predictWaitingWrites(ctx, result, report); err != nil {
			return nil, err
		}
	}
	result.applyReport(report)
	return result, s.csv.writeLines(context.WithoutCancel(ctx))
}

// predictWaitingWrites approves what the run of report has held back, in the copy of the state, and runs the job again.
func (s *Session) predictWaitingWrites(ctx context.Context, result *Result, report *job.Report) error {
	spec := s.Jobs[slices.IndexFunc(s.Jobs, func(spec *config.Job) bool { return spec.Name == report.Job })]
	jobState, err := s.Runner.OpenState(ctx, spec)
	if err != nil {
		return err
	}
	problems, err := jobState.ListProblems(ctx)
	switch {
	case err != nil || report.Queued > 0 && s.isLimited:
		return err
	case slices.ContainsFunc(problems, state.Problem.IsHold):
		result.waitingFor = waitingForApproval
	case report.PendingDeletes > 0:
		result.waitingFor = waitingForDelay
	default:
		return nil
	}
	if err := jobState.Approve(ctx, time.Now()); err != nil {
		return err
	}
	approved := s.Runner.Run(ctx, spec, job.Options{})
	result.predictionCallCount.Add(approved.APICalls)
	if approved.Err != nil {
		result.Warnings = append(result.Warnings, "the preview of the waiting writes is incomplete: "+approved.Message)
	}
	return nil
}

// Close deletes the copy of the state and the overlay.
func (s *Session) Close() error {
	var errs []error
	if s.Runner != nil {
		errs = append(errs, s.Runner.Store.Close())
	}
	if s.connections.overlay != nil {
		errs = append(errs, s.connections.overlay.close())
	}
	return errors.Join(append(errs, os.RemoveAll(s.directory))...)
}
