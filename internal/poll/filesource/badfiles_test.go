package filesource

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"syncd/internal/fault"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// describeBadFiles loads the directory with a new Source, and returns its description.
func (f *fixture) describeBadFiles() string {
	source, err := Open(f.spec, slog.New(slog.DiscardHandler))
	f.requireNoError(err)
	if _, ok := source.DescribeBadFiles(); ok {
		f.Error("DescribeBadFiles is conclusive before a Load")
	}
	err = source.Load(f.Context(), poll.Request{
		Cursor: f.cursor, Columns: f.requiredColumns, ResolveUsages: func() (record.Usages, error) { return nil, nil },
	}, f)
	if !fault.Is(err, fault.Reject) {
		f.requireNoError(err)
	}
	message, _ := source.DescribeBadFiles()
	return message
}

func TestFileThatWasRenamedInRejectedIsStillDescribed(t *testing.T) {
	f := newFixture(t, "")
	f.spec.Files.Value = "a.csv"
	for range 2 {
		f.writeFile("a.csv", "name\nAcme,surplus\n")
		f.describeBadFiles()
	}
	f.requireNoError(os.Remove(f.resolvePath("rejected/a.csv")))
	message := f.describeBadFiles()
	if strings.Count(message, "is malformed") != 1 || !strings.Contains(message, "rejected/a-2") {
		t.Errorf("expected only the second file, actual %q", message)
	}
}

func TestFileThatWasLeftInPlaceIsDescribedUntilItIsCorrected(t *testing.T) {
	f := newFixture(t, "")
	f.writeFile("a.csv", "other\nAcme\n")
	for range 2 {
		message := f.describeBadFiles()
		if !strings.Contains(message, "left in place") {
			t.Errorf("expected a file that was left in place, actual %q", message)
		}
	}
	f.writeFile("a.csv", "name\nAcme\n")
	message := f.describeBadFiles()
	if message != "" {
		t.Errorf("expected no bad file, actual %q", message)
	}
}
