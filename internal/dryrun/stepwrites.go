package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"syncd/internal/commit"
	"syncd/internal/render"
)

// samplesPerAction is the maximum number of StepWrites.Samples with one Action.
const samplesPerAction = 3

// StepWrites summarizes what one commit step would send.
type StepWrites struct {
	Step    string `json:"step"`
	Object  string `json:"object"`
	Created int    `json:"created"`
	Updated int    `json:"updated"`
	Deleted int    `json:"deleted"`
	// Unchanged counts the records that need no write.
	Unchanged int `json:"unchanged"`
	// WaitingFor is "delay" or "approval" for the writes that the real run would not yet send.
	WaitingFor string `json:"waiting_for,omitempty"`
	// Fields is sorted by name.
	Fields []FieldCount `json:"fields"`
	// Samples holds the changes with the lowest keys, so it does not depend on the order in which batches complete.
	Samples []Change `json:"samples"`

	// index is the index among the steps of its Result.
	index int
	// mu guards the counts, Fields and Samples.
	mu    sync.Mutex
	write *commit.Write
	// batchCount and bulkRowCount are the batches that the real run would send, and the rows of its bulk loads.
	batchCount, bulkRowCount atomic.Int64
}

// A FieldCount counts the existing records by what a step would do to one field.
type FieldCount struct {
	Field   string `json:"field"`
	Changed int    `json:"changed"`
	// Cleared is a part of Changed.
	Cleared int `json:"cleared"`
	// Kept counts the changes that on_conflict discards.
	Kept int `json:"kept,omitzero"`
}

// countDiff adds diff to Fields. The caller holds w.mu.
func (w *StepWrites) countDiff(diff FieldDiff) {
	index, ok := slices.BinarySearchFunc(w.Fields, diff.Field, func(count FieldCount, name string) int {
		return cmp.Compare(count.Field, name)
	})
	if !ok {
		w.Fields = slices.Insert(w.Fields, index, FieldCount{Field: diff.Field})
	}
	count := &w.Fields[index]
	if diff.IsKept {
		count.Kept++
		return
	}
	count.Changed++
	if diff.isCleared {
		count.Cleared++
	}
}

// addChange is safe for concurrent use.
func (w *StepWrites) addChange(change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, diff := range change.Diffs {
		w.countDiff(diff)
	}
	count := &w.Updated
	switch change.Action {
	case Keep:
		w.Unchanged++
		return
	case Create:
		count = &w.Created
	case Delete:
		count = &w.Deleted
	}
	*count++

	// Comparing lengths first sorts integer keys numerically.
	index, _ := slices.BinarySearchFunc(w.Samples, change, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	w.Samples = slices.Insert(w.Samples, index, change)
	if *count > samplesPerAction {
		firstIndex := slices.IndexFunc(w.Samples, func(sample Change) bool { return sample.Action == change.Action })
		w.Samples = slices.Delete(w.Samples, firstIndex+samplesPerAction, firstIndex+samplesPerAction+1)
	}
}

// formatText returns the samples and the counts by field.
func (w *StepWrites) formatText() string {
	var b strings.Builder
	if len(w.Samples) > 0 {
		fmt.Fprintf(&b, "  %s would send %s to %s%s, such as\n", w.Step,
			render.FormatCount(w.Created+w.Updated+w.Deleted, "record"), w.Object, waitingPhrases[w.WaitingFor])
	}
	for _, sample := range w.Samples {
		action := strings.TrimSpace(string(sample.Action) + " " + sample.ID)
		values := cmp.Or(formatDiffs(sample.Diffs), sample.Fields.String())
		fmt.Fprintf(&b, "    %s\n", render.SanitizeLine(fmt.Sprintf("key %s: %s %.400s", sample.Key, action, values)))
	}
	if len(w.Fields) > 0 {
		fmt.Fprintf(&b, "  %s, by field of %s%s:\n", w.Step, w.Object, waitingPhrases[w.WaitingFor])
	}
	for _, count := range w.Fields {
		line := count.Field + ": " + humanize.Comma(int64(count.Changed)) + " changed"
		if count.Cleared > 0 {
			line += ", " + humanize.Comma(int64(count.Cleared)) + " cleared"
		}
		if count.Kept > 0 {
			line += ", " + humanize.Comma(int64(count.Kept)) + " kept by on_conflict"
		}
		fmt.Fprintf(&b, "    %s\n", render.SanitizeLine(line))
	}
	return b.String()
}

// The values of StepWrites.WaitingFor.
const waitingForDelay, waitingForApproval = "delay", "approval"

var waitingPhrases = map[string]string{
	waitingForDelay: " after on_delete.delay", waitingForApproval: " after `syncd approve`",
}
