package watermark

import (
	"testing"
	"time"
)

func TestReplicatedByValues(t *testing.T) {
	start := time.Date(2024, 3, 1, 10, 0, 0, 0, time.UTC)
	at := func(offset time.Duration) Value { return Value(start.Add(offset).UnixMicro()) }
	for _, c := range []struct {
		name       string
		kind       ColumnKind
		candidates []Candidate
		expected   Value
	}{
		{"time", Instant, []Candidate{{at(0), start.Add(time.Hour)}}, at(-time.Minute - time.Second)},
		{"date", WallClock, []Candidate{{at(-10 * time.Hour), start}}, at(-34*time.Hour - time.Minute)},
		{"no newer ID", Sequence, []Candidate{{5000, start}}, Lowest},
		{"newer ID within overlap", Sequence, []Candidate{{5000, start}, {9000, start.Add(time.Minute)}}, Lowest},
		{"next ID after a pause", Sequence, []Candidate{{5000, start}, {5001, start.Add(time.Hour)}}, 4001},
		{"many newer IDs", Sequence, []Candidate{{5000, start}, {9000, start.Add(time.Hour)}}, 5000},
	} {
		rule := Rule{Kind: c.kind, Zone: time.UTC, Overlap: time.Minute}
		actual := rule.FindReplicatedByValues(State{Candidates: c.candidates})
		if actual != c.expected {
			t.Errorf("%s: actual %d, expected %d", c.name, actual, c.expected)
		}
	}
}
