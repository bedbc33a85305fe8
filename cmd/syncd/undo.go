package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"syncd/internal/audit"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/undo"
)

func (a *app) newUndoCommand() *cobra.Command {
	var options undo.Options
	var yes bool
	cmd := &cobra.Command{
		Use:   "undo RUN",
		Short: "Restore the values that a run overwrote",
		Long: `Restore the values that a run overwrote, except where a field has been edited
since. If it is interrupted, run it again.

It lists what it cannot restore, and then exits with 3.`,
		Example: `  syncd undo 20270104T100500-k3x7qa --dry-run
  syncd undo 20270104T100500-k3x7qa`,
		Args: requireArgs("RUN"),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would be restored, and change nothing")
	cmd.Flags().BoolVar(&options.DeleteCreated, "delete-created", false, "also delete the records that the run created")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not prompt for confirmation")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		terminal := a.attachTerminal()
		runner, err := a.openRunner(ctx, config.Options{})
		if err != nil {
			return err
		}
		spec, undone, err := findRun(ctx, runner, args[0])
		if err != nil {
			return err
		}
		if !yes && !options.DryRun && !a.confirm(ctx, formatUndoPrompt(undone, options.DeleteCreated)) {
			return newUsageError("nothing was undone; type y, or pass --yes")
		}
		options.Drain, options.Progress = a.drain, &job.Progress{}
		options.OnFinding = func(f *undo.Finding) error { return a.printResult(f.String(), f) }
		hideProgress := terminal.ShowBar(spec.Name, options.Progress)
		report, err := undo.Run(cmd.Context(), runner, spec, undone, options)
		hideProgress()
		if err != nil {
			return err
		}
		if err := a.printRun(report.Report, report); err != nil {
			return err
		}
		return exitError{code: computeExitCode([]*job.Report{report.Report})}
	}
	return cmd
}

// findRun returns the run with the given ID, and its job.
func findRun(ctx context.Context, runner *job.Runner, runID string) (*config.Job, *job.Report, error) {
	for _, spec := range runner.Config.Jobs {
		st, err := runner.OpenState(ctx, spec)
		if err != nil {
			return nil, nil, err
		}
		report, err := audit.FindRun(ctx, st, spec.Name, runID)
		if report != nil || err != nil {
			return spec, report, err
		}
	}
	startedAt := job.ParseRunStart(runID)
	if !startedAt.IsZero() && time.Since(startedAt) > runner.Config.History {
		return nil, nil, exitError{exitFailed, fmt.Errorf(
			"%s: run %q is older than history, so its changes have left the log", undo.CodeLogExpired, runID)}
	}
	return nil, nil, newUsageError("no job of %s has a run %q; `syncd runs` lists them", runner.Config.Path, runID)
}

func formatUndoPrompt(undone *job.Report, deletesCreated bool) string {
	question := "Restore the values that this run overwrote"
	if deletesCreated {
		question += ", and delete the records that it created, with all that has been entered in them since"
	}
	return audit.FormatRun(undone) + question + "?"
}
