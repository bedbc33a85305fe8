// Package watermark decides which values of a watermark column a poll need not read again. It does no
// I/O.
//
// A read can miss a row in two ways: the row belongs to a transaction that is still open, or it will
// be written later in the current tick, the second or day in which rows receive the same value. The
// highest value that a read sees is therefore only a Candidate. It becomes State.Committed once those
// transactions and that tick have ended, and a later read has covered the range again.
package watermark

import (
	"math"
	"slices"
	"time"
)

// A Value is a value of a watermark column, in the unit of its ColumnKind.
type Value int64

// The bounds of every Scale.
const (
	Lowest  Value = math.MinInt64
	Highest Value = math.MaxInt64
)

const (
	maxCandidates = 16
	// sequenceMargin is how far below its first candidate a Sequence is read until that candidate is
	// safe.
	sequenceMargin = 1000
)

// A Candidate is a value that may become State.Committed.
type Candidate struct {
	Value Value `json:"value"`
	// Seen is the database's time at the end of the read that first saw Value.
	Seen time.Time `json:"seen"`
}

// A State is the progress of one column. Its JSON is stored format.
type State struct {
	// Committed is the value at or below which every row has been read.
	Committed Value `json:"mark"`
	// LowerBound is the value above which polls read while no candidate is safe. It exceeds Committed
	// only after a first load, so that each poll need not read the whole table again.
	LowerBound Value `json:"floor"`
	// Candidates ascend in Value and in Seen.
	Candidates []Candidate `json:"candidates,omitempty"`
	// Outlier, if set, is the lowest of a Sequence's high outliers. Neither it nor a higher value is a candidate.
	Outlier *Value `json:"outlier,omitzero"`
}

// A TransactionSnapshot describes the database's open transactions at the time Now.
type TransactionSnapshot struct {
	Now time.Time
	// Oldest is when the oldest open transaction or running statement began. It is Now if there is
	// none, and zero if it is unknown.
	Oldest time.Time
}

// A Rule holds the settings by which the State of one column advances.
type Rule struct {
	Scale
	// Overlap is the longest that a value may be computed before its transaction begins.
	Overlap time.Duration
	// MaxTransactionWait is the longest that a transaction can delay a candidate. Zero means no limit.
	MaxTransactionWait time.Duration
}

// NewState returns the state before a first load. highest is the highest value that was not in the
// future at snapshot.Now, or Lowest, and seen is when the query for it ended.
func (r Rule) NewState(highest Value, seen time.Time, snapshot TransactionSnapshot) State {
	s := State{Committed: Lowest, LowerBound: Lowest}
	if highest == Lowest {
		return s
	}
	s.Observe(highest, seen)
	if r.Kind == Sequence {
		s.LowerBound = subtractMargin(highest)
		return s
	}
	oldest, tick := r.findOldestStart(snapshot), r.computeTick(highest)
	if oldest.IsZero() {
		oldest = snapshot.Now
	} else {
		// Counting back from highest, not from the clock, is also safe if the values lag the clock.
		lookback := snapshot.Now.Sub(oldest) + r.Overlap
		s.Committed = r.findLowestFrom(r.findFirstInstant(highest).Add(-lookback)) - tick
	}
	s.LowerBound = max(s.Committed, min(highest, r.findLowestFrom(oldest.Add(-r.Overlap))-tick))
	return s
}

// FindSafeCandidate returns the highest candidate below limit that may become Committed after a
// complete read that begins after snapshot was taken. limit is the lowest value known to be
// uncommitted, or Highest.
func (r Rule) FindSafeCandidate(s State, snapshot TransactionSnapshot, limit Value) (Value, bool) {
	for _, c := range slices.Backward(s.Candidates) {
		safeAt := maxTime(c.Seen, r.findTickEnd(c)).Add(r.Overlap)
		isOverdue := r.MaxTransactionWait > 0 && snapshot.Now.Add(-r.MaxTransactionWait).After(safeAt)
		if isOverdue || c.Value < limit && snapshot.Oldest.After(safeAt) {
			return c.Value, true
		}
	}
	return Lowest, false
}

// findOldestStart returns snapshot.Oldest, limited to MaxTransactionWait before snapshot.Now.
func (r Rule) findOldestStart(snapshot TransactionSnapshot) time.Time {
	if r.MaxTransactionWait == 0 {
		return snapshot.Oldest
	}
	return maxTime(snapshot.Oldest, snapshot.Now.Add(-r.MaxTransactionWait))
}

// Advance commits a safe candidate. The caller has completed a read of the values above Committed.
func (s *State) Advance(safe Value) {
	s.Committed, s.LowerBound = safe, safe
	s.Candidates = slices.DeleteFunc(s.Candidates, func(c Candidate) bool { return c.Value <= safe })
}

// Observe adds v as a candidate if it exceeds HighestSeen. v must not be in the future.
func (s *State) Observe(v Value, seen time.Time) {
	if v <= s.HighestSeen() {
		return
	}
	s.Candidates = append(s.Candidates, Candidate{v, seen})
	if len(s.Candidates) <= maxCandidates {
		return
	}
	// Drop the candidate whose neighbors are closest in time, so that Committed advances in even steps.
	gap := func(i int) time.Duration { return s.Candidates[i+1].Seen.Sub(s.Candidates[i-1].Seen) }
	densest := 1
	for i := 2; i < maxCandidates; i++ {
		if gap(i) < gap(densest) {
			densest = i
		}
	}
	s.Candidates = slices.Delete(s.Candidates, densest, densest+1)
}

// Rewind lowers Committed and LowerBound to v, because rows above v may still appear.
func (s *State) Rewind(v Value) {
	s.Committed, s.LowerBound = min(s.Committed, v), min(s.LowerBound, v)
}

// Truncate is like Rewind, but also drops the candidates above highest. It is for a Sequence that has
// regressed and will assign their values again.
func (s *State) Truncate(highest Value) {
	s.Rewind(highest)
	s.Candidates = slices.DeleteFunc(s.Candidates, func(c Candidate) bool { return c.Value > highest })
}

// HighestSeen returns the highest value seen so far, or Lowest.
func (s *State) HighestSeen() Value {
	n := len(s.Candidates)
	if n > 0 {
		return s.Candidates[n-1].Value
	}
	return s.Committed
}

func subtractMargin(v Value) Value { return max(v, Lowest+sequenceMargin) - sequenceMargin }

func maxTime(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
