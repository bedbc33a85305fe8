package verify

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/render"
)

// A State is the result of comparing a target record with its source row.
type State string

// The states that are not differences.
const (
	Agrees    State = "agrees"
	Exists    State = "exists"    // the record was found, but its fields were not compared
	Deleted   State = "deleted"   // the step deletes the record, and it was not found
	Unchecked State = "unchecked" // the record cannot be looked up
	Edited    State = "edited"    // fields were edited in the target, and the source has not changed them
	Removed   State = "removed"   // the record was deleted in the target, and on_missing is skip
)

// The states that are differences.
const (
	Differs   State = "differs"
	Missing   State = "missing"
	Undeleted State = "undeleted" // the step deletes the record, but it was found
	Ambiguous State = "ambiguous" // several records have the key
	Claimed   State = "claimed"   // another row has the record
	Outdated  State = "outdated"  // the record was inserted for what may have been another row with the key
	Orphaned  State = "orphaned"  // the record's row has left the source, or where excludes it
)

var statePhrases = map[State]string{
	Agrees: "agrees", Exists: "exists", Deleted: "is deleted, as it should be", Unchecked: "cannot be checked",
	Differs: "differs", Missing: "is missing", Undeleted: "should have been deleted", Ambiguous: "is ambiguous",
	Claimed: "belongs to another row", Outdated: "describes an earlier row", Orphaned: "has no row",
	Edited: "was edited in the target", Removed: "was deleted in the target, which on_missing allows",
}

// A Finding is the result for one source key, commit step and for_each item.
type Finding struct {
	Key    string  `json:"key"`
	Step   string  `json:"step"`
	Object string  `json:"object"`
	ID     string  `json:"id,omitempty"`
	State  State   `json:"state"`
	Fields []Field `json:"fields,omitempty"`
	// Unsent is true if the job has yet to send the row as it is now.
	Unsent bool `json:"unsent,omitzero"`
	// Repaired is true if the difference no longer exists. State and Fields are from before the repair.
	Repaired bool `json:"mended,omitzero"`
	// WouldRepair is true if the repair that a dry run previews would write the record.
	WouldRepair bool `json:"would_mend,omitzero"`
	// Reason says why the record was not compared, or not repaired.
	Reason string `json:"reason,omitempty"`

	stage *commitStage
}

// IsDifference reports whether the target is known to disagree with the source.
func (f *Finding) IsDifference() bool {
	return slices.Contains([]State{Differs, Missing, Undeleted, Ambiguous, Claimed, Outdated, Orphaned}, f.State)
}

// IsRepairable reports whether `syncd verify --repair` would write the record.
func (f *Finding) IsRepairable() bool { return f.IsDifference() && f.Reason == "" }

// IsTargetEdit reports whether the record was edited or deleted in the target, in a way that the job allows.
func (f *Finding) IsTargetEdit() bool { return f.State == Edited || f.State == Removed }

// listRepairableFields returns the indexes of the fields that a repair writes.
func (f *Finding) listRepairableFields() []int {
	var indexes []int
	for i, field := range f.Fields {
		if field.isDifference() && f.stage.write.Fields[i].Updateable {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Summary returns the record and its state as a phrase, such as "Account 001… differs".
func (f *Finding) Summary() string {
	if f.State == Missing && f.ID == "" {
		return render.SanitizeLine(f.Object) + " has no record for this row"
	}
	return render.SanitizeLine(strings.TrimSpace(f.Object+" "+f.ID) + " " + statePhrases[f.State])
}

// String returns the lines that `syncd verify` prints for the finding.
func (f *Finding) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "key %s, %s: %s\n", render.SanitizeLine(f.Key), f.Step, f.describeOutcome())
	for _, field := range f.Fields {
		if !field.Differs {
			continue
		}
		fmt.Fprintf(&b, "  %s: the source gives %s, the target holds %s",
			field.Name, FormatValue(field.Expected), FormatValue(field.Actual))
		if field.IsEdited {
			b.WriteString(" (edited in the target)")
		}
		b.WriteByte('\n')
	}
	if f.Reason != "" {
		fmt.Fprintf(&b, "  %s\n", render.SanitizeLine(f.Reason))
	}
	return b.String()
}

// describeOutcome is Summary with the result of any repair.
func (f *Finding) describeOutcome() string {
	switch {
	case f.Repaired && f.State == Missing:
		text := "its record in " + f.Object + " was missing; repaired"
		if f.ID != "" {
			text += " as " + render.SanitizeLine(f.ID)
		}
		return text
	case f.Repaired:
		return f.Summary() + "; repaired"
	case f.WouldRepair:
		return f.Summary() + "; would be repaired"
	case f.Unsent:
		return f.Summary() + "; the job has not read the row as it is now"
	}
	return f.Summary()
}

// A Field is the comparison of one field of a record.
type Field struct {
	Name string
	// Expected is Absent if it is unknown or is not to be written, and Actual if it cannot be read.
	Expected, Actual record.Value
	Differs          bool
	// Exemption, if set, is why the field is not compared.
	Exemption string
	// IsEdited is true if the field differs although the source has not changed it since its last delivery.
	IsEdited bool

	// isTolerated is true if an edit of the field is no difference.
	isTolerated bool
}

func (f Field) isDifference() bool { return f.Differs && !f.isTolerated }

// MarshalJSONTo encodes each value as a string or null, and omits one that is Absent.
func (f Field) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, struct {
		Name      string    `json:"name"`
		Expected  jsonValue `json:"source,omitzero"`
		Actual    jsonValue `json:"target,omitzero"`
		Differs   bool      `json:"differs"`
		IsEdited  bool      `json:"edited,omitzero"`
		Exemption string    `json:"spared,omitempty"`
	}{f.Name, jsonValue(f.Expected), jsonValue(f.Actual), f.Differs, f.IsEdited, f.Exemption})
}

type jsonValue record.Value

func (v jsonValue) IsZero() bool { return v.Kind == record.Absent }

func (v jsonValue) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if v.Kind == record.Null {
		return encoder.WriteToken(jsontext.Null)
	}
	return encoder.WriteToken(jsontext.String(redact.String(record.Value(v).String())))
}

// maxValueLength is the number of characters after which FormatValue truncates.
const maxValueLength = 120

// FormatValue returns a value for display: redacted, on one line, and quoted if it is text or long.
func FormatValue(v record.Value) string {
	text := redact.String(v.String())
	switch {
	case v.IsNull():
		return "NULL"
	case v.Kind == record.Absent:
		return "-"
	case v.Kind != record.Text && v.Kind != record.JSON && len(text) <= maxValueLength:
		return render.SanitizeLine(text)
	case utf8.RuneCountInString(text) > maxValueLength:
		return fmt.Sprintf("%.*q…", maxValueLength, text)
	}
	return fmt.Sprintf("%q", text)
}
