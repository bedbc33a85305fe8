package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"syncd/internal/config"
	"syncd/internal/state"
)

// CheckBindings stores the identity of each target on its first use, and returns
// config.Problems if a target's identity differs from the stored one.
func (p *Plan) CheckBindings(ctx context.Context, st *state.Job) error {
	for _, conn := range p.compiler.Fingerprint.Connections() {
		if err := p.useConnection(ctx, conn, "", func() error { return p.checkBinding(ctx, st, conn) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) checkBinding(ctx context.Context, st *state.Job, conn *config.Connection) error {
	identity, err := p.fetchIdentity(ctx, conn)
	if err != nil || !p.needsBinding(conn, identity) {
		return err
	}
	boundIdentities, err := st.BindIdentity(ctx, p.compiler.Fingerprint.ConnectionID(conn), identity)
	if err != nil {
		return err
	}
	problems := p.checkTargetIdentity(conn, identity, boundIdentities)
	expire := p.Target(conn).Capabilities().ExpireIdentity
	if problems != nil && expire != nil {
		expire()
	}
	return problems.Err()
}

// needsBinding is false for a target without an identity, and for a database that
// only lookups use, since the state holds nothing about its rows.
func (p *Plan) needsBinding(conn *config.Connection, identity string) bool {
	writesToConn := func(step *config.Step) bool { return step.Commit != nil && step.Commit.To == conn }
	return identity != "" && (!p.hasAddressIdentity(conn) || slices.ContainsFunc(p.Spec.AllSteps(), writesToConn))
}

// hasAddressIdentity is false for a target that could not be opened.
func (p *Plan) hasAddressIdentity(conn *config.Connection) bool {
	target := p.Target(conn)
	return target != nil && target.Capabilities().IdentityIsAddress
}

// checkTargetIdentity returns a config error if boundIdentities, which is keyed
// by connection ID, has a different identity for conn.
func (p *Plan) checkTargetIdentity(
	conn *config.Connection, identity string, boundIdentities map[string]string,
) config.Problems {
	connectionID := p.compiler.Fingerprint.ConnectionID(conn)
	bound := boundIdentities[connectionID]
	if bound == "" || bound == identity || !p.needsBinding(conn, identity) {
		return nil
	}
	remedy := fmt.Sprintf("correct the connection or, after a sandbox refresh or a move, "+
		"run `syncd reset %s` to send every row again", p.Spec.Name)
	if p.hasAddressIdentity(conn) {
		remedy = fmt.Sprintf("if that database has moved there, run `syncd reset %s --moved`; "+
			"if this is another, `syncd reset %[1]s` sends every row again", p.Spec.Name)
	}
	if p.hasInferredIDs {
		// Release 0.1.0 numbered the connections in the order of the steps.
		remedy = "if an edit has added or reordered connections, run the job once without it; else " + remedy
	}
	return config.Problems{{Pos: conn.Pos, Message: fmt.Sprintf(
		"connection %q leads to %s, but job %q has been sending to %s; %s",
		conn.Name, identity, p.Spec.Name, bound, remedy)}}
}

// CheckIncompatibleChanges returns a config error for each edit that would send
// every row again: a change of the key columns, and a rename without `was`.
// jobs are all of the config's jobs.
func (p *Plan) CheckIncompatibleChanges(bindings state.JobBindings, jobs []*config.Job) config.Problems {
	var problems config.Problems
	name, key := p.Spec.Name, p.KeyColumns()
	if key != "" && bindings.KeyColumns != "" && key != bindings.KeyColumns {
		problems.Addf(p.Spec.Pos, "job %q has the stored key (%s), not (%s); "+
			"restore the key, or run `syncd reset %[1]s` to send every row again", name, bindings.KeyColumns, key)
	}
	for _, other := range slices.Sorted(maps.Keys(bindings.OtherDefinitions)) {
		ownsState := func(spec *config.Job) bool { return spec.Name == other || spec.FormerName == other }
		if slices.ContainsFunc(jobs, ownsState) {
			continue
		}
		renamed := compileWithRegistry(p.Spec, p.Metadata, p.log, bindings.OtherRegistries[other])
		if renamed.Definition() == bindings.OtherDefinitions[other] {
			problems.Addf(p.Spec.Pos, "job %q is new, but the same job has run as %q; "+
				"if it is renamed, add `was: %[2]s`, and if not, run `syncd reset %[1]s`", name, other)
		}
	}
	return problems
}
