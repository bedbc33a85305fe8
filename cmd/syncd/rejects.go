package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/rejects"
	"syncd/internal/render"
	"syncd/internal/state"
)

type rejectFlags struct {
	jobs, keys []string
	code       string
	inDoubt    bool
}

func (a *app) newRejectsCommand() *cobra.Command {
	var flags rejectFlags
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "rejects",
		Short: "List, retry or drop the records that failed",
		Example: `  syncd rejects list --csv > rejects.csv
  syncd rejects retry --job accounts
  syncd rejects drop --job accounts --key 1042`,
		Args: requireSubcommand,
		RunE: func(*cobra.Command, []string) error {
			return newUsageError("rejects needs one of list, retry and drop")
		},
	}
	cmd.PersistentFlags().StringArrayVar(&flags.jobs, "job", nil, "only the job with this `name`")
	cmd.PersistentFlags().StringArrayVar(&flags.keys, "key", nil, keyHelp)
	cmd.PersistentFlags().StringVar(&flags.code, "code", "", "only the rejects with this `code`")
	cmd.PersistentFlags().BoolVar(&flags.inDoubt, "in-doubt", false,
		"only the inserts in doubt, which retry and drop otherwise take only by --key")

	list := &cobra.Command{
		Use: "list", Short: "List the rejects, each with its reason", Args: requireArgs(),
		Example: "  syncd rejects list --job accounts",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listRejects(cmd.Context(), flags, asCSV) },
	}
	list.Flags().BoolVar(&asCSV, "csv", false, "print CSV that is safe to open in a spreadsheet")
	retry := &cobra.Command{
		Use: "retry", Short: "Schedule rejects for retry in the next run", Args: requireArgs(),
		Example: "  syncd rejects retry --job accounts",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.changeRejects(cmd.Context(), flags, "due", job.RetryRejects)
		},
	}
	drop := &cobra.Command{
		Use: "drop", Short: "Erase rejects; their rows are sent again when they change", Args: requireArgs(),
		Example: "  syncd rejects drop --job accounts --key 1042",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.changeRejects(cmd.Context(), flags, droppedLabel, job.DropRejects)
		},
	}
	cmd.AddCommand(list, retry, drop)
	return cmd
}

const keyHelp = "only the row with this `key`; commas separate the parts of a composite one"

// forEachJob calls visit with each selected job, its state, and the --key values parsed for its key columns.
func (a *app) forEachJob(
	ctx context.Context, flags rejectFlags, visit func(*config.Job, *state.Job, []record.Key) error,
) error {
	if flags.inDoubt && flags.keys != nil {
		return newUsageError("give --key or --in-doubt, not both")
	}
	runner, specs, err := a.openJobs(ctx, flags.jobs)
	if err != nil {
		return err
	}
	return forEachState(ctx, runner, specs, func(ctx context.Context, spec *config.Job, st *state.Job) error {
		keys, err := st.ParseKeys(ctx, flags.keys...)
		if err != nil {
			return err
		}
		return visit(spec, st, keys)
	})
}

func (a *app) listRejects(ctx context.Context, flags rejectFlags, asCSV bool) error {
	ctx, stop := a.cancelOnSignal(ctx)
	defer stop()
	if asCSV && a.json {
		return newUsageError("give --csv or --json, not both")
	}
	var selections []rejectSelection
	err := a.forEachJob(ctx, flags, func(spec *config.Job, st *state.Job, keys []record.Key) error {
		selections = append(selections, rejectSelection{spec, st, keys})
		return nil
	})
	if err != nil {
		return err
	}
	selected := readRejects(ctx, selections, flags)
	if asCSV {
		return rejects.WriteCSV(a.stdout, selected)
	}
	printer := render.NewTextRejectPrinter(a.stdout)
	if a.json {
		printer = render.NewJSONRejectPrinter(a.stdout)
	}
	for reject, err := range selected {
		if err != nil {
			return err
		}
		if err := printer.Print(render.NewRejectView(reject.Job.Name, reject.Reject)); err != nil {
			return err
		}
	}
	return printer.Close()
}

// A rejectSelection is the rejects of one job that have the keys, or all if there are none.
type rejectSelection struct {
	spec  *config.Job
	state *state.Job
	keys  []record.Key
}

// readRejects yields the rejects of selections that --in-doubt and --code select.
func readRejects(
	ctx context.Context, selections []rejectSelection, flags rejectFlags,
) iter.Seq2[rejects.Reject, error] {
	isExcluded := func(code string) bool {
		return flags.inDoubt && !ledger.IsInDoubt(code) || flags.code != "" && code != flags.code
	}
	return func(yield func(rejects.Reject, error) bool) {
		for _, selection := range selections {
			for reject, err := range selection.state.ReadRejects(ctx, selection.keys...) {
				if err == nil && isExcluded(reject.Code) {
					continue
				}
				if !yield(rejects.Reject{Reject: reject, Job: selection.spec}, err) {
					return
				}
			}
		}
	}
}

const droppedLabel = "dropped"

// A rejectChange is job.RetryRejects or job.DropRejects.
type rejectChange func(context.Context, *state.Job, job.RejectSelector) (job.RejectCounts, error)

// changeRejects applies change to each selected job. label is the word, and the JSON name, for its result.
func (a *app) changeRejects(ctx context.Context, flags rejectFlags, label string, change rejectChange) error {
	matchedCount, queuedCount := 0, 0
	err := a.forEachJob(ctx, flags, func(spec *config.Job, st *state.Job, keys []record.Key) error {
		counts, err := change(ctx, st, job.RejectSelector{Keys: keys, InDoubt: flags.inDoubt, Code: flags.code})
		if err != nil {
			return err
		}
		if err := job.UpdateHoldProblems(ctx, st, spec.Name); err != nil {
			return err
		}
		matchedCount += counts.Changed + counts.LeftHeld + counts.LeftQueued
		queuedCount += counts.LeftQueued
		text := fmt.Sprintf("%s: %s %s\n", spec.Name, render.FormatCount(counts.Changed, "reject"), label)
		if counts.LeftInDoubt > 0 {
			text += fmt.Sprintf("  %s in doubt left alone; look in the target, "+
				"then name each with --key, or all with --in-doubt\n", render.FormatCount(counts.LeftInDoubt, "insert"))
		}
		result := map[string]any{"job": spec.Name, label: counts.Changed, "left_in_doubt": counts.LeftInDoubt}
		if counts.LeftMissing > 0 {
			text += fmt.Sprintf("  %s without a source row left alone; name each with --key to send its stored row\n",
				render.FormatCount(counts.LeftMissing, "reject"))
			result["left_missing"] = counts.LeftMissing
		}
		if counts.LeftHeld > 0 {
			text += fmt.Sprintf("  %s left alone; release them with `syncd approve %s`, "+
				"or drop them by --key or --code\n",
				render.FormatCount(counts.LeftHeld, "held record"), spec.Name)
			result["left_held"] = counts.LeftHeld
		}
		if counts.LeftQueued > 0 {
			text += fmt.Sprintf("  %s already queued for a retry\n", render.FormatCount(counts.LeftQueued, "reject"))
			result["left_queued"] = counts.LeftQueued
		}
		return a.printResult(text, result)
	})
	if err == nil && queuedCount > 0 && label == droppedLabel {
		return fmt.Errorf("%s queued for a retry cannot be dropped; repeat the command after the next run",
			render.FormatCount(queuedCount, "reject"))
	}
	if err == nil && matchedCount == 0 && flags.keys != nil {
		return newUsageError("no reject has that key; `syncd rejects list` shows them")
	}
	return err
}
