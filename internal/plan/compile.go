package plan

import (
	"log/slog"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/enrich"
	"syncd/internal/expression"
	"syncd/internal/fault"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/poll"
)

// Compile compiles a job without any I/O. Config errors are kept, so that
// ResolveSchemas returns them together with its own. Log steps write to log.
// The IDs are those of a new job, so a plan that uses the ledger comes from CompileWithState.
func Compile(spec *config.Job, metadata poll.Metadata, log *slog.Logger) *Plan {
	return compileWithRegistry(spec, metadata, log, ledger.Registry{})
}

func compileWithRegistry(spec *config.Job, metadata poll.Metadata, log *slog.Logger, registry ledger.Registry) *Plan {
	c := compile.New(spec, compile.Source{
		Columns: metadata.Columns, Key: metadata.Key, Restriction: metadata.Restriction,
		Notation: metadata.Notation, MayOmit: metadata.MayOmit,
	}, registry)
	p := &Plan{
		Spec: spec, Metadata: metadata, Targets: TargetSet{},
		compiler: c, log: log.With("job", spec.Name), storedRegistry: registry,
	}
	p.compileSteps(spec.Steps)
	if spec.OnDelete != nil {
		c.BeginOnDelete()
		p.compileSteps(spec.OnDelete.Steps)
	}
	p.Columns = c.Scope.Columns()
	if c.Scope.MayOmit {
		p.NestedPaths = c.Usages().ListNestedPaths()
	}
	return p
}

func (p *Plan) compileSteps(specs []*config.Step) {
	c := p.compiler
	for _, spec := range specs {
		s := &step{Step: c.BeginStep(spec)}
		switch {
		case spec.Enrich != nil:
			if p.readsOwnWrites(spec.Enrich) {
				c.MarkStepVolatile()
			}
			s.compiledEnrich = enrich.Compile(c, spec.Enrich, p.Spec.Steps)
		case spec.Commit != nil:
			s.compiledCommit = commit.Compile(c, spec.Commit, commit.Options{
				Appends:              spec.Policy == config.OnlyFailures,
				WritesBack:           isWriteBack(p.Spec.Poll, spec.Commit),
				AcceptReadsVariables: c.AcceptReadsVariables(),
			})
		case spec.Log.IsSet():
			s.Apply = p.compileLog(spec)
		case spec.Fail.IsSet():
			s.Apply = p.compileFail(spec)
		default:
			assignments := c.CompileAssignments(spec.Set, expression.Locals{})
			s.Apply = func(r *batch.Record) error { return assignments.Apply(compile.NewEnv(r)) }
		}
		p.steps = append(p.steps, s)
	}
}

func (p *Plan) compileLog(spec *config.Step) func(*batch.Record) error {
	message := p.compiler.CompileExpression(fingerprint.Log, spec.Log, expression.Locals{})
	return func(r *batch.Record) error {
		value, err := message.Eval(compile.NewEnv(r))
		if err == nil && !r.Replaying {
			p.log.Info(value.String(), "step", spec.Name, "key", r.Key.String())
		}
		return err
	}
}

func (p *Plan) compileFail(spec *config.Step) func(*batch.Record) error {
	reason := p.compiler.CompileExpression(fingerprint.Fail, spec.Fail, expression.Locals{})
	return func(r *batch.Record) error {
		value, err := reason.Eval(compile.NewEnv(r))
		if err != nil {
			return err
		}
		return &fault.Fault{Class: fault.Reject, Code: "FAILED", Message: value.String()}
	}
}
