package main

import (
	"time"

	"github.com/spf13/cobra"

	"syncd/internal/audit"
	"syncd/internal/config"
)

func (a *app) newRunsCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "runs [JOB]",
		Short: "List past runs",
		Long: `List the runs of each job, newest first. It needs no secrets. A run that was
killed, or is in progress, is listed as unfinished once it has changed a target.`,
		Example: `  syncd runs accounts
  syncd runs --since 2h`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return requireArgs("JOB")(cmd, args)
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "list only the runs that started within this `duration`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var earliestStart time.Time
		if cmd.Flags().Changed("since") {
			duration, ok := config.ParseDuration(since)
			if !ok || duration == 0 {
				return newUsageError("--since takes a duration above zero with its unit, such as 30m, 12h or 2d")
			}
			earliestStart = time.Now().Add(-duration)
		}
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		runner, err := a.openRunner(ctx, withoutSecrets)
		if err != nil {
			return err
		}
		specs, err := selectJobs(runner.Config, args...)
		if err != nil {
			return err
		}
		isEmpty := true
		for _, spec := range specs {
			st, err := runner.OpenState(ctx, spec)
			if err != nil {
				return err
			}
			for report, err := range audit.ReadRuns(ctx, st, spec.Name, earliestStart) {
				if err == nil {
					isEmpty, err = false, a.printResult(audit.FormatRun(report), report)
				}
				if err != nil {
					return err
				}
			}
		}
		if isEmpty && !a.json {
			return a.printResult("no runs\n", nil)
		}
		return nil
	}
	return cmd
}
