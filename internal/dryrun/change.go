package dryrun

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/targets"
)

// An Action is what a run would do with a record.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Filter Action = "filter"
	Reject Action = "reject"
	// Keep is for a record that a commit accepts but does not need to write.
	Keep Action = "keep"
)

// A Change is one predicted write.
type Change struct {
	// Key is the source key.
	Key    string `json:"key"`
	Action Action `json:"action"`
	// ID is that of the existing target record.
	ID     string  `json:"id,omitempty"`
	Fields Payload `json:"fields"`
	// Diffs is empty for a create and a delete.
	Diffs []FieldDiff `json:"changes,omitempty"`
}

// A FieldDiff is the value of a field in the before-image, and the source's value.
type FieldDiff struct {
	Field string `json:"field"`
	// Old is nil if the field cannot be read.
	Old jsontext.Value `json:"old,omitzero"`
	New jsontext.Value `json:"new"`
	// IsKept is true if on_conflict keeps Old.
	IsKept bool `json:"kept,omitzero"`

	isCleared bool
}

// listFieldDiffs returns the fields of edits.
func listFieldDiffs(edits []ledger.Edit) []FieldDiff {
	var diffs []FieldDiff
	for _, edit := range edits {
		for _, change := range edit.Fields {
			diff := FieldDiff{
				Field: change.Field, New: jsontext.Value(formatJSONValue(change.New)),
				IsKept: edit.Action == ledger.Keep, isCleared: targets.IsBlank(change.New),
			}
			if change.Old.Kind != record.Absent {
				diff.Old = jsontext.Value(formatJSONValue(change.Old))
			}
			diffs = append(diffs, diff)
		}
	}
	return diffs
}

// formatDiffs returns diffs as `Name: "old" -> "new"; City: null -> "new"`. An unreadable value is "?".
func formatDiffs(diffs []FieldDiff) string {
	terms := make([]string, len(diffs))
	for i, diff := range diffs {
		terms[i] = diff.Field + ": " + cmp.Or(string(diff.Old), "?") + " -> " + string(diff.New)
		if diff.IsKept {
			terms[i] += " (not written: on_conflict)"
		}
	}
	return strings.Join(terms, "; ")
}

// A Payload is the values that a write sends.
type Payload struct {
	fields []*targets.Field
	row    record.Row
}

// MarshalJSON returns the result of String.
func (p Payload) MarshalJSON() ([]byte, error) { return []byte(p.String()), nil }

// String returns a JSON object with the fields in the job's order. Secrets are redacted.
func (p Payload) String() string {
	var members []string
	for i, value := range p.row {
		if value.Kind != record.Absent {
			members = append(members, quoteJSON(p.fields[i].Name)+": "+formatJSONValue(value))
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func formatJSONValue(value record.Value) string {
	text := redact.String(value.String())
	switch {
	case value.IsNull():
		return "null"
	case (value.Kind == record.Bool || value.Kind.IsNumeric()) && jsontext.Value(text).IsValid():
		return text
	}
	return quoteJSON(text)
}

func quoteJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // The error only reports that invalid UTF-8 was replaced.
	return string(quoted)
}
