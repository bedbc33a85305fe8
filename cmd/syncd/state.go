package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"syncd/internal/state"
)

func (a *app) newStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "state",
		Short:   "Back the state up, or move it between a directory and PostgreSQL",
		Example: "  syncd state copy /backups/syncd-monday",
		Args:    requireSubcommand,
		RunE:    func(*cobra.Command, []string) error { return newUsageError("state needs a command: copy") },
	}
	cmd.AddCommand(a.newStateCopyCommand())
	return cmd
}

func (a *app) newStateCopyCommand() *cobra.Command {
	var from string
	var isMove bool
	cmd := &cobra.Command{
		Use:   "copy DESTINATION",
		Short: "Copy the state to a directory or a postgres:// URL",
		Long: `Copy every job's state, and the rotated refresh tokens, as they are at one moment.
The destination is a directory or a postgres:// URL that holds no state yet.

Jobs may run meanwhile, so a copy serves as a backup: a job that runs with it first
reconciles it with the targets. To move the state instead, stop the daemons and
pass --move.

Other users can see a command line, so give a password in $PGPASSWORD or ~/.pgpass.`,
		Example: `  syncd state copy /backups/syncd-monday
  syncd state copy --move postgres://syncd@db.internal/syncd
  syncd state copy --from /backups/syncd-monday /var/lib/syncd`,
		Args: requireArgs("DESTINATION"),
	}
	cmd.Flags().StringVar(&from, "from", "", "copy the state at this `location`, not the config's")
	cmd.Flags().BoolVar(&isMove, "move", false, "continue with the copy, and make the original the backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, stop := a.cancelOnSignal(cmd.Context())
		defer stop()
		if from == "" {
			if from, err = a.loadStateLocation(); err != nil {
				return exitError{exitUsage, err}
			}
		}
		return a.copyState(ctx, from, args[0], isMove)
	}
	return cmd
}

func (a *app) loadStateLocation() (string, error) {
	cfg, err := a.loadConfig(withoutSecrets)
	if err != nil {
		return "", err
	}
	return cfg.State.Reveal()
}

func (a *app) copyState(ctx context.Context, from, to string, isMove bool) error {
	for _, location := range []string{from, to} {
		// A key=value connection string would become the name of a directory, with its password.
		isConnectionString := strings.Contains(location, "password=") && !strings.Contains(location, "://")
		if location == "" || isConnectionString {
			return newUsageError("a state is a directory or a postgres:// URL")
		}
	}
	if state.IsAbsent(from) {
		return newUsageError("%s holds no state", from)
	}
	source, err := state.Open(ctx, from)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, source)
	isEmpty, err := source.IsEmpty(ctx)
	if err != nil {
		return err
	}
	if isEmpty {
		return newUsageError("%s holds no state", source)
	}
	destination, err := state.Open(ctx, to)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, destination)
	if isMove {
		err = state.Move(ctx, source, destination)
	} else {
		err = state.BackUp(ctx, source, destination)
	}
	if errors.Is(err, state.ErrNotEmpty) || errors.Is(err, state.ErrInUse) {
		return exitError{exitUsage, err}
	}
	if err != nil {
		return err
	}
	return a.printResult(fmt.Sprintf("copied the state in %s to %s\n", source, destination),
		map[string]string{"from": source.String(), "to": destination.String()})
}
