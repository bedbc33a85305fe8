package poll

import "syncd/internal/record"

// A MissCounter finds the changes that polls have missed, among the rows of a sweep.
type MissCounter interface {
	// AddUnpolled replaces Sink.Add for a row that no poll would read. If the row has changed, it was missed.
	// position is a number of the source's choice, such as its watermark value.
	AddUnpolled(row record.Row, position int64) error
	// GetHighestMissed returns the highest position of a missed row as of the last Sink.Save, if there is one.
	GetHighestMissed() (position int64, ok bool)
}
