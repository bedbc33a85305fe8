package sqlsource

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"syncd/internal/database"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

// maxUncommittedScanRows is how many of a range's highest rows are searched for uncommitted ones.
const maxUncommittedScanRows = 10_000

// A watermarkTracker advances the watermarks during one load. Before the read,
// the caller calls either resetStates, or restoreStates and findSafeCandidates;
// after a complete read, advanceStates.
type watermarkTracker struct {
	source  *Source
	session *database.Session
	// now is the database's time before any row was read.
	now time.Time
	// replication is the server's state before any row was read.
	replication database.Replication
	columns     []*trackedColumn
}

// A trackedColumn is the progress of one watermark column.
type trackedColumn struct {
	*watermarkColumn
	state watermark.State
	// futureAfter is the value above which a value is in the future or an outlier, and so is not a candidate.
	futureAfter watermark.Value
	// highest is the highest value that this load has seen, up to futureAfter.
	highest watermark.Value
	// safe is the candidate that a complete read commits, or Lowest.
	safe watermark.Value
	// outlierCount counts the values above futureAfter in the current read.
	outlierCount int
}

func (c *trackedColumn) observeValue(v watermark.Value) {
	if v <= c.futureAfter {
		c.highest = max(c.highest, v)
	} else {
		c.outlierCount++
	}
}

func newWatermarkTracker(source *Source, session *database.Session, now time.Time) *watermarkTracker {
	t := &watermarkTracker{source: source, session: session, now: now}
	for i := range source.watermarks {
		c := &source.watermarks[i]
		t.columns = append(t.columns, &trackedColumn{
			watermarkColumn: c, futureAfter: c.rule.ValueAt(now), highest: watermark.Lowest, safe: watermark.Lowest,
		})
	}
	return t
}

// resetStates sets the states for a first load.
func (t *watermarkTracker) resetStates(ctx context.Context) error {
	if len(t.columns) == 0 {
		return nil
	}
	activity, err := t.session.QueryActivity(ctx)
	if err != nil {
		return err
	}
	for _, c := range t.columns {
		c.futureAfter, c.highest = c.rule.ValueAt(t.now), watermark.Lowest
		highest, err := t.source.queryHighest(ctx, t.session, c.watermarkColumn, t.now)
		if err != nil {
			return err
		}
		seen, err := t.session.Now(ctx)
		if err != nil {
			return err
		}
		c.state = c.rule.NewState(highest, seen, t.buildSnapshot(activity))
		if c.state.LowerBound != watermark.Lowest && !activity.Visible {
			uncommitted, err := t.findLowestUncommitted(ctx, c, watermark.Lowest, c.state.LowerBound)
			if err != nil {
				return err
			}
			c.state.Rewind(uncommitted - 1)
		}
	}
	return nil
}

func (t *watermarkTracker) buildSnapshot(activity database.Activity) watermark.TransactionSnapshot {
	snapshot := watermark.TransactionSnapshot{Now: t.now, Oldest: activity.Oldest}
	if snapshot.Oldest.After(t.now) {
		snapshot.Oldest = t.now
	}
	return snapshot
}

// restoreStates adopts saved states. It reports false if they do not fit the
// columns, or if a column has regressed, as when a backup has been restored.
func (t *watermarkTracker) restoreStates(ctx context.Context, states []watermark.State) (bool, error) {
	if len(states) != len(t.columns) {
		return false, nil
	}
	for i, c := range t.columns {
		c.state = states[i]
		if c.state.Outlier != nil {
			c.futureAfter = *c.state.Outlier - 1
		}
		if !c.isIndexed { // Finding its highest value would scan the table.
			continue
		}
		highest, err := t.source.queryHighestUpTo(ctx, t.session, c.watermarkColumn, c.futureAfter)
		if err != nil {
			return false, err
		}
		hasRegressed, err := t.detectRegression(ctx, c, highest)
		if err != nil || hasRegressed {
			return false, err
		}
		if c.isSequence() {
			c.state.Truncate(highest)
		}
		c.highest = highest
	}
	return true, nil
}

// detectRegression reports whether c, whose highest value outside the future is
// highest, has fallen below its committed watermark.
func (t *watermarkTracker) detectRegression(
	ctx context.Context, c *trackedColumn, highest watermark.Value,
) (bool, error) {
	if highest >= c.state.Committed {
		return false, nil
	}
	if c.state.Committed > c.futureAfter {
		return true, nil
	}
	// The row at the watermark may only have been updated to a value in the future.
	hasFutureRow := false
	query := t.source.selectUnfiltered(c.formatComparison(t.session, ">=", c.state.Committed))
	query.Limit = 1
	err := t.session.Read(ctx, []database.Column{c.Column}, query, func(record.Row) error {
		hasFutureRow = true
		return nil
	})
	return !hasFutureRow, err
}

