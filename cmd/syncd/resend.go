package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/render"
)

func (a *app) newResendCommand() *cobra.Command {
	var since string
	var keys []string
	var all, reinsert bool
	cmd := &cobra.Command{
		Use:   "resend JOB --since VALUE | --key KEY | --all",
		Short: "Resend rows in the next run, changed or not",
		Example: `  syncd resend accounts --key 1042
  syncd resend accounts --since "2027-01-04 09:00"`,
		Args: requireArgs("JOB"),
	}
	cmd.Flags().StringVar(&since, "since", "", "the rows whose watermark is at least this `value`")
	cmd.Flags().StringArrayVar(&keys, "key", nil, keyHelp)
	cmd.Flags().BoolVar(&all, "all", false, "every row")
	cmd.Flags().BoolVar(&reinsert, "reinsert", false, "with --key, insert a record although the row already has one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if countTrue(since != "", keys != nil, all) != 1 {
			return newUsageError("resend needs exactly one of --since, --key and --all")
		}
		if reinsert && keys == nil {
			return newUsageError("--reinsert creates another record for each row, so it needs --key")
		}
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		runner, spec, st, err := a.openJob(ctx, config.Options{NoSecrets: since == ""}, args[0])
		if err != nil {
			return err
		}
		if since != "" && spec.IsSourceReadOnce() {
			return newUsageError("job %q has no watermark for --since; use --key or --all", spec.Name)
		}
		var rowCount int
		switch {
		case all:
			rowCount, err = st.ResendAll(ctx)
		case since != "":
			rowCount, err = runner.ResendSince(ctx, spec, since)
		default:
			rowCount, err = job.ResendKeys(ctx, st, keys, reinsert)
		}
		if errors.Is(err, poll.ErrInvalidSince) || errors.Is(err, job.ErrUnknownKey) {
			return exitError{exitUsage, err}
		}
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s: the next run sends %s again\n", spec.Name, render.FormatCount(rowCount, "row"))
		if spec.IsSourceReadOnce() {
			text = fmt.Sprintf("%s: %s will be sent again on redelivery; "+
				"drop the files or push the records again\n", spec.Name, render.FormatCount(rowCount, "record"))
		}
		if !reinsert && slices.ContainsFunc(spec.Steps, plan.IsInsertOnce) {
			text += "  a record that was inserted is not inserted again, unless you add --reinsert to --key\n"
		}
		return a.printResult(text, map[string]any{"job": spec.Name, "resend": rowCount})
	}
	return cmd
}

func countTrue(conditions ...bool) int {
	count := 0
	for _, condition := range conditions {
		if condition {
			count++
		}
	}
	return count
}
