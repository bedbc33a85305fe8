package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"syncd/internal/config"
	"syncd/internal/daemon"
	"syncd/internal/dryrun"
	"syncd/internal/job"
	"syncd/internal/progress"
)

// onceFlags holds --once and the flags that require it.
type onceFlags struct {
	once, sweep, allowDeletes bool
	dryRun, csv               bool
	jobs                      []string
	limit                     int
	set                       *pflag.FlagSet
}

func (f *onceFlags) register(flags *pflag.FlagSet) {
	f.set = flags
	flags.BoolVar(&f.once, "once", false, "run the jobs once and exit")
	flags.StringArrayVar(&f.jobs, "job", nil, "run only the job with this `name`; may be repeated")
	flags.BoolVar(&f.sweep, "sweep", false, "compare every row, not just those past the watermark")
	flags.BoolVar(&f.allowDeletes, "allow-deletes", false, "sweep, and let on_delete act at once, whatever its max")
	flags.IntVar(&f.limit, "limit", 0, "process at most `N` records of each job; the rest stay queued")
	flags.BoolVar(&f.dryRun, "dry-run", false, "report what the run would do, and change nothing")
	flags.BoolVar(&f.csv, "csv", false, "with --dry-run, list every record as CSV")
}

// validate returns a usage error for flags that conflict with each other or with --json.
func (f *onceFlags) validate(isJSON bool) error {
	for _, name := range []string{"job", "sweep", "allow-deletes", "limit", "dry-run", "csv"} {
		if f.set.Changed(name) && !f.once {
			return newUsageError("--%s goes with --once", name)
		}
	}
	switch {
	case f.set.Changed("limit") && f.limit < 1:
		return newUsageError("--limit must be 1 or more; leave it out to process every record")
	case f.csv && !f.dryRun:
		return newUsageError("--csv goes with --dry-run")
	case f.csv && isJSON:
		return newUsageError("give --csv or --json, not both")
	}
	return nil
}

// A jobSequence is the jobs that --once runs.
type jobSequence struct {
	runner *job.Runner
	specs  []*config.Job
	// allowsOverlap is false for a dry run, whose jobs share one session.
	allowsOverlap bool
	// buildResult returns what to print for a report.
	buildResult func(*job.Report) (fmt.Stringer, error)
}

func (a *app) runOnce(ctx context.Context, flags onceFlags) error {
	terminal := a.attachTerminal()
	openSequence := a.openLiveRun
	if flags.dryRun {
		openSequence = a.openDryRun
	}
	sequence, err := openSequence(ctx, flags)
	if err != nil {
		return err
	}
	options := job.Options{Sweep: flags.sweep, AllowDeletes: flags.allowDeletes, Limit: flags.limit, Drain: a.drain}
	return a.runSequence(ctx, sequence, options, terminal)
}

func (a *app) openLiveRun(ctx context.Context, flags onceFlags) (jobSequence, error) {
	runner, err := a.openRunner(ctx, config.Options{})
	if err != nil {
		return jobSequence{}, err
	}
	specs, err := selectJobs(runner.Config, flags.jobs...)
	if err == nil {
		err = daemon.RecordOnceMode(ctx, runner, specs)
	}
	buildResult := func(report *job.Report) (fmt.Stringer, error) { return report, nil }
	return jobSequence{runner: runner, specs: specs, allowsOverlap: true, buildResult: buildResult}, err
}

func (a *app) openDryRun(ctx context.Context, flags onceFlags) (jobSequence, error) {
	env, err := a.openReadOnly(ctx)
	if err != nil {
		return jobSequence{}, err
	}
	specs, err := selectJobs(env.config, flags.jobs...)
	if err != nil {
		return jobSequence{}, err
	}
	var csv io.Writer
	if flags.csv {
		csv, a.stdout = a.stdout, a.stderr // The summary moves to stderr, so that stdout is only CSV.
	}
	session, err := dryrun.Open(ctx, dryrun.Options{
		Config: env.config, Jobs: specs, Store: env.store, Connections: env.connections, Log: env.log, CSV: csv,
		IsLimited: flags.limit > 0,
	})
	if err != nil {
		return jobSequence{}, err
	}
	a.closers = append(a.closers, session)
	buildResult := func(report *job.Report) (fmt.Stringer, error) { return session.Finish(ctx, report) }
	return jobSequence{runner: session.Runner, specs: session.Jobs, buildResult: buildResult}, nil
}

// runSequence runs the jobs in order, each with a progress bar, and prints their results.
func (a *app) runSequence(
	ctx context.Context, sequence jobSequence, options job.Options, terminal *progress.Terminal,
) error {
	hideProgress := func() {}
	startJob := func(spec *config.Job) job.Options {
		hideProgress()
		options.Progress = &job.Progress{}
		hideProgress = terminal.ShowBar(spec.Name, options.Progress)
		return options
	}
	jobs := job.Sequence{
		Runner: sequence.runner, Jobs: sequence.specs, AllowsOverlap: sequence.allowsOverlap, NewOptions: startJob,
	}
	var reports []*job.Report
	for report := range jobs.Run(ctx) {
		hideProgress()
		reports = append(reports, report)
		result, err := sequence.buildResult(report)
		if err != nil {
			return err
		}
		if err := a.printRun(report, result); err != nil {
			return err
		}
	}
	return exitError{code: computeExitCode(reports)}
}

// printRun prints result to stdout, and the error of a failed run to stderr. The
// text of a run that failed before it read or wrote anything is omitted.
func (a *app) printRun(report *job.Report, result fmt.Stringer) error {
	text := result.String()
	if report.Status == job.Error {
		fmt.Fprintf(a.stderr, "syncd: %s: %s\n", report.Job, report.Message)
		if report.Read == 0 && !report.HasWritten() {
			text = ""
		}
	}
	return a.printResult(text, result)
}

func computeExitCode(reports []*job.Report) int {
	var isMisconfigured, isUnfinished, hasFailed, hasWritten bool
	for _, r := range reports {
		// A run that stopped at max_failed_records exits as failed, not as unfinished.
		stoppedAtLimit := r.Err == nil && r.LimitReached
		isMisconfigured = isMisconfigured || r.IsMisconfigured()
		isUnfinished = isUnfinished || !r.IsFinished() && !r.Paused && !stoppedAtLimit
		hasFailed = hasFailed || r.Failed > 0 || r.Status == job.FailedRecords
		hasWritten = hasWritten || r.HasWritten()
	}
	switch {
	case isMisconfigured && !hasWritten:
		return exitUsage
	case isUnfinished:
		return exitUnfinished
	case hasFailed:
		return exitFailed
	}
	return exitOK
}
