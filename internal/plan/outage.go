package plan

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/targets"
)

// An outageSet is the connections that a plan has found unavailable. It makes no further request to them.
type outageSet struct {
	// preflights is nil if the plan waits for a connection as long as its requests take.
	preflights *Preflights
	causes     map[*config.Connection]error
}

// TolerateOutages lets CheckBindings and ResolveAvailableSchemas succeed without a connection
// that is down, if records can reach another target without it. preflights may be nil.
func (p *Plan) TolerateOutages(preflights *Preflights) {
	p.outages = outageSet{preflights: preflights, causes: map[*config.Connection]error{}}
}

// OutageError returns why the first connection that the plan does without is unavailable, or nil.
func (p *Plan) OutageError() error {
	for _, conn := range p.compiler.Fingerprint.Connections() {
		if err := p.outages.causes[conn]; err != nil {
			return fmt.Errorf("connection %q is unavailable: %w", conn.Name, err)
		}
	}
	return nil
}

// AvailableTargets returns Targets, in which a connection that is unavailable fails every request.
// Its identity may not have been checked.
func (p *Plan) AvailableTargets() TargetSet {
	available := maps.Clone(p.Targets)
	for conn, cause := range p.outages.causes {
		available[p.compiler.Fingerprint.ConnectionID(conn)] = unavailableTarget{p.Target(conn), cause}
	}
	return available
}

// An unavailableTarget fails the requests with which TargetSet begins a probe or a commit.
type unavailableTarget struct {
	targets.Target
	cause error
}

func (t unavailableTarget) Describe(context.Context, string) (*targets.Object, error) {
	return nil, t.cause
}

func (t unavailableTarget) Capabilities() targets.Capabilities {
	commitBulk := func(context.Context, targets.CommitToken) (iter.Seq[targets.Result], error) { return nil, t.cause }
	return targets.Capabilities{CommitBulk: commitBulk}
}

// useConnection calls use, unless conn is unavailable. It stores an outage that
// the plan tolerates, and returns any other error. objectName is what use describes, or "".
func (p *Plan) useConnection(ctx context.Context, conn *config.Connection, objectName string, use func() error) error {
	if _, isUnavailable := p.outages.causes[conn]; isUnavailable {
		return nil
	}
	if !p.canBypass(conn) {
		return use()
	}
	err := p.outages.preflights.await(ctx, p.Spec, conn, p.Target(conn), objectName)
	if err == nil {
		err = use()
	}
	if fault.IsOutage(err) {
		p.outages.causes[conn] = err
		return nil
	}
	return err
}

// canBypass reports whether outages are tolerated, and a record can reach a commit
// to an available connection before the first step of conn, or by not being accepted there.
func (p *Plan) canBypass(conn *config.Connection) bool {
	steps := p.steps[:len(p.Spec.Steps)]
	first := slices.IndexFunc(steps, func(s *step) bool { return s.getConnection() == conn })
	if first >= 0 && steps[first].Accept == nil {
		steps = steps[:first]
	}
	return p.outages.causes != nil && slices.ContainsFunc(steps, func(s *step) bool {
		return s.compiledCommit != nil && s.getConnection() != conn && p.outages.causes[s.getConnection()] == nil
	})
}

// getConnection returns nil for a step that is neither an enrich nor a commit.
func (s *step) getConnection() *config.Connection {
	switch {
	case s.compiledEnrich != nil:
		return s.compiledEnrich.Connection()
	case s.compiledCommit != nil:
		return s.compiledCommit.Connection()
	}
	return nil
}
