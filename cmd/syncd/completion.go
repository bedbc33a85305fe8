package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// addCompletion adds the completion command, and offers job names wherever a
// command takes JOB or --job.
func (a *app) addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			describeCompletion(cmd)
		}
	}
	a.registerCompletions(root)
}

func describeCompletion(cmd *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(syncd completion bash)",
		"zsh":        `  syncd completion zsh > "${fpath[1]}/_syncd"`,
		"fish":       "  syncd completion fish > ~/.config/fish/completions/syncd.fish",
		"powershell": "  syncd completion powershell | Out-String | Invoke-Expression",
	}
	cmd.Short = "Print a script that completes commands, flags and job names"
	cmd.Long, cmd.Example = "", examples["bash"]
	for _, shell := range cmd.Commands() {
		shell.Short, shell.Long, shell.Example = "Print the script for "+shell.Name(), "", examples[shell.Name()]
	}
}

func (a *app) registerCompletions(cmd *cobra.Command) {
	if strings.HasPrefix(cmd.Use, cmd.Name()+" JOB") || strings.HasSuffix(cmd.Use, " [JOB]") {
		cmd.ValidArgsFunction = func(
			cmd *cobra.Command, args []string, prefix string,
		) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 && !strings.HasSuffix(cmd.Use, "...") {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeJobNames(cmd, args, prefix)
		}
	}
	files := cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	for flag, complete := range map[string]cobra.CompletionFunc{
		"job": a.completeJobNames, "config": files, "org": files,
		"type": cobra.FixedCompletions([]string{"salesforce", "hubspot"}, cobra.ShellCompDirectiveNoFileComp),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // It fails only if the flag is absent or inherited.
	}
	for _, child := range cmd.Commands() {
		a.registerCompletions(child)
	}
}

func (a *app) completeJobNames(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	cfg, err := a.loadConfig(withoutSecrets)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, spec := range cfg.Jobs {
		if strings.HasPrefix(spec.Name, prefix) {
			names = append(names, spec.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
