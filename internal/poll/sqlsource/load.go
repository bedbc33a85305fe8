package sqlsource

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"syncd/internal/database"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

var orderByClause = regexp.MustCompile(`(?i)\border\s+by\b`)

// errSweepYielded ends a sweep for poll.Request.ShouldYield.
var errSweepYielded = errors.New("the sweep has yielded")

// A loader is one call of Source.Load.
type loader struct {
	source  *Source
	session *database.Session
	sink    poll.Sink
	plan    *readPlan
	cursor  *cursor
	tracker *watermarkTracker
	schema  record.Schema
	// selected is plan.columns, followed by the watermark columns that are not among them.
	selected []database.Column
	// watermarkIndexes holds the index in selected of each watermark column.
	watermarkIndexes []int
	// sequenceIndex is the index of the first watermark column that is a sequence, or -1.
	sequenceIndex int
	// hasPolledFlag is true while the rows end with a column that is 0 if no poll would read the row.
	hasPolledFlag bool
	// accountedReadTime is the session's ReadTime that is in cursor.Sweep.ReadMS, or precedes the sweep.
	accountedReadTime time.Duration
}

func newLoader(source *Source, session *database.Session, plan *readPlan, sink poll.Sink) *loader {
	l := &loader{
		source: source, session: session, sink: sink, plan: plan, cursor: plan.cursor,
		tracker: newWatermarkTracker(source, session, plan.now), selected: slices.Clone(plan.columns),
		sequenceIndex: slices.IndexFunc(source.watermarks, func(c watermarkColumn) bool { return c.isSequence() }),
	}
	for _, c := range plan.columns {
		l.schema = append(l.schema, c.Column)
	}
	for _, c := range source.watermarks {
		if !slices.Contains(l.selected, c.Column) {
			l.selected = append(l.selected, c.Column)
		}
		l.watermarkIndexes = append(l.watermarkIndexes, slices.Index(l.selected, c.Column))
	}
	return l
}

// loadRows sweeps from the beginning if that is due. Otherwise it reads the
// changes, and then resumes any sweep that was interrupted.
func (l *loader) loadRows(ctx context.Context, isSweepRequested bool) error {
	isResumed, err := l.prepareWatermarks(ctx)
	if err != nil {
		return err
	}
	scope, unlock, err := l.decideSweep(ctx, !isResumed || isSweepRequested)
	if err != nil {
		return err
	}
	if unlock != nil {
		defer unlock()
	}
	if scope == poll.Changes {
		return l.readChanges(ctx)
	}
	recentCondition, err := l.buildRecentCondition(ctx)
	if err != nil {
		return err
	}
	if scope == poll.Sweep {
		l.cursor.Sweep.CountsMisses = isResumed && len(l.source.watermarks) > 0 && l.plan.misses != nil
	} else if err := l.readChanges(ctx); err != nil {
		return err
	}
	if err := l.sweepRows(ctx, scope); err != nil {
		return err
	}
	return l.readRecentRows(ctx, recentCondition)
}

// prepareWatermarks resumes from the cursor if it is still valid, and otherwise resets the watermarks.
func (l *loader) prepareWatermarks(ctx context.Context) (isResumed bool, err error) {
	l.tracker.replication, err = l.session.QueryReplication(ctx)
	if err != nil {
		return false, err
	}
	l.cursor.updateReplication(l.tracker.replication, l.plan.now)
	digest := l.source.hashSettings()
	if l.cursor.SettingsDigest == digest {
		isResumed, err = l.tracker.restoreStates(ctx, l.cursor.States)
		if err != nil {
			return false, err
		}
	}
	if isResumed {
		return true, l.tracker.findSafeCandidates(ctx)
	}
	l.cursor.SettingsDigest = digest
	return false, l.tracker.resetStates(ctx)
}

func (l *loader) readChanges(ctx context.Context) error {
	if err := l.sink.Begin(poll.Changes, l.schema); err != nil {
		return err
	}
	condition := l.source.formatBoundCondition(l.session, ">", l.tracker.listReadBounds())
	if err := l.session.Read(ctx, l.selected, l.buildQuery(condition, nil), l.trackAndAddRow); err != nil {
		return err
	}
	return l.completeRead(ctx)
}

// sweepRows reads every row that cursor.Sweep has not reached.
func (l *loader) sweepRows(ctx context.Context, scope poll.Scope) error {
	if err := l.sink.Begin(scope, l.schema); err != nil {
		return err
	}
	// Save the resolved "start: now", so that it does not move if this sweep is interrupted.
	if l.cursor.Start.IsSkipping && l.source.startsNow() {
		if err := l.saveCursor(); err != nil {
			return err
		}
	}
	l.hasPolledFlag = l.cursor.Sweep.CountsMisses && l.plan.misses != nil
	l.accountedReadTime = l.session.ReadTime()
	sweep := l.sweepRanges
	if l.source.keyIndex == nil {
		sweep = l.sweepInOneQuery
	}
	err := sweep(ctx)
	if errors.Is(err, errSweepYielded) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.completeSweep(ctx)
}

