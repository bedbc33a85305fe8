package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/state"
)

// acceptJobList makes cmd require either job names or --all. With --all its arguments are empty.
func acceptJobList(cmd *cobra.Command) {
	all := cmd.Flags().Bool("all", false, "apply to every job")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case *all && len(args) > 0:
			return errors.New("give job names or --all, not both")
		case !*all && len(args) == 0:
			return fmt.Errorf("%w, or --all", requireArgs("JOB")(cmd, args))
		}
		return nil
	}
}

// openJobs opens the state without secrets, and returns the named jobs, or all if names is empty.
func (a *app) openJobs(ctx context.Context, names []string) (*job.Runner, []*config.Job, error) {
	runner, err := a.openRunner(ctx, withoutSecrets)
	if err != nil {
		return nil, nil, err
	}
	specs, err := selectJobs(runner.Config, names...)
	return runner, specs, err
}

// forEachState calls visit with each of specs and its state, up to the first error.
func forEachState(
	ctx context.Context, runner *job.Runner, specs []*config.Job,
	visit func(context.Context, *config.Job, *state.Job) error,
) error {
	for _, spec := range specs {
		st, err := runner.OpenState(ctx, spec)
		if err != nil {
			return err
		}
		if err := visit(ctx, spec, st); err != nil {
			return err
		}
	}
	return nil
}
