package main

import (
	"iter"

	"github.com/spf13/cobra"

	"syncd/internal/audit"
)

func (a *app) newChangesCommand() *cobra.Command {
	var filter audit.Filter
	var key string
	var csv bool
	cmd := &cobra.Command{
		Use:   "changes JOB",
		Short: "List what a job has written, with the old and new values",
		Long:  "List a job's change log, oldest first, with one line for each field. It needs no secrets.",
		Example: `  syncd changes accounts --key 1042
  syncd changes accounts --run 20270104T100500-k3x7qa --csv`,
		Args: requireArgs("JOB"),
	}
	cmd.Flags().StringVar(&filter.Run, "run", "", "list only the changes of the run with this `id`")
	cmd.Flags().StringVar(&key, "key", "", "list only the changes for the row with this `key`")
	cmd.Flags().StringVar(&filter.Field, "field", "", "list only the changes of the field with this `name`")
	cmd.Flags().BoolVar(&csv, "csv", false, "print CSV")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if csv && a.json {
			return newUsageError("give --csv or --json, not both")
		}
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		_, spec, st, err := a.openJob(ctx, withoutSecrets, args[0])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("run") {
			report, err := audit.FindRun(ctx, st, spec.Name, filter.Run)
			if err != nil {
				return err
			}
			if report == nil {
				return newUsageError("job %q has no run %q; `syncd runs %[1]s` lists them", spec.Name, filter.Run)
			}
		}
		if cmd.Flags().Changed("key") {
			keys, err := st.ParseKeys(ctx, key)
			if err != nil {
				return err
			}
			filter.Key = keys[0]
		}
		if csv {
			return audit.WriteCSV(a.stdout, audit.ReadChanges(ctx, st, filter))
		}
		return a.printChanges(audit.ReadChanges(ctx, st, filter))
	}
	return cmd
}

func (a *app) printChanges(changes iter.Seq2[audit.Change, error]) error {
	isEmpty := true
	for change, err := range changes {
		if err == nil {
			isEmpty, err = false, a.printResult(change.String(), change)
		}
		if err != nil {
			return err
		}
	}
	if isEmpty && !a.json {
		return a.printResult("no changes\n", nil)
	}
	return nil
}
