package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"syncd/internal/job"
)

func (a *app) newApproveCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "approve JOB",
		Short: "Release the work that a job holds back",
		Long: `Show the work that max_cleared, max_updated, on_delete.max or a restored state
holds back, and release it. The job's next run does that work. The approval does
not extend to work that is held later, or to an update whose row has changed since.`,
		Example: "  syncd approve accounts",
		Args:    requireArgs("JOB"),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not prompt for confirmation")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		_, spec, st, err := a.openJob(ctx, withoutSecrets, args[0])
		if err != nil {
			return err
		}
		listedAt := time.Now()
		holds, err := job.ListHolds(ctx, st, spec.Name)
		if err != nil {
			return err
		}
		result := map[string]any{"job": spec.Name, "approved": holds}
		if len(holds) == 0 {
			return a.printResult(spec.Name+": nothing is held\n", result)
		}
		text := formatHolds(spec.Name, holds)
		if !yes {
			if !a.confirm(ctx, text+"Release this work?") {
				return newUsageError("nothing was approved; type y, or pass --yes")
			}
			text = ""
		}
		if err := job.ApproveHolds(ctx, st, spec.Name, listedAt); err != nil {
			return err
		}
		return a.printResult(text+spec.Name+": approved; its next run does the work that was held\n", result)
	}
	return cmd
}

func formatHolds(jobName string, holds []job.Hold) string {
	var text strings.Builder
	for _, hold := range holds {
		text.WriteString(jobName + ": " + hold.String())
	}
	return text.String()
}
