package watermark

import "time"

const (
	// MaxOutliers is the most rows that may lie at or above State.Outlier. More are the sequence itself.
	MaxOutliers = 1000
	// minOutlierGap is the least distance between an outlier and the value below it.
	minOutlierGap = 100
)

// Lower moves s back after a sweep has shown that the column continues from highest, which may be Lowest. seen is
// the database's time after highest was read.
func (r Rule) Lower(s *State, highest Value, seen time.Time) {
	s.Truncate(highest)
	s.Rewind(r.NewState(highest, seen, TransactionSnapshot{Now: seen, Oldest: seen}).LowerBound)
	s.Observe(highest, seen)
}

// FindOutlier looks for high outliers in a Sequence, after polls have missed a row with the value missed. above
// holds the higher values in ascending order: all of them, or more than MaxOutliers. It returns the lowest outlier
// and the value below it.
func FindOutlier(missed Value, above []Value) (outlier, below Value, found bool) {
	if len(above) > MaxOutliers {
		return 0, 0, false
	}
	below = missed
	for _, v := range above {
		if uint64(v-below) >= minOutlierGap {
			return v, below, true
		}
		below = v
	}
	return 0, 0, false
}
