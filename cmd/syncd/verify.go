package main

import (
	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/verify"
)

func (a *app) newVerifyCommand() *cobra.Command {
	options := verify.Options{Progress: &job.Progress{}}
	cmd := &cobra.Command{
		Use:   "verify JOB [--repair]",
		Short: "Compare source and target, field by field",
		Long: `Compare what the job would write for each row with what the target holds.

It exits with 3 if there are differences or, with --repair, if any remain. A field
that was edited in the target is listed, but is a difference only with --strict.`,
		Example: `  syncd verify accounts
  syncd verify accounts --repair --dry-run
  syncd verify accounts --repair --key 20 --field Phone`,
		Args: requireArgs("JOB"),
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Repair, "repair", false, "write the records that differ")
	flags.BoolVar(&options.IsStrict, "strict", false, "count edits and deletions in the target as differences")
	flags.StringArrayVar(&options.Keys, "key", nil, "only the row with this `key`, as with --strict; may be repeated")
	flags.StringArrayVar(&options.FieldNames, "field", nil,
		"only the field with this `name`, as with --strict; may be repeated")
	flags.BoolVar(&options.DryRun, "dry-run", false, "with --repair, report what it would write, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.DryRun && !options.Repair {
			return newUsageError("--dry-run goes with --repair")
		}
		options.IsStrict = options.IsStrict || len(options.Keys)+len(options.FieldNames) > 0
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		terminal := a.attachTerminal()
		runner, spec, _, err := a.openJob(ctx, config.Options{}, args[0])
		if err != nil {
			return err
		}
		options.OnDifference = func(f *verify.Finding) error { return a.printResult(f.String(), f) }
		hideProgress := terminal.ShowBar(spec.Name, options.Progress)
		report, err := verify.Run(ctx, runner, spec, options)
		hideProgress()
		if err != nil {
			return err
		}
		if err := a.printResult(report.String(), report); err != nil || report.IsClean() {
			return err
		}
		return exitError{code: exitFailed}
	}
	return cmd
}
