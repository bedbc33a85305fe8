package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/redact"
	"syncd/internal/webhook"
)

// These keep an unreachable source or target from delaying a start, during which no job
// runs, or a reload. A config error that is not found in time fails the job's own runs instead.
const startValidationTimeout, reloadValidationTimeout = 5 * time.Second, 30 * time.Second

// configErrors has the config errors of each job that has some, by name.
type configErrors map[string]config.Problems

// join returns the errors of specs as one, or nil.
func (e configErrors) join(specs []*config.Job) error {
	var problems config.Problems
	for _, spec := range specs {
		problems = append(problems, e[spec.Name]...)
	}
	return problems.Err()
}

// validateConfig returns an error if runner.Config is not to be used, and otherwise the errors
// of the jobs that are to fail alone. running is the config that it is to replace, or nil at startup.
func validateConfig(ctx context.Context, runner *job.Runner, running *config.Config) (configErrors, error) {
	if running == nil {
		return validateStart(ctx, runner)
	}
	return validateReload(ctx, runner, running)
}

// validateStart refuses only a config in which every job has an error and none has ever run.
// In any other, a source or target may have caused the errors, and may be repaired.
func validateStart(ctx context.Context, runner *job.Runner) (configErrors, error) {
	specs := runner.Config.Jobs
	broken := validateJobs(ctx, startValidationTimeout, specs, newPrepareCheck(runner))
	mayRun := func(spec *config.Job) bool { return broken[spec.Name] == nil || hasRun(ctx, runner, spec) }
	err := broken.join(specs)
	if err == nil || slices.ContainsFunc(specs, mayRun) {
		return broken, nil
	}
	notifyStartupFailure(ctx, runner, err)
	return nil, err
}

func hasRun(ctx context.Context, runner *job.Runner, spec *config.Job) bool {
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return false
	}
	summary, err := jobState.ReadSummary(ctx)
	return err == nil && summary.Definition != ""
}

// validateReload refuses a config error, unless the running version of its job has the same one.
func validateReload(ctx context.Context, runner *job.Runner, running *config.Config) (configErrors, error) {
	oldAddress, newAddress := getListenAddress(running), getListenAddress(runner.Config)
	if newAddress != oldAddress {
		return nil, fmt.Errorf("http.listen has changed from %q to %q, which takes a restart", oldAddress, newAddress)
	}
	// Opening a job's state moves that of its former name to it. The running config would
	// then find no state and send every row again, so such a job is validated under that name.
	specs := slices.Clone(runner.Config.Jobs)
	for i, spec := range specs {
		if slices.ContainsFunc(running.Jobs, func(old *config.Job) bool { return old.Name == spec.FormerName }) {
			specs[i] = new(*spec)
			specs[i].Name, specs[i].FormerName = spec.FormerName, ""
		}
	}
	broken := validateJobs(ctx, reloadValidationTimeout, specs, newPrepareCheck(runner))
	oldSpecs := slices.DeleteFunc(slices.Clone(running.Jobs), func(old *config.Job) bool {
		return broken[old.Name] == nil
	})
	existing := validateJobs(ctx, reloadValidationTimeout, oldSpecs, runner.ListConfigErrors)
	introduced := configErrors{}
	for name, problems := range broken {
		introduced[name] = slices.DeleteFunc(slices.Clone(problems), func(problem config.Problem) bool {
			isSame := func(old config.Problem) bool { return old.Message == problem.Message }
			return slices.ContainsFunc(existing[name], isSame)
		})
	}
	return broken, introduced.join(specs)
}

// A jobCheck returns the config errors of a job. It records no run: isDueAtStartup would
// take a failed one for work that was left, and run a job that was never due.
type jobCheck func(context.Context, *config.Job) config.Problems

// newPrepareCheck returns a jobCheck that does what a run begins with, and logs any error.
func newPrepareCheck(runner *job.Runner) jobCheck {
	return func(ctx context.Context, spec *config.Job) config.Problems {
		run := runner.Prepare(ctx, spec)
		defer run.Close()
		if err := run.PrepareError(); err != nil {
			runner.Log.Warn("job cannot run now, and will be tried when it is due",
				"job", spec.Name, "error", err.Error())
		}
		return run.ConfigErrors()
	}
}

// validateJobs checks the jobs concurrently. After timeout it cancels the remaining
// checks, and does not wait for them: one that is refreshing an OAuth token completes that first.
func validateJobs(ctx context.Context, timeout time.Duration, specs []*config.Job, check jobCheck) configErrors {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		jobName  string
		problems config.Problems
	}
	results := make(chan result, len(specs))
	for _, spec := range specs {
		go func() { results <- result{spec.Name, check(ctx, spec)} }()
	}
	broken := configErrors{}
	for range specs {
		select {
		case r := <-results:
			if r.problems != nil {
				broken[r.jobName] = r.problems
			}
		case <-ctx.Done():
			return broken
		}
	}
	return broken
}

// requestBrokenRuns runs each broken job that would run by itself, so that it is reported as
// failing, and retried until it recovers. A job that runs only on request fails when it gets one.
func requestBrokenRuns(s *supervisor, broken configErrors) {
	for _, w := range s.workers {
		if broken[w.spec.Name] != nil && (w.spec.Schedule != nil || w.spec.Push != nil) {
			w.requestRun()
		}
	}
}

// notifyStartupFailure stores cause as a problem and posts it to the jobs' webhooks,
// because a service manager does not restart a daemon that has a config error.
func notifyStartupFailure(ctx context.Context, runner *job.Runner, cause error) {
	message := "the daemon did not start: " + redact.String(cause.Error())
	storeProblem(ctx, runner, health.CodeStartRefused, message, runner.Config.Jobs...)
	webhooks := webhook.New(runner)
	for _, spec := range runner.Config.Jobs {
		webhooks.Notify(ctx, spec, &job.Report{
			Job: spec.Name, Started: time.Now(), Status: job.Error, Message: message, Err: cause,
		})
	}
}

func getListenAddress(cfg *config.Config) string {
	if cfg.HTTP == nil {
		return ""
	}
	return cfg.HTTP.Listen
}