// completeSweep saves the end of a sweep, and corrects the watermarks that it has proved wrong.
func (l *loader) completeSweep(ctx context.Context) error {
	if err := l.tracker.lowerRegressedStates(ctx); err != nil {
		return err
	}
	l.accountSweepTime()
	l.sink.CompleteSweep()
	sweep := l.cursor.Sweep
	l.cursor.LastSweptAt, l.cursor.LastSweepMS, l.cursor.Sweep = sweep.StartedAt, sweep.ReadMS, nil
	l.cursor.Start.IsSkipping, l.cursor.Start.Existing = false, nil
	if err := l.completeRead(ctx); err != nil || !l.hasPolledFlag || l.sequenceIndex < 0 {
		return err
	}
	position, ok := l.plan.misses.GetHighestMissed()
	if !ok {
		return nil
	}
	sequence := l.tracker.columns[l.sequenceIndex]
	if err := l.tracker.excludeOutliers(ctx, sequence, watermark.Value(position)); err != nil {
		return err
	}
	return l.saveCursor()
}

func (l *loader) accountSweepTime() {
	l.cursor.Sweep.ReadMS += (l.session.ReadTime() - l.accountedReadTime).Milliseconds()
	l.accountedReadTime = l.session.ReadTime()
}

// sweepInOneQuery sorts by key, in which order the ledger stores rows many times
// faster, unless the job's query has its own order or the server cannot sort wide rows.
func (l *loader) sweepInOneQuery(ctx context.Context) error {
	var orderBy []string
	if l.source.db.SortsWideRows && !orderByClause.MatchString(l.source.spec.Query.Value) {
		orderBy = l.source.listKeyOrder()
	}
	return l.readSweepRows(ctx, "", orderBy)
}

// sweepRanges reads the table in key order, and saves the cursor after each range.
func (l *loader) sweepRanges(ctx context.Context) error {
	index := l.source.keyIndex
	for {
		condition, end, err := index.findNextRange(ctx, l.source, l.session, l.cursor.Sweep.LastKey)
		if err != nil {
			return err
		}
		if err := l.readSweepRows(ctx, condition, listQuotedNames(index.columns)); err != nil {
			return err
		}
		if end == nil {
			break
		}
		l.cursor.Sweep.LastKey = end
		l.accountSweepTime()
		if err := l.saveCursor(); err != nil {
			return err
		}
		// Without a watermark, the next load would begin the sweep again.
		if len(l.source.watermarks) > 0 && l.plan.shouldYield != nil && l.plan.shouldYield() {
			return errSweepYielded
		}
	}
	if index.isNullable {
		return l.readSweepRows(ctx, index.formatHasNull(), nil)
	}
	return nil
}

// readSweepRows selects indexed watermark columns only if start or the count of misses needs them: the
// tracker already has their highest values, and a later poll finds any row above those.
func (l *loader) readSweepRows(ctx context.Context, condition string, orderBy []string) error {
	query := l.buildQuery(condition, orderBy)
	hasUnindexed := slices.ContainsFunc(l.source.watermarks, func(c watermarkColumn) bool { return !c.isIndexed })
	columns, visit := l.plan.columns, l.addRow
	if hasUnindexed || l.source.spec.Start.IsSet() || l.hasPolledFlag && l.sequenceIndex >= 0 {
		columns, visit = l.selected, l.trackAndAddRow
	}
	if l.hasPolledFlag {
		isPolled := l.source.formatBoundCondition(l.session, ">", l.tracker.listCommitted())
		columns = append(slices.Clip(columns), database.NewConditionColumn(isPolled))
	}
	return l.session.Read(ctx, columns, query, visit)
}

func (l *loader) buildQuery(condition string, orderBy []string) database.Select {
	query := l.source.selectRows(l.plan.startCondition, condition)
	query.OrderBy = orderBy
	return query
}

// trackAndAddRow passes the watermark values of a selected row to the tracker, and the rest to the sink.
func (l *loader) trackAndAddRow(row record.Row) error {
	start := &l.cursor.Start
	predatesJob := start.IsSkipping || start.Setting != "" && l.plan.addPredating != nil
	for i, c := range l.tracker.columns {
		cell := row[l.watermarkIndexes[i]]
		v := c.convertValue(cell)
		c.observeValue(v)
		isUnparsable := v == watermark.Lowest && cell.Text != "" // It may be recent.
		predatesJob = predatesJob && v <= start.getHighestSkipped(i, c.watermarkColumn) && !isUnparsable
	}
	switch {
	case predatesJob && start.IsSkipping:
		return l.sink.Skip(row[:len(l.schema)])
	case predatesJob:
		return l.plan.addPredating(row[:len(l.schema)])
	}
	return l.addRow(row)
}

func (l *loader) addRow(row record.Row) error {
	if !l.hasPolledFlag || row[len(row)-1].Text != "0" {
		return l.sink.Add(row[:len(l.schema)])
	}
	position := watermark.Lowest
	if l.sequenceIndex >= 0 {
		position = l.source.watermarks[l.sequenceIndex].convertValue(row[l.watermarkIndexes[l.sequenceIndex]])
	}
	return l.plan.misses.AddUnpolled(row[:len(l.schema)], int64(position))
}

// completeRead advances the watermarks and saves the cursor.
func (l *loader) completeRead(ctx context.Context) error {
	if err := l.tracker.advanceStates(ctx); err != nil {
		return err
	}
	return l.saveCursor()
}

func (l *loader) saveCursor() error {
	l.tracker.storeStates(l.cursor)
	encoded, err := l.cursor.encode()
	if err != nil {
		return err
	}
	return l.sink.Save(encoded)
}