// findSafeCandidates decides which candidates the next complete read commits. It
// queries the open transactions only if a candidate would be safe without any.
func (t *watermarkTracker) findSafeCandidates(ctx context.Context) error {
	idle := watermark.TransactionSnapshot{Now: t.now, Oldest: t.now}
	for _, c := range t.columns {
		replicated := t.findReplicated(c)
		if _, ok := c.rule.FindSafeCandidate(c.state, idle, watermark.Highest); !ok || replicated <= c.state.Committed {
			continue
		}
		activity, err := t.session.QueryActivity(ctx)
		if err != nil {
			return err
		}
		snapshot := t.buildSnapshot(activity)
		safe, ok := c.rule.FindSafeCandidate(c.state, snapshot, watermark.Highest)
		// A query may be too costly to run twice more for the few transactions that activity misses.
		if ok && (t.source.spec.Table.IsSet() || !activity.Visible) {
			uncommitted, err := t.findLowestUncommitted(ctx, c, c.state.Committed, safe)
			if err != nil {
				return err
			}
			safe, _ = c.rule.FindSafeCandidate(c.state, snapshot, uncommitted)
		}
		c.safe = min(safe, replicated)
	}
	return nil
}

// findLowestUncommitted returns the lowest value in (after, upTo] that an open transaction
// has written, or Highest, by comparing a dirty read with a normal one. It needs no
// privilege, and also finds a transaction whose listed start is later than its values.
func (t *watermarkTracker) findLowestUncommitted(
	ctx context.Context, c *trackedColumn, after, upTo watermark.Value,
) (watermark.Value, error) {
	if !t.source.db.DirtyReads {
		return watermark.Highest, nil
	}
	keyLength := len(t.source.key)
	columns := append(slices.Clone(t.source.key), c.Column)
	splitRow := func(row record.Row) (keyDigest uint64, v watermark.Value) {
		return xxh3.HashString(string(row[:keyLength].Key())), c.convertValue(row[keyLength])
	}
	uncommitted := map[uint64]watermark.Value{}
	findLowest := func() watermark.Value {
		lowest := watermark.Highest
		for _, v := range uncommitted {
			lowest = min(lowest, v)
		}
		return lowest
	}

	query := t.source.selectRows(c.formatComparison(t.session, ">", after), c.formatComparison(t.session, "<=", upTo))
	query = c.selectHighest(t.session, query, maxUncommittedScanRows)
	err := t.session.ReadUncommitted(ctx, columns, query, func(row record.Row) error {
		key, v := splitRow(row)
		if _, ok := uncommitted[key]; !ok && v != watermark.Lowest {
			uncommitted[key] = v
		}
		return nil
	})
	if err != nil || len(uncommitted) == 0 {
		return watermark.Highest, err
	}
	query = t.source.selectRows(c.formatComparison(t.session, ">=", findLowest()))
	err = t.session.Read(ctx, columns, query, func(row record.Row) error {
		key, v := splitRow(row)
		if v >= uncommitted[key] {
			delete(uncommitted, key)
		}
		return nil
	})
	return findLowest(), err
}

// listReadBounds returns the value of each column above which a read for changes begins.
func (t *watermarkTracker) listReadBounds() []watermark.Value {
	bounds := make([]watermark.Value, len(t.columns))
	for i, c := range t.columns {
		bounds[i] = c.state.LowerBound
		// LowerBound relies on the clock, which a replica's rows may lag.
		mayLag := t.isReplica() && !c.isSequence() && c.state.Committed != watermark.Lowest
		if c.safe != watermark.Lowest || mayLag {
			bounds[i] = c.state.Committed
		}
	}
	return bounds
}

// listCommitted returns the committed watermark of each column.
func (t *watermarkTracker) listCommitted() []watermark.Value {
	values := make([]watermark.Value, len(t.columns))
	for i, c := range t.columns {
		values[i] = c.state.Committed
	}
	return values
}

// advanceStates commits the safe candidates, and adds the highest values as new candidates.
func (t *watermarkTracker) advanceStates(ctx context.Context) (err error) {
	var seen time.Time
	for _, c := range t.columns {
		if c.safe > c.state.Committed {
			c.state.Advance(c.safe)
		}
		if c.outlierCount > watermark.MaxOutliers {
			c.state.Outlier = nil
		}
		c.outlierCount = 0
		if c.highest <= c.state.HighestSeen() {
			continue
		}
		if seen.IsZero() {
			seen, err = t.session.Now(ctx)
			if err != nil {
				return err
			}
		}
		c.state.Observe(c.highest, seen)
	}
	return nil
}

// storeStates sets cursor.States and cursor.Watermark.
func (t *watermarkTracker) storeStates(cursor *cursor) {
	var highestValues []string
	cursor.States = nil
	for _, c := range t.columns {
		cursor.States = append(cursor.States, c.state)
		if c.state.HighestSeen() != watermark.Lowest {
			highestValues = append(highestValues, c.formatValue(c.state.HighestSeen()))
		}
	}
	cursor.Watermark = strings.Join(highestValues, ", ")
}
