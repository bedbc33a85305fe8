package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/trace"
)

func (a *app) newTraceCommand() *cobra.Command {
	var searchText string
	cmd := &cobra.Command{
		Use:   "trace JOB KEY",
		Short: "Show one row's outcome, its cause, and the target's record",
		Long: `Show one row's outcome and its cause: the source row, its ledger entry, and the
target's current record. Separate the values of a composite key with commas.
With --find in place of KEY, it traces the row that matches, or lists several.

It exits with 1 if the source or a target could not be read, or nothing matches.`,
		Example: `  syncd trace accounts 1042
  syncd trace order-lines 7781,2
  syncd trace contacts --find ada@example.com`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("find") {
				return requireArgs("JOB")(cmd, args)
			}
			return requireArgs("JOB", "KEY")(cmd, args)
		},
	}
	cmd.Flags().StringVar(&searchText, "find", "",
		"find the row by this `text`: a key, a target id, a name or an email")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		runner, spec, _, err := a.openJob(ctx, config.Options{}, args[0])
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return a.findAndTrace(ctx, runner, spec, searchText)
		}
		return a.printTrace(ctx, runner, spec, args[1])
	}
	return cmd
}

func (a *app) printTrace(ctx context.Context, runner *job.Runner, spec *config.Job, keyText string) error {
	t, err := trace.Run(ctx, runner, spec, keyText)
	if err != nil {
		return err
	}
	if err := a.printResult(t.String(), t); err != nil || t.IsComplete() {
		return err
	}
	return exitError{code: exitUnfinished}
}

// findAndTrace prints the trace of the only match of text, or else the matches.
func (a *app) findAndTrace(ctx context.Context, runner *job.Runner, spec *config.Job, text string) error {
	if err := trace.ValidateSearchText(text); err != nil {
		return newUsageError("--find: %v", err)
	}
	search, err := trace.FindKey(ctx, runner, spec, text)
	if err != nil {
		return err
	}
	err = search.FindRecordID(ctx)
	if err == nil && !search.IsConclusive {
		err = search.FindRows(ctx)
	}
	if err != nil {
		return err
	}
	if len(search.Matches) == 1 && search.SourceError == "" {
		return a.printTrace(ctx, runner, spec, search.Matches[0].Key)
	}
	for _, match := range search.Matches {
		if err := a.printResult(match.String(), match); err != nil {
			return err
		}
	}
	switch {
	case search.SourceError != "":
		return exitError{exitUnfinished, fmt.Errorf("the source was not searched: %s", search.SourceError)}
	case len(search.Matches) == 0:
		return exitError{exitUnfinished, fmt.Errorf("no row of %s matches %q", spec.Name, text)}
	case search.IsFull():
		fmt.Fprintf(a.stderr, "syncd: only the first %d matches are listed; add a word to --find\n",
			trace.MaxMatchCount)
	}
	return nil
}
