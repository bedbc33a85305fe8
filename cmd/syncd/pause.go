package main

import (
	"context"

	"github.com/spf13/cobra"

	"syncd/internal/config"
	"syncd/internal/state"
)

func (a *app) newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause JOB...",
		Short: "Keep jobs from running",
		Long: `Keep jobs from running, in the daemon and with --once, until they are resumed.
A daemon's run stops and leaves its records queued; a --once run finishes. The
pause lasts through restarts.`,
		Example: `  syncd pause accounts
  syncd pause --all`,
		RunE: a.newPauseAction(true, "paused; a daemon's run stops, and a --once run finishes"),
	}
	acceptJobList(cmd)
	return cmd
}

func (a *app) newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume JOB...",
		Short: "Let paused jobs run again",
		Example: `  syncd resume accounts
  syncd resume --all`,
		RunE: a.newPauseAction(false, "resumed; its next run catches up"),
	}
	acceptJobList(cmd)
	return cmd
}

func (a *app) newPauseAction(paused bool, outcome string) func(*cobra.Command, []string) error {
	setPaused := func(ctx context.Context, spec *config.Job, st *state.Job) error {
		if err := st.SetPaused(ctx, paused); err != nil {
			return err
		}
		return a.printResult(spec.Name+": "+outcome+"\n", map[string]any{"job": spec.Name, "paused": paused})
	}
	return func(cmd *cobra.Command, args []string) error {
		runner, specs, err := a.openJobs(cmd.Context(), args)
		if err != nil {
			return err
		}
		return forEachState(cmd.Context(), runner, specs, setPaused)
	}
}
