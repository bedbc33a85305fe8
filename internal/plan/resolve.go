package plan

import (
	"context"
	"errors"
	"iter"
	"slices"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// A TargetOpener returns the target of a connection. The plan does not close it.
type TargetOpener func(*config.Connection) (targets.Target, error)

// OpenTargets opens the target of each connection that a step uses.
func (p *Plan) OpenTargets(open TargetOpener) error {
	return p.openTargets(open, p.compiler.Fingerprint.Connections())
}

func (p *Plan) openTargets(open TargetOpener, conns []*config.Connection) error {
	for _, conn := range conns {
		target, err := open(conn)
		if err != nil {
			return err
		}
		p.Targets[p.compiler.Fingerprint.ConnectionID(conn)] = target
	}
	return nil
}

// Target returns the target of a connection that a step uses, or nil if it has not been opened.
func (p *Plan) Target(conn *config.Connection) targets.Target {
	return p.Targets[p.compiler.Fingerprint.ConnectionID(conn)]
}

// ResolveSchemas checks the steps against the schemas of their targets, and
// returns all of the job's config errors as config.Problems. After it has
// succeeded, further calls do nothing.
func (p *Plan) ResolveSchemas(ctx context.Context) error {
	if err := p.ResolveAvailableSchemas(ctx); err != nil {
		return err
	}
	return p.OutageError()
}

// ResolveAvailableSchemas is ResolveSchemas, except that it skips the connections whose outage the plan tolerates.
func (p *Plan) ResolveAvailableSchemas(ctx context.Context) error {
	if p.isResolved {
		return nil
	}
	err := p.resolveUntilError(ctx)
	if p.HasConfigErrors() {
		p.expireSchemas()
		return p.compiler.Problems.Err()
	}
	p.isResolved = err == nil
	return err
}

func (p *Plan) expireSchemas() {
	for _, target := range p.Targets {
		expire := target.Capabilities().ExpireSchemas
		if expire != nil {
			expire()
		}
	}
}

func (p *Plan) resolveUntilError(ctx context.Context) error {
	if err := p.checkColumns(ctx); err != nil {
		return err
	}
	// Authenticating first makes a wrong secret one config error, not one for each step.
	for _, conn := range p.compiler.Fingerprint.Connections() {
		err := p.useConnection(ctx, conn, "", func() error {
			_, err := p.fetchIdentity(ctx, conn)
			return err
		})
		if err != nil {
			return p.compiler.RecordConfigError(conn.Pos, err)
		}
	}
	for err := range p.resolveSteps(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

// An Environment is what Examine checks a plan against.
type Environment struct {
	// Identities has an entry for each connection that works.
	Identities map[*config.Connection]string
	OpenTarget TargetOpener
	// Bindings is zero for a job without state.
	Bindings state.JobBindings
	// Jobs are all of the config's jobs.
	Jobs []*config.Job
}

// Examine replaces OpenTargets and ResolveSchemas for a plan that will not run.
// It skips the connections that do not work, continues after errors, and also
// compares the job with env.Bindings. It returns the config errors, and the
// errors that may have kept it from finding more.
func (p *Plan) Examine(ctx context.Context, env Environment) (config.Problems, error) {
	working := slices.Clone(p.compiler.Fingerprint.Connections())
	working = slices.DeleteFunc(working, func(conn *config.Connection) bool {
		_, ok := env.Identities[conn]
		return !ok
	})
	errs := []error{p.openTargets(env.OpenTarget, working), p.checkColumns(ctx)}
	errs = slices.AppendSeq(errs, p.resolveSteps(ctx))

	problems := slices.Clone(p.compiler.Problems)
	for _, conn := range working {
		problems = append(problems, p.checkTargetIdentity(conn, env.Identities[conn], env.Bindings.Identities)...)
	}
	return append(problems, p.CheckIncompatibleChanges(env.Bindings, env.Jobs)...), errors.Join(errs...)
}

// checkColumns adds the config errors of the source's columns to the compiler's, and returns any other error.
func (p *Plan) checkColumns(ctx context.Context) error {
	if p.Metadata.CheckColumns == nil {
		return nil
	}
	return p.compiler.RecordConfigError(p.Spec.Poll.Pos, p.Metadata.CheckColumns(ctx, p.Columns.Names()))
}

// resolveSteps resolves each step whose target is open, and yields its error,
// which may be nil. Config errors are added to the compiler's instead.
func (p *Plan) resolveSteps(ctx context.Context) iter.Seq[error] {
	return func(yield func(error) bool) {
		specs := p.Spec.AllSteps()
		for i, s := range p.steps {
			resolve := func() error { return p.resolveEnrich(ctx, s) }
			if s.compiledEnrich != nil &&
				!yield(p.useConnection(ctx, s.getConnection(), specs[i].Enrich.Object.Value, resolve)) {
				return
			}
		}
		for i, s := range p.steps {
			resolve := func() error { return p.resolveCommit(ctx, s) }
			if s.compiledCommit != nil &&
				!yield(p.useConnection(ctx, s.getConnection(), specs[i].Commit.Object.Value, resolve)) {
				return
			}
		}
	}
}

func (p *Plan) resolveEnrich(ctx context.Context, s *step) error {
	target := p.Target(s.compiledEnrich.Connection())
	if target == nil {
		return nil
	}
	lookup, err := s.compiledEnrich.Resolve(ctx, target)
	if lookup != nil {
		s.Lookup = lookup
	}
	return err
}

func (p *Plan) resolveCommit(ctx context.Context, s *step) (err error) {
	target := p.Target(s.compiledCommit.Connection())
	if target == nil {
		return nil
	}
	s.resolvedCommit, s.mapping, err = s.compiledCommit.Resolve(ctx, target)
	return err
}

// fetchIdentity authenticates with the target of conn. Refused credentials are returned as config.Problems.
func (p *Plan) fetchIdentity(ctx context.Context, conn *config.Connection) (string, error) {
	identity, err := p.Target(conn).FetchIdentity(ctx)
	if fault.Is(err, fault.Config) {
		return "", config.Problems{{Pos: conn.Pos, Message: err.Error()}}
	}
	return identity, err
}
