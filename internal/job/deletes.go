package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

const (
	// The codes of the stored problems of a job whose source may have been emptied by accident, or may hide rows.
	codeDeletesHeld, codeRowsHidden = "DELETES_HELD", "ROWS_HIDDEN"
	// deleteCounter names the counter of the deletes that count against on_delete.max.
	deleteCounter = "deletes"
	// minCheckDelay is the time until the source is asked again for a key that has just gone missing.
	minCheckDelay = 20 * time.Second
	// The rows that `where` excludes are checked at excludedCheckFactor times the duration of their last check, like
	// an automatic sweep, and at least every maxExcludedInterval. Up to minExcludedInterval, each sweep checks them.
	excludedCheckFactor                      = 1000
	minExcludedInterval, maxExcludedInterval = 5 * time.Minute, 24 * time.Hour
)

// requireRowReader returns a config error if source cannot serve on_delete.
func requireRowReader(spec *config.Job, source poll.Source) (poll.RowReader, error) {
	reader, ok := source.(poll.RowReader)
	if !ok {
		return nil, config.Problems{{Pos: spec.Pos,
			Message: "on_delete needs a source that can confirm that a key was deleted; remove on_delete"}}
	}
	return reader, nil
}

// A deleteLoader queues the tombstones of one run. A key gets one once it has been missing at every check
// for on_delete.delay, unless the missing keys exceed on_delete.max. An approval overrides both.
type deleteLoader struct {
	*environment
	finder *missingKeyFinder
	now    time.Time
	// approvedAt releases the keys that went missing no later.
	approvedAt time.Time
	// checksExcluded overrides state.DeleteCheck.ExcludedDueAt.
	checksExcluded bool
}

// loadDeletes checks the missing keys if that is due, and returns the number of tombstones that it has queued.
func loadDeletes(ctx context.Context, env *environment, source poll.Source) (int, error) {
	if env.spec.OnDelete == nil {
		return 0, nil
	}
	// A queued row may yet be written to the record of a missing key.
	summary, err := env.state.ReadSummary(ctx)
	if err != nil || summary.QueuedCount > 0 {
		return 0, err
	}
	reader, err := requireRowReader(env.spec, source)
	if err != nil {
		return 0, err
	}
	options, includesExcluded := env.options, env.spec.OnDelete.Excluded
	l := &deleteLoader{
		environment: env, now: time.Now(), checksExcluded: options.Sweep || options.AllowDeletes || includesExcluded,
		finder: &missingKeyFinder{
			state: env.state, source: reader, keyColumns: env.plan.Metadata.Key, includesExcluded: includesExcluded,
		},
	}
	return l.load(ctx)
}

func (l *deleteLoader) load(ctx context.Context) (queuedCount int, err error) {
	check, err := l.state.ReadDeleteCheck(ctx)
	hasNewSweep := check.SweptRead > check.CheckedRead
	isCheckDue := !check.DueAt.IsZero() && !check.DueAt.After(l.now)
	if err != nil || !hasNewSweep && !isCheckDue {
		return 0, err
	}
	l.approvedAt = check.ApprovedAt
	if l.options.AllowDeletes {
		l.approvedAt = l.now
	}
	checksExcluded := hasNewSweep && (l.checksExcluded || !check.ExcludedDueAt.After(l.now))
	hasCandidates := false
	isCandidate := func(entry *ledger.Entry) bool {
		isUnswept := hasNewSweep && !entry.WasReadSince(check.SweptRead)
		mayBeMissing := isMissing(entry) || isUnswept && (checksExcluded || entry.WasReadSince(check.CheckedRead))
		hasCandidates = hasCandidates || mayBeMissing
		return mayBeMissing
	}
	next := state.DeleteCheck{
		CheckedRead: check.SweptRead, ExcludedDueAt: check.ExcludedDueAt, ApprovedAt: check.ApprovedAt,
	}
	knownCount, err := l.finder.markKeys(ctx, isCandidate, l.now)
	if checksExcluded {
		next.ExcludedDueAt = computeExcludedCheckTime(l.now, l.finder.presentReadTime)
	}
	if errors.Is(err, poll.ErrRowsHidden) {
		message := "rows are missing from the source, but nothing was deleted: " + err.Error()
		return 0, errors.Join(l.state.SetProblem(ctx, codeRowsHidden, message), l.state.SaveDeleteCheck(ctx, next))
	}
	var missing missingSummary
	if err == nil && hasCandidates {
		missing, err = l.summarizeMissingKeys(ctx)
	}
	if err != nil {
		return 0, err
	}
	isHeld, err := l.updateHold(ctx, missing.count-missing.approvedCount, knownCount)
	if err != nil {
		return 0, err
	}
	if missing.approvedCount > 0 || missing.dueCount > 0 && !isHeld {
		if queuedCount, err = l.queueTombstones(ctx, isHeld); err != nil {
			return 0, err
		}
	}
	next.DueAt, next.MissingCount = missing.nextCheckAt, max(0, missing.count-queuedCount)
	if isHeld {
		next.SampleKeys = missing.sampleKeys
	}
	return queuedCount, errors.Join(l.state.ClearProblems(ctx, codeRowsHidden), l.state.SaveDeleteCheck(ctx, next))
}

