package plan

import (
	"context"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// Destinations finds the targets of the commits that a job has run with, including those that it no
// longer has. It needs no source, and stores nothing.
type Destinations struct {
	// Commits is keyed by ledger.ChangeOrigin.Step.
	Commits map[ledger.StepID]fingerprint.RegisteredCommit

	config *config.Config
	spec   *config.Job
	ids    *fingerprint.IDs
	open   TargetOpener
	// identities is state.JobBindings.Identities.
	identities map[string]string
}

// NewDestinations returns the Destinations of spec, a job of cfg whose state has registry and bindings.
func NewDestinations(
	cfg *config.Config, spec *config.Job, registry ledger.Registry, bindings state.JobBindings, open TargetOpener,
) *Destinations {
	return &Destinations{
		Commits: fingerprint.ListRegisteredCommits(registry),
		config:  cfg, spec: spec, ids: fingerprint.AssignIDs(spec, registry), open: open,
		identities: bindings.Identities,
	}
}

// IsFile reports whether the connection with the given ID writes files.
func (d *Destinations) IsFile(connectionID string) bool {
	return config.ConnectionType(d.ids.FindConnection(connectionID).Kind) == config.File
}

// OpenTarget returns the target of the connection with the given ID. It returns a fault.Config if
// the config lacks the connection, or if that leads to another target than the job has written to.
func (d *Destinations) OpenTarget(ctx context.Context, connectionID string) (targets.Target, error) {
	registered := d.ids.FindConnection(connectionID)
	conn := d.config.Connections[registered.Name]
	if conn == nil || string(conn.Type) != registered.Kind {
		return nil, fault.New(fault.Config, "", "job %q has written to the %s connection %q; add it to %s again",
			d.spec.Name, registered.Kind, registered.Name, d.config.Path)
	}
	target, err := d.open(conn)
	if err != nil {
		return nil, err
	}
	identity, err := target.FetchIdentity(ctx)
	bound := d.identities[connectionID]
	if err == nil && bound != "" && bound != identity {
		err = fault.New(fault.Config, "", "connection %q leads to %s, but job %q has been sending to %s; "+
			"correct the connection", conn.Name, identity, d.spec.Name, bound)
	}
	return target, err
}

// OpenTargets returns the targets of the job's current steps, and of its former ones that the config still has.
func (d *Destinations) OpenTargets(ctx context.Context) (TargetSet, error) {
	set := TargetSet{}
	for _, registered := range d.ids.Registry.Connections {
		if d.config.Connections[registered.Name] == nil {
			continue
		}
		connectionID := fingerprint.FormatConnectionID(registered)
		target, err := d.OpenTarget(ctx, connectionID)
		if err == nil {
			set[connectionID] = target
		} else if !registered.IsRemoved || !fault.Is(err, fault.Config) {
			return nil, err
		}
	}
	return set, nil
}

// NewWrite returns a write to object with the options that the commit with the given ID has, if the job still has it.
func (d *Destinations) NewWrite(id ledger.StepID, object *targets.Object) targets.Write {
	write := targets.Write{Object: object}
	for _, step := range d.spec.AllSteps() {
		if step.Commit != nil && d.ids.GetCommitID(step.Commit) == id {
			write.PreserveUpdateTimestamp = isWriteBack(d.spec.Poll, step.Commit)
			write.Options = step.Commit.TargetOptions()
		}
	}
	return write
}
