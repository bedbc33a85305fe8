package trace

import (
	"context"
	"fmt"
	"io"
	"time"

	"syncd/internal/audit"
	"syncd/internal/record"
)

// maxChangeCount bounds Trace.Changes.
const maxChangeCount = 50

// readChanges sets t.Changes and t.EarlierChangeCount.
func (tr *tracer) readChanges(ctx context.Context, t *Trace, key record.Key) error {
	t.Changes = []audit.Change{}
	for change, err := range audit.ReadChanges(ctx, tr.state, audit.Filter{Key: key}) {
		if err != nil {
			return err
		}
		t.Changes = append(t.Changes, change)
		if len(t.Changes) > maxChangeCount {
			t.Changes = t.Changes[1:]
			t.EarlierChangeCount++
		}
	}
	return nil
}

func printChanges(w io.Writer, t *Trace) {
	switch {
	case t.EarlierChangeCount > 0:
		printHeading(w, fmt.Sprintf("Changes, after %d that `syncd changes %s --key` lists:", t.EarlierChangeCount, t.Job))
	case len(t.Changes) > 0:
		printHeading(w, "Changes:")
	}
	for _, change := range t.Changes {
		printRow(w, "  "+change.Time.Format(time.RFC3339), "run "+change.Run, change.Describe())
	}
}
