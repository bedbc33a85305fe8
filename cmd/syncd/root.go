package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) newRootCommand() *cobra.Command {
	var once onceFlags
	root := &cobra.Command{
		Use:   "syncd",
		Short: "Keep Salesforce and HubSpot in step with a SQL database",
		Long: `syncd keeps Salesforce and HubSpot in step with a SQL database.

With no command it is a daemon that runs the config's jobs on their schedules.
With --once it runs them once and exits:

  0  done
  1  could not finish; the next run resumes
  2  bad usage or config; nothing was written
  3  records failed`,
		Example: `  syncd demo
  syncd init && syncd check
  syncd --once --job accounts
  syncd -c /etc/syncd/syncd.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if once.once && len(args) > 0 {
				return errors.New("--once takes no argument; for one job, write --job NAME")
			}
			return requireSubcommand(cmd, args)
		},
		Version:          readBuildVersion(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.hasStarted = true },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := once.validate(a.json); err != nil {
				return err
			}
			if once.once {
				return a.runOnce(cmd.Context(), once)
			}
			return a.runDaemon(cmd.Context())
		},
	}
	shared := root.PersistentFlags()
	shared.StringVarP(&a.configPath, "config", "c", "",
		"the config `file` (else $SYNCD_CONFIG, ./syncd.yaml, /etc/syncd/syncd.yaml)")
	shared.BoolVar(&a.json, "json", false, "print results and logs as JSON")
	shared.BoolVarP(&a.verbose, "verbose", "v", false, "also log runs that find nothing to do")
	once.register(root.Flags())
	root.AddCommand(
		a.newDemoCommand(), a.newInitCommand(), a.newCheckCommand(), a.newMockCommand(),
		a.newStatusCommand(), a.newTraceCommand(), a.newVerifyCommand(), a.newRejectsCommand(),
		a.newPauseCommand(), a.newResumeCommand(), a.newResendCommand(), a.newResetCommand(),
		a.newRunsCommand(), a.newChangesCommand(), a.newUndoCommand(),
		a.newApproveCommand(), a.newStateCommand(), a.newSchemaCommand(), a.newManCommand(),
	)
	a.addCompletion(root)
	groupCommands(root)
	root.SetVersionTemplate("syncd {{.Version}}\n")
	return root
}

// commandGroups groups the commands in the help by task.
var commandGroups = []struct {
	title string
	names []string
}{
	{"Set up:", []string{"demo", "init", "check", "mock"}},
	{"Inspect a job:", []string{"status", "trace", "verify", "rejects", "runs", "changes"}},
	{"Control a job:", []string{"pause", "resume", "approve", "undo", "resend", "reset"}},
	{"Back up or move:", []string{"state"}},
}

func groupCommands(root *cobra.Command) {
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(group.names, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}