// computeExcludedCheckTime returns state.DeleteCheck.ExcludedDueAt after a check that read for readTime.
func computeExcludedCheckTime(now time.Time, readTime time.Duration) time.Time {
	interval := min(excludedCheckFactor*readTime, maxExcludedInterval)
	if interval <= minExcludedInterval {
		return time.Time{}
	}
	return now.Add(interval)
}

func (l *deleteLoader) isApproved(missingSince time.Time) bool {
	return !missingSince.After(l.approvedAt)
}

func (l *deleteLoader) isDue(missingSince time.Time) bool {
	return l.now.Sub(missingSince) >= l.spec.OnDelete.Delay
}

// A missingSummary describes the missing keys whose records no live row shares.
type missingSummary struct {
	// dueCount excludes the approved keys.
	count, approvedCount, dueCount int
	// nextCheckAt is when to ask the source again for the keys that are not yet due, or the zero time.
	nextCheckAt time.Time
	// sampleKeys are the first holdSampleCount keys that are not approved.
	sampleKeys []record.Key
}

func (l *deleteLoader) summarizeMissingKeys(ctx context.Context) (summary missingSummary, err error) {
	err = l.finder.visitUnsharedKeys(ctx, isMissing, func(missing missingKey) error {
		summary.count++
		if !l.isApproved(missing.since) && len(summary.sampleKeys) < holdSampleCount {
			summary.sampleKeys = append(summary.sampleKeys, missing.key)
		}
		switch {
		case l.isApproved(missing.since):
			summary.approvedCount++
		case l.isDue(missing.since):
			summary.dueCount++
		default:
			nextCheckAt := computeNextCheckTime(missing.since, l.now, l.spec.OnDelete.Delay)
			if summary.nextCheckAt.IsZero() || nextCheckAt.Before(summary.nextCheckAt) {
				summary.nextCheckAt = nextCheckAt
			}
		}
		return nil
	})
	return summary, err
}

// computeNextCheckTime returns when to check a key again that is missing at now. The intervals double, so
// that they cannot all coincide with a periodic reload of the table.
func computeNextCheckTime(missingSince, now time.Time, delay time.Duration) time.Time {
	elapsed := now.Sub(missingSince)
	return missingSince.Add(min(elapsed+max(elapsed, minCheckDelay), delay))
}

// updateHold stores or clears the problem of a job whose missing keys, together with the deletes of the
// last 24 hours, exceed on_delete.max. It reports whether they do.
func (l *deleteLoader) updateHold(ctx context.Context, missingCount, knownCount int) (isHeld bool, err error) {
	deletedCount, err := l.state.ReadCounter(ctx, deleteCounter)
	if err != nil {
		return false, err
	}
	maxCount := l.spec.OnDelete.Max.Resolve(knownCount + deletedCount)
	if missingCount == 0 || missingCount+deletedCount <= maxCount {
		return false, l.state.ClearProblems(ctx, codeDeletesHeld)
	}
	limit := fmt.Sprint(maxCount)
	if deletedCount > 0 {
		limit = fmt.Sprintf("%d in 24 hours, of which %d are used", maxCount, deletedCount)
	}
	return true, l.state.SetProblem(ctx, codeDeletesHeld, fmt.Sprintf(
		"%d of %d rows have left the source and on_delete.max allows %s, so nothing was deleted; "+
			"restore the rows, or run `syncd approve %s`", missingCount, knownCount, limit, l.spec.Name))
}

// queueTombstones queues the approved keys and, unless isHeld is true, those that are due.
func (l *deleteLoader) queueTombstones(ctx context.Context, isHeld bool) (queuedCount int, err error) {
	loader, err := l.state.NewLoader(ctx, state.LoadOptions{})
	if err != nil {
		return 0, err
	}
	if err := loader.BeginRead(ctx, l.finder.keyColumns, false); err != nil {
		return 0, err
	}
	isReleased := func(entry *ledger.Entry) bool {
		since := entry.MissingSince()
		return isMissing(entry) && (l.isApproved(since) || !isHeld && l.isDue(since))
	}
	unapprovedCount := 0
	err = l.finder.visitUnsharedKeys(ctx, isReleased, func(missing missingKey) error {
		if !l.isApproved(missing.since) {
			unapprovedCount++
		}
		row := missing.key.ToRow(l.plan.Columns)
		return loader.Add(ctx, state.SourceRow{Key: missing.key, Row: row, Tombstone: true})
	})
	if err != nil {
		return 0, err
	}
	if err := l.state.AddToCounter(ctx, deleteCounter, unapprovedCount); err != nil {
		return 0, err
	}
	err = loader.Save(ctx, loader.Cursor())
	return loader.LoadedCount, err
}

// clearDeleteStatus deletes what a job has stored about its missing keys.
func clearDeleteStatus(ctx context.Context, st *state.Job) error {
	return errors.Join(st.ClearProblems(ctx, codeDeletesHeld, codeRowsHidden),
		st.SaveDeleteCheck(ctx, state.DeleteCheck{ApprovedAt: time.Now()}))
}
