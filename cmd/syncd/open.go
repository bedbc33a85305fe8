package main

import (
	"context"
	"log/slog"
	"slices"

	"syncd/internal/config"
	"syncd/internal/connector"
	"syncd/internal/job"
	"syncd/internal/push"
	"syncd/internal/state"
	"syncd/internal/suggest"
	"syncd/internal/webhook"
)

// withoutSecrets loads a config for a command that needs none of its secrets.
var withoutSecrets = config.Options{NoSecrets: true}

// An environment is a loaded config with its state and connections, which the app closes.
type environment struct {
	config *config.Config
	// store is nil if the state does not exist and the command must not create it.
	store       *state.Store
	connections *connector.Pool
	log         *slog.Logger
}

func (a *app) newEnvironment(cfg *config.Config, store *state.Store) environment {
	if store != nil {
		a.closers = append(a.closers, store)
	}
	log := a.newLogger()
	connections := connector.NewPool(store, log)
	a.closers = append(a.closers, connections)
	return environment{config: cfg, store: store, connections: connections, log: log}
}

func (a *app) loadConfig(options config.Options) (*config.Config, error) {
	path, err := config.FindPath(a.configPath)
	if err != nil {
		return nil, err
	}
	return config.Load(path, options)
}

// openRunner loads the config and opens its state, which it creates if necessary.
func (a *app) openRunner(ctx context.Context, options config.Options) (*job.Runner, error) {
	cfg, err := a.loadConfig(options)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	location, err := cfg.State.Reveal()
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	store, err := state.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	env := a.newEnvironment(cfg, store)
	runner := &job.Runner{Config: cfg, Store: store, Connections: env.connections, Log: env.log}
	webhooks := webhook.New(runner)
	runner.OnHeartbeat = webhooks.Check
	runner.OnComplete = func(ctx context.Context, spec *config.Job, report *job.Report) {
		push.CompleteRun(ctx, runner, spec, report)
		webhooks.Notify(ctx, spec, report)
	}
	return runner, nil
}

// openJob is openRunner for a command about the one named job.
func (a *app) openJob(
	ctx context.Context, options config.Options, name string,
) (*job.Runner, *config.Job, *state.Job, error) {
	runner, err := a.openRunner(ctx, options)
	if err != nil {
		return nil, nil, nil, err
	}
	specs, err := selectJobs(runner.Config, name)
	if err != nil {
		return nil, nil, nil, err
	}
	st, err := runner.OpenState(ctx, specs[0])
	return runner, specs[0], st, err
}

// openReadOnly loads the config and opens its state, if any, for a command that changes nothing.
func (a *app) openReadOnly(ctx context.Context) (environment, error) {
	cfg, err := a.loadConfig(config.Options{})
	if err != nil {
		return environment{}, exitError{exitUsage, err}
	}
	store, err := openExistingState(ctx, cfg)
	if err != nil {
		return environment{}, err
	}
	return a.newEnvironment(cfg, store), nil
}

// openExistingState returns a nil store if there is no state, unless hasRefreshToken requires one.
func openExistingState(ctx context.Context, cfg *config.Config) (*state.Store, error) {
	location, err := cfg.State.Reveal()
	if err != nil {
		return nil, err
	}
	if hasRefreshToken(cfg) {
		return state.Open(ctx, location)
	}
	return state.OpenExisting(ctx, location)
}

// hasRefreshToken reports whether authenticating may invalidate a refresh token,
// whose replacement must then be stored in the state.
func hasRefreshToken(cfg *config.Config) bool {
	for _, conn := range cfg.Connections {
		if conn.RefreshToken.IsSet() {
			return true
		}
	}
	return false
}

// selectJobs returns the named jobs in the config's order, or all if names is empty.
func selectJobs(cfg *config.Config, names ...string) ([]*config.Job, error) {
	var known []string
	for _, spec := range cfg.Jobs {
		known = append(known, spec.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, newUsageError("%s has no job %q%s", cfg.Path, name, suggest.FormatHint(name, known))
		}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Jobs), func(spec *config.Job) bool {
		return len(names) > 0 && !slices.Contains(names, spec.Name)
	}), nil
}
