package main

import (
	"context"
	"fmt"
	"strings"

	"syncd/internal/config"
	"syncd/internal/fingerprint"
	"syncd/internal/state"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func (a *app) newResetCommand() *cobra.Command {
	var yes, moved bool
	cmd := &cobra.Command{
		Use:   "reset JOB...",
		Short: "Forget a job's state, so that its next run sends every row",
		Long: `Forget a job's watermark, ledger, queue, rejects and history, and the org that
it is bound to. Use it after a sandbox refresh. To send rows again to the same
org, use resend, which remembers what has been inserted. If a database that the
job reads or writes has only changed its address, use --moved.`,
		Example: "  syncd reset accounts",
	}
	acceptJobList(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not prompt for confirmation")
	cmd.Flags().BoolVar(&moved, "moved", false, "forget only the addresses of the job's source and target databases")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		runner, specs, err := a.openJobs(ctx, args)
		if err != nil {
			return err
		}
		if moved {
			return forEachState(ctx, runner, specs, a.unbindDatabases)
		}
		if !yes && !a.confirm(ctx, formatResetPrompt(specs)) {
			return newUsageError("nothing was reset; type y, or pass --yes")
		}
		return forEachState(ctx, runner, specs, a.resetJob)
	}
	return cmd
}

func formatResetPrompt(specs []*config.Job) string {
	var names, readOnceNames []string
	for _, spec := range specs {
		names = append(names, spec.Name)
		if spec.IsSourceReadOnce() {
			readOnceNames = append(readOnceNames, spec.Name)
		}
	}
	text := fmt.Sprintf("Forget all that %s %s read and sent? Inserts that no lookup guards will be made again.",
		strings.Join(names, ", "), english.PluralWord(len(names), "has", "have"))
	if readOnceNames != nil {
		text += fmt.Sprintf(" The queued and rejected records of %s cannot be read again, and will be lost.",
			strings.Join(readOnceNames, ", "))
	}
	return text
}

func (a *app) unbindDatabases(ctx context.Context, spec *config.Job, st *state.Job) error {
	if err := st.UnbindIdentities(ctx, fingerprint.IsDatabaseConnectionID); err != nil {
		return err
	}
	if err := st.BindSource(ctx, state.SourceBinding{}, true); err != nil {
		return err
	}
	text := spec.Name + ": its databases are taken to have moved\n"
	return a.printResult(text, map[string]any{"job": spec.Name, "moved": true})
}

func (a *app) resetJob(ctx context.Context, spec *config.Job, st *state.Job) error {
	lock, err := st.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := st.Reset(lock.Guard(ctx)); err != nil {
		return err
	}
	return a.printResult(spec.Name+": reset\n", map[string]any{"job": spec.Name, "reset": true})
}
