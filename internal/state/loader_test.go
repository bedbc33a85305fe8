package state

import (
	"slices"
	"strings"
	"testing"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// loadRead makes one read of rows that all have one key, and returns the loader.
// Each character is a row with that text; "-" is a tombstone, and an upper-case
// letter is a row from before the job's start.
func loadRead(t *testing.T, job *Job, options LoadOptions, rows string) *Loader {
	t.Helper()
	loader, err := job.NewLoader(t.Context(), options)
	requireNoError(t, err)
	requireNoError(t, loader.BeginRead(t.Context(), []string{"text"}, true))
	for character := range strings.SplitSeq(rows, "") {
		text := strings.ToLower(character)
		requireNoError(t, loader.Add(t.Context(), SourceRow{
			Key: record.NewKey("key"), Row: record.Row{record.TextValue(text)}, RowHash: uint64(text[0]) << 1,
			BeforeStart: text != character, Tombstone: text == "-",
		}))
	}
	requireNoError(t, loader.Save(t.Context(), nil))
	return loader
}

// completeQueuedRecord completes the queue's only record, if any, and returns
// its failure code, "tombstone" or its text.
func completeQueuedRecord(t *testing.T, job *Job) (description string) {
	t.Helper()
	queue := job.Queue(record.Schema{{Name: "text"}})
	for records, err := range queue.ReadBlocks(t.Context(), ledger.AllBlocks) {
		requireNoError(t, err)
		for _, r := range records {
			switch {
			case r.Failure != nil:
				description += r.Failure.Code
			case r.Tombstone:
				description += "tombstone"
			default:
				description += r.Row[0].Text
			}
		}
		requireNoError(t, queue.SaveCheckpoint(t.Context(), &ledger.Checkpoint{Completed: records}))
	}
	return description
}

func TestLoaderDecisions(t *testing.T) {
	const duplicate = "DUPLICATE_KEY"
	tracked, readOnce := LoadOptions{TrackReads: true}, LoadOptions{TrackReads: true, ReadOnce: true}
	// expected has the record that each read leaves in the queue.
	tests := map[string]struct {
		options         LoadOptions
		reads, expected []string
	}{
		"changes":                  {LoadOptions{}, []string{"a", "a", "b", "a"}, []string{"a", "", "b", "a"}},
		"changes, tracked":         {tracked, []string{"a", "a", "b", ""}, []string{"a", "", "b", ""}},
		"untracked: last row wins": {LoadOptions{}, []string{"ab", "b"}, []string{"b", ""}},
		"equal rows":               {tracked, []string{"aa", "aa"}, []string{"a", ""}},
		"duplicate persists":       {tracked, []string{"ab", "ab", "cba"}, []string{duplicate, "", ""}},
		"duplicate appears":        {tracked, []string{"a", "ab"}, []string{"a", duplicate}},
		"duplicate is resolved":    {tracked, []string{"abc", "b", "b"}, []string{duplicate, "b", ""}},
		"duplicates become equal":  {tracked, []string{"ab", "aa"}, []string{duplicate, "a"}},
		"duplicate is deleted":     {tracked, []string{"ab", "-"}, []string{duplicate, "tombstone"}},
		"duplicate, read once":     {readOnce, []string{"ab", "ab", "a"}, []string{duplicate, duplicate, "a"}},
		"before start":             {LoadOptions{}, []string{"A", "a", "b"}, []string{"", "", "b"}},
		"before start, known key":  {tracked, []string{"A", "B"}, []string{"", "b"}},
		"tombstones":               {tracked, []string{"a", "-", "-", "a"}, []string{"a", "tombstone", "", "a"}},
	}
	store := openJob(t, t.TempDir()).store
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			job, err := store.OpenJob(t.Context(), name, "")
			requireNoError(t, err)
			var actual []string
			for _, rows := range test.reads {
				loader := loadRead(t, job, test.options, rows)
				if loader.LoadedCount+loader.UnchangedCount != len(rows) {
					t.Errorf("read %q: %d loaded and %d unchanged", rows, loader.LoadedCount, loader.UnchangedCount)
				}
				actual = append(actual, completeQueuedRecord(t, job))

				summary, err := job.ReadSummary(t.Context())
				requireNoError(t, err)
				entries, err := job.ReadEntries(t.Context(), []record.Key{record.NewKey("key")})
				requireNoError(t, err)
				if summary.QueuedCount != 0 || (summary.RejectCount == 1) != entries[0].HasDuplicateKey() {
					t.Errorf("read %q: %d queued and %d rejects for %+v",
						rows, summary.QueuedCount, summary.RejectCount, entries[0])
				}
				expectedSwept := rows != "" && rows != "-"
				if test.options.TrackReads && loader.WasSwept(&entries[0]) != expectedSwept {
					t.Errorf("read %q: WasSwept = %t", rows, !expectedSwept)
				}
			}
			if !slices.Equal(actual, test.expected) {
				t.Errorf("queued records = %q, expected %q", actual, test.expected)
			}
		})
	}
}
