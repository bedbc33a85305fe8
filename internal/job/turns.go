package job

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/shutdown"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// A turn lasts at least minTurnDuration. After that it is yielded within turnCheckInterval of another job's request.
const minTurnDuration, turnCheckInterval = 5 * time.Second, time.Second

// A turn is the batch.Turn of a run.
type turn struct {
	state       *state.Job
	drain       <-chan struct{}
	objects     map[string]ledger.ObjectID
	rivalWrites *batch.RivalWrites

	// held is nil between turns.
	held        *state.Turn
	nextCheckAt time.Time
	isContested bool
}

// take waits for the turn, and then reads the open intents of the other jobs.
func (t *turn) take(ctx context.Context) (err error) {
	waitCtx, stop := shutdown.WithDrain(ctx, t.drain)
	defer stop()
	if t.held, err = t.state.TakeTurn(waitCtx, t.objects); err != nil {
		return cmp.Or(context.Cause(waitCtx), err)
	}
	t.nextCheckAt, t.isContested, *t.rivalWrites = time.Now().Add(minTurnDuration), false, batch.RivalWrites{}
	for _, rival := range t.held.Rivals {
		if err := t.rivalWrites.Add(rival.ReadIntents(ctx), rival.Object, rival.OwnObject); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) release(ctx context.Context) {
	if t.held != nil {
		t.held.Release(ctx)
	}
}

// ShouldYield implements batch.Turn. After an error of the state it reports true, so that Yield returns one.
func (t *turn) ShouldYield(ctx context.Context) bool {
	if !t.isContested && !time.Now().Before(t.nextCheckAt) {
		hasWaiter, err := t.held.HasWaiter(ctx)
		t.isContested, t.nextCheckAt = hasWaiter || err != nil, time.Now().Add(turnCheckInterval)
	}
	return t.isContested
}

// Yield implements batch.Turn. The new ticket replaces the one that is held.
func (t *turn) Yield(ctx context.Context) error { return t.take(ctx) }

// listGuardedObjects returns the objects that one of steps looks up and a later one creates records in, by the
// identity of their target and their name.
func listGuardedObjects(ctx context.Context, p *plan.Plan, steps []batch.Step) (map[string]ledger.ObjectID, error) {
	objects := map[string]ledger.ObjectID{}
	for i, spec := range p.Spec.Steps {
		if steps[i].Write == nil || !createsRecords(spec.Commit) {
			continue
		}
		object := steps[i].Write.Options().Object
		looksUpObject := func(s batch.Step) bool { return s.Lookup != nil && s.Lookup.Options().Object == object }
		if !slices.ContainsFunc(steps[:i], looksUpObject) {
			continue
		}
		identity, err := p.Target(spec.Commit.To).FetchIdentity(ctx)
		if err != nil {
			return nil, err
		}
		objects[identity+" "+strings.ToLower(spec.Commit.Object.Value)] = object
	}
	return objects, nil
}

func createsRecords(commit *config.Commit) bool {
	operation := targets.Operation(commit.Operation)
	return operation == targets.Insert || operation == targets.Upsert
}
