package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/status"
)

// maxDetailedJobs is the number of jobs above which status prints one line for each, unless --job names them.
const maxDetailedJobs = 5

func (a *app) newStatusCommand() *cobra.Command {
	var jobs []string
	var maxLag string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each job's health, watermark, lag, queue, rejects and runs",
		Long: `Show each job's status. It needs no secrets. Lag is the time since the
start of the last run that finished with nothing left queued. With more than five
jobs it prints one line for each; --job shows the details.`,
		Example: `  syncd status
  syncd status --job accounts --max-lag 30m`,
		Args: requireArgs(),
	}
	cmd.Flags().StringArrayVar(&jobs, "job", nil, "show only the job with this `name`; may be repeated")
	cmd.Flags().StringVar(&maxLag, "max-lag", "", "exit with 1 if a job's lag is over this `duration`, or unknown")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("max-lag") {
			return a.printStatus(cmd.Context(), jobs, lagLimit{})
		}
		duration, ok := config.ParseDuration(maxLag)
		if !ok || duration == 0 {
			return newUsageError("--max-lag takes a duration above zero with its unit, such as 90s, 30m or 2d")
		}
		return a.printStatus(cmd.Context(), jobs, lagLimit{duration, maxLag})
	}
	return cmd
}

// A lagLimit is the value of --max-lag, parsed and as typed. The zero value is no limit.
type lagLimit struct {
	duration time.Duration
	text     string
}

func (a *app) printStatus(ctx context.Context, jobNames []string, limit lagLimit) error {
	runner, specs, err := a.openJobs(ctx, jobNames)
	if err != nil {
		return err
	}
	isDaemonRunning, err := runner.Store.IsDaemonRunning(ctx)
	if err != nil {
		return err
	}
	reader, code := status.NewReader(runner, isDaemonRunning), exitOK
	isTable := len(jobNames) == 0 && len(specs) > maxDetailedJobs && !a.json
	var statuses []status.Job
	for _, spec := range specs {
		jobStatus, err := reader.ReadJob(ctx, spec)
		if err != nil {
			return err
		}
		if isTable {
			statuses = append(statuses, jobStatus)
		} else if err := a.printResult(jobStatus.String(), jobStatus); err != nil {
			return err
		}
		if limit.duration > 0 && jobStatus.IsLagAbove(limit.duration) {
			code = exitUnfinished
			fmt.Fprintf(a.stderr, "syncd: %s is not within --max-lag %s: its lag is %s\n",
				spec.Name, limit.text, jobStatus.FormatLag())
		}
	}
	if isTable {
		if err := a.printResult(status.FormatTable(statuses), nil); err != nil {
			return err
		}
	}
	return exitError{code: code}
}
