package job

import (
	"cmp"
	"context"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// A writeGate is the batch.WriteGate of one batch.Run. It enforces max_cleared and max_updated, and holds
// the writes that a restored state makes unsafe.
//
// A write is sent at once if the limit would hold even if every queued record counted against it. Otherwise it is
// postponed until the pass has counted the others, so that all of them are sent or none. The gate reads the state
// only once a write counts against a limit.
type writeGate struct {
	*environment
	ctx         context.Context
	poller      *poller
	restoration state.Restoration
	records     recordCounter
	usages      map[limitID]*limitUsage
	// postponedVersions has the version of each postponed record.
	postponedVersions map[record.Key]uint64
	// queuedCount is the size of the queue when its highest version was lastVersion. priorityCount is the
	// number of changes in the latest poll then.
	queuedCount, priorityCount int
	lastVersion                uint64
	// err is the first failure of the state. From then on, the writes that count against a limit are postponed.
	err error
}

func newWriteGate(ctx context.Context, env *environment, p *poller, restoration state.Restoration) *writeGate {
	return &writeGate{
		environment: env, ctx: context.WithoutCancel(ctx), poller: p, restoration: restoration,
		records: recordCounter{state: env.state},
		usages:  map[limitID]*limitUsage{}, postponedVersions: map[record.Key]uint64{},
	}
}

// ReviewWrite implements batch.WriteGate.
func (g *writeGate) ReviewWrite(w batch.PendingWrite) batch.Decision {
	if w.Review.IsApproved && w.Review.HeldVersion == w.Record.Version {
		return batch.Decision{}
	}
	decision := g.reviewRestoredWrite(w)
	if decision.HoldCode != "" {
		return decision
	}
	limited := g.listLimitedWrites(w)
	isUncertain := false
	for _, write := range limited {
		for _, usage := range write.usages {
			if usage.isAdmitted[w.Record.Key] {
				continue
			}
			// A record that was held stays so, even if others have been corrected or the counter has expired.
			if g.err == nil && (w.Review.HeldVersion != 0 || !g.isWithin(usage.getTotal(), usage.share)) {
				return write.newHold()
			}
			isUncertain = isUncertain || g.mayExceed(w, usage)
		}
	}
	if isUncertain {
		g.postponedVersions[cloneKey(w.Record.Key)] = w.Record.Version
		return batch.Decision{IsPostponed: true}
	}
	for _, write := range limited {
		for _, usage := range write.usages {
			usage.isAdmitted[cloneKey(w.Record.Key)] = true
		}
	}
	return batch.Decision{}
}

// MayLackHistory implements batch.WriteGate.
func (g *writeGate) MayLackHistory(r *ledger.Record, review ledger.Review) bool {
	restoration := g.restoration
	return restoration.IsPending || r.Version <= restoration.LastVersion || r.MayHaveInserts || review.HeldVersion != 0
}

// reviewRestoredWrite returns the hold for a write that a restored state makes unsafe, or else the zero Decision.
func (g *writeGate) reviewRestoredWrite(w batch.PendingWrite) batch.Decision {
	if w.MayRevertEdits {
		write := selectChanges(w, ledger.CodeOverwritesHeld, func(ledger.FieldChange) bool { return true })
		return write.newHold()
	}
	if !w.IsUnguardedInsert || !g.MayLackHistory(w.Record, w.Review) || w.Review.IsApproved {
		return batch.Decision{}
	}
	return batch.Decision{
		HoldCode: ledger.CodeInsertsHeld, HeldFields: []string{w.Object},
		Message: "the record may have been inserted into " + w.Object + " after the state's backup was taken",
	}
}

// listLimitedWrites adds the record of w to the usage of each limit that it counts against.
func (g *writeGate) listLimitedWrites(w batch.PendingWrite) []limitedWrite {
	var limited []limitedWrite
	isCleared := func(change ledger.FieldChange) bool { return targets.IsBlank(change.New) }
	if g.spec.MaxCleared != nil {
		cleared := selectChanges(w, ledger.CodeClearsHeld, isCleared)
		for _, field := range cleared.fields {
			cleared.usages = append(cleared.usages, g.addRecord(w, limitID{cleared.code, field}, *g.spec.MaxCleared))
		}
		if cleared.fields != nil {
			limited = append(limited, cleared)
		}
	}
	if g.spec.MaxUpdated != nil {
		updated := selectChanges(w, ledger.CodeUpdatesHeld, func(ledger.FieldChange) bool { return true })
		if updated.fields != nil {
			updated.usages = []*limitUsage{g.addRecord(w, limitID{code: updated.code}, *g.spec.MaxUpdated)}
			limited = append(limited, updated)
		}
	}
	return limited
}

// addRecord returns the usage of a limit, with the record of w among those that count against it.
func (g *writeGate) addRecord(w batch.PendingWrite, id limitID, share config.Share) *limitUsage {
	usage := g.usages[id]
	if usage == nil {
		usage = &limitUsage{share: share, isAdmitted: map[record.Key]bool{}}
		g.usages[id] = usage
		g.err = cmp.Or(g.err, usage.readCounts(g.ctx, g.state, id))
	}
	if w.Record.Version > g.lastVersion {
		g.readQueueSize()
	}
	if _, ok := usage.isAdmitted[w.Record.Key]; !ok {
		usage.isAdmitted[cloneKey(w.Record.Key)] = false
	}
	return usage
}

// readQueueSize is called after a load, which may also have replaced held records and added keys.
func (g *writeGate) readQueueSize() {
	queuedCount, lastVersion, err := g.state.ReadQueueSize(g.ctx)
	if g.lastVersion != 0 {
		for id, usage := range g.usages {
			err = cmp.Or(err, usage.readCounts(g.ctx, g.state, id))
		}
	}
	g.queuedCount, g.lastVersion, g.priorityCount = queuedCount, lastVersion, g.poller.last.priorityCount
	g.err = cmp.Or(g.err, err)
}

// mayExceed reports whether the records that were loaded with that of w may take usage over its limit.
func (g *writeGate) mayExceed(w batch.PendingWrite, usage *limitUsage) bool {
	loadCount := g.queuedCount
	if w.IsPriority {
		loadCount = g.priorityCount
	} else if g.poller.HasUnreadRows() {
		return true
	}
	return !g.isWithin(usage.writtenCount+usage.heldCount+loadCount, usage.share) || g.err != nil
}

// isWithin reports true after an error, so that an error holds no record.
func (g *writeGate) isWithin(count int, share config.Share) bool {
	isWithin, err := g.records.isWithin(g.ctx, count, share)
	g.err = cmp.Or(g.err, err)
	return isWithin || err != nil
}

// IsPostponed implements batch.WriteGate.
func (g *writeGate) IsPostponed(r *ledger.Record) bool {
	return g.postponedVersions[r.Key] == r.Version
}

// EndPostponement implements batch.WriteGate. The records of a limit that is exceeded are held by their next review.
func (g *writeGate) EndPostponement() bool {
	if len(g.postponedVersions) == 0 || g.poller.HasUnreadRows() {
		return false
	}
	for _, usage := range g.usages {
		if g.isWithin(usage.getTotal(), usage.share) && g.err == nil {
			usage.admitAll()
		}
	}
	clear(g.postponedVersions)
	return g.err == nil
}

// A gatedQueue counts the records that leave the queue against the limits of its gate.
type gatedQueue struct {
	batch.Queue
	gate *writeGate
}

func (q gatedQueue) SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error {
	for id, usage := range q.gate.usages {
		writtenCount := 0
		for _, r := range checkpoint.Completed {
			if usage.removeRecord(r, id) {
				writtenCount++
			}
		}
		if writtenCount == 0 {
			continue
		}
		if err := q.gate.state.AddToCounter(ctx, id.getCounterName(), writtenCount); err != nil {
			return err
		}
	}
	return q.Queue.SaveCheckpoint(ctx, checkpoint)
}
