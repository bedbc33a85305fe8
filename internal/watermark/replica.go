package watermark

import "time"

// FindReplicatedByPosition returns the highest candidate whose rows have all reached a replica, or Lowest. The
// replica has applied every commit up to the time appliedUntil, which is zero if it is unknown.
func (r Rule) FindReplicatedByPosition(s State, now, appliedUntil time.Time) Value {
	v, _ := r.FindSafeCandidate(s, TransactionSnapshot{Now: now, Oldest: appliedUntil}, Highest)
	return v
}

// FindReplicatedByValues returns a value up to which every row has reached a replica, or Lowest. A replica applies
// commits in order, so the highest value seen proves the arrival of the rows that were written Overlap before it.
// The result need not be a candidate.
func (r Rule) FindReplicatedByValues(s State) Value {
	if len(s.Candidates) == 0 {
		return Lowest
	}
	newest := s.Candidates[len(s.Candidates)-1]
	if r.Kind != Sequence {
		return r.findLowestFrom(r.findFirstInstant(newest.Value).Add(-r.Overlap)) - r.computeTick(newest.Value)
	}
	// A Sequence value does not say when it was written: it may arrive late only because the replica paused.
	v := r.FindReplicatedByPosition(s, newest.Seen, newest.Seen)
	return min(v, subtractMargin(newest.Value))
}
