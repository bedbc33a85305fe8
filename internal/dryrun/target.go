package dryrun

import (
	"context"
	"errors"
	"strings"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// readOnlyConnections opens sources that are not consumed, and targets that cannot be written to.
type readOnlyConnections struct {
	live    job.Connections
	overlay *overlay
}

func (c readOnlyConnections) DescribeSource(ctx context.Context, spec *config.Job) poll.Metadata {
	return c.live.DescribeSource(ctx, spec)
}

func (c readOnlyConnections) OpenSource(
	ctx context.Context, spec *config.Job, store *state.Store,
) (poll.Source, error) {
	source, err := c.live.OpenSource(ctx, spec, store)
	if err != nil {
		return nil, err
	}
	source.SetReadOnly()
	return source, nil
}

func (c readOnlyConnections) OpenTarget(conn *config.Connection) (targets.Target, error) {
	return c.openReadOnlyTarget(conn)
}

func (c readOnlyConnections) openReadOnlyTarget(conn *config.Connection) (readOnlyTarget, error) {
	live, err := c.live.OpenTarget(conn)
	return readOnlyTarget{Target: live, connectionName: conn.Name, overlay: c.overlay}, err
}

// A readOnlyTarget reads the real target through the overlay.
type readOnlyTarget struct {
	targets.Target
	connectionName string
	overlay        *overlay
}

// buildObjectKey returns the name of object in the overlay.
func (t readOnlyTarget) buildObjectKey(object *targets.Object) string {
	return t.connectionName + " " + strings.ToLower(object.Name)
}

// ResolveField returns reference fields that also accept the ID of a record that the dry run would have created.
func (t readOnlyTarget) ResolveField(ctx context.Context, object *targets.Object, name string) (*targets.Field, error) {
	live, err := t.Target.ResolveField(ctx, object, name)
	if err != nil || live.Parent == "" || live.Validate == nil {
		return live, err
	}
	reference := *live
	reference.Validate = func(f *targets.Field, value record.Value) error {
		if isPlaceholderID(value.Text) {
			return nil
		}
		return live.Validate(f, value)
	}
	return &reference, nil
}

func (t readOnlyTarget) NewFinder(ctx context.Context, lookup targets.Lookup) (targets.Finder, error) {
	return t.newOverlayFinder(ctx, lookup)
}

// NewWriter validates write with the real target. The result has the real writer's properties, but fails to write.
func (t readOnlyTarget) NewWriter(ctx context.Context, write targets.Write) (targets.Writer, error) {
	live, err := t.Target.NewWriter(ctx, write)
	if err != nil {
		return nil, err
	}
	properties := live.Properties()
	if properties.Bulk != nil {
		properties.Bulk = disabledBulkWriter{properties.Bulk}
	}
	properties.Probe = nil
	return disabledWriter{properties}, nil
}

// Capabilities has no CommitBulk. A bulk load that an earlier run has prepared is
// therefore not committed, and its records count as still to be written.
func (t readOnlyTarget) Capabilities() targets.Capabilities {
	capabilities := t.Target.Capabilities()
	capabilities.CommitBulk = nil
	listLiveKeys := capabilities.ListKeys
	if listLiveKeys == nil {
		return capabilities
	}
	// The real target's list lacks the records of the overlay, so it is incomplete if there are any.
	capabilities.ListKeys = func(
		ctx context.Context, object *targets.Object, key *targets.Field,
	) (record.Row, bool, error) {
		keys, isComplete, err := listLiveKeys(ctx, object, key)
		return keys, isComplete && !t.overlay.hasRecords(t.buildObjectKey(object)), err
	}
	return capabilities
}

var errDryRun = errors.New("a dry run does not write")

type disabledWriter struct{ properties targets.WriterProperties }

func (w disabledWriter) Properties() targets.WriterProperties { return w.properties }

func (disabledWriter) Write(context.Context, []record.Row) ([]targets.Result, error) {
	return nil, errDryRun
}

type disabledBulkWriter struct{ targets.BulkWriter }

func (disabledBulkWriter) BeginLoad(context.Context, string) (targets.BulkLoad, error) {
	return nil, errDryRun
}
