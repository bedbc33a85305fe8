package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"syncd/internal/record"
)

// observeValues observes a row with the values that text separates with commas.
func observeValues(entry *Entry, text string) {
	var row record.Row
	for value := range strings.SplitSeq(text, ",") {
		row = append(row, record.TextValue(value))
	}
	entry.Observe(Observation{Digest: NewDigest(xxh3.HashString(text)), Signature: NewSignature(row)})
}

func TestKeyReuse(t *testing.T) {
	// The entry has inserted the row "a,b,c". "missing" is a sweep without it, and "tombstone" a run of on_delete.
	for events, expected := range map[string]bool{
		"a,b,x":                  false,
		"a,b,x a,y,x z,y,x":      false,
		"a,b,c,d,e,f":            false,
		"a,,":                    false,
		"a,x,y":                  true,
		"x,y,z x,y,w":            true,
		"x,y,z a,b,c":            false,
		"missing a,b,c a,b,x":    false,
		"missing a,b,x":          true,
		"tombstone a,b,c":        false,
		"tombstone a,b,x":        true,
		"unsigned x,y,z":         false,
		"unsigned missing x,b,c": true,
		"unsigned missing a,b,c": false,
	} {
		var entry Entry
		observeValues(&entry, "a,b,c")
		var history History
		history.MarkApplied(Write{Spec: &WriteSpec{Step: 1}, Version: 1}, record.Result{ID: "id", Created: true})
		entry.SetHistory(&history)
		for event := range strings.FieldsSeq(events) {
			switch event {
			case "missing":
				entry.MarkMissing(time.Now())
			case "tombstone":
				entry.Observe(Observation{Digest: TombstoneDigest})
			case "unsigned":
				entry.signature = ""
			default:
				observeValues(&entry, event)
			}
			decoded, err := DecodeEntry("", entry.Encode())
			assertEqual(t, "error of DecodeEntry", err, nil)
			assertEqual(t, "decoded entry", decoded, entry)
		}
		assertEqual(t, "IsKeyReused after "+events, entry.IsKeyReused(), expected)
	}
}
