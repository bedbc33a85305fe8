package salesforce

import (
	"encoding/json/jsontext"
	"strings"

	"syncd/internal/record"
	"syncd/internal/targets"
)

// csvNull clears a field in a Bulk job, where an empty cell leaves it unchanged.
const csvNull = "#N/A"

// A column encodes one field of a write, as JSON for a collection or as CSV for a Bulk job.
type column struct {
	*targets.Field
	// rowIndex is the index of the field's value in a row.
	rowIndex int
	// isIdentifier is set for keys and IDs, which are sent trimmed, as the org stores them.
	isIdentifier bool
	// isParentKey is set if the value is the key of a parent record.
	isParentKey bool
	// jsonPrefix and jsonSuffix enclose a value, and jsonNull replaces all three
	// for a blank one. jsonPrefix and jsonNull begin with a comma.
	jsonPrefix, jsonSuffix, jsonNull string
	// jsonIDPrefix precedes a record.ParentID in place of jsonPrefix.
	jsonIDPrefix string
}

func newColumn(f *targets.Field, rowIndex int) column {
	prefix, null := `,"`+f.Name+`":`, "null"
	if f.Type == targets.Bool {
		null = "false" // A checkbox cannot be null.
	}
	return column{Field: f, rowIndex: rowIndex, isIdentifier: isIDField(f), jsonPrefix: prefix, jsonNull: prefix + null}
}

func newParentColumn(f *targets.Field, rowIndex int, path *parentPath) column {
	attributes := ""
	if path.isPolymorphic() {
		attributes = `"attributes":{"type":"` + path.parent.Name + `"},`
	}
	return column{
		Field:        f,
		rowIndex:     rowIndex,
		isIdentifier: true,
		isParentKey:  true,
		jsonPrefix:   `,"` + path.reference.Relationship + `":{` + attributes + `"` + path.field.Name + `":`,
		jsonSuffix:   "}",
		jsonNull:     `,"` + path.reference.Name + `":null`,
		jsonIDPrefix: `,"` + path.reference.Name + `":`,
	}
}

// isFreeText reports whether a value may contain any character.
func (c *column) isFreeText() bool {
	return c.Type == targets.Text || c.Type == targets.Choices || c.Type == targets.Any
}

// isStoredAsNull reports whether the org would store v as null.
func isStoredAsNull(v record.Value) bool { return trimASCIISpace(v.Text) == "" }

// appendJSON appends a comma and the object member that sets the field to v, unless v is Absent.
func (c *column) appendJSON(b []byte, v record.Value) []byte {
	switch {
	case v.Kind == record.Absent:
		return b
	case isStoredAsNull(v):
		return append(b, c.jsonNull...)
	}
	if id, ok := v.ParentID(); ok {
		b, _ = jsontext.AppendQuote(append(b, c.jsonIDPrefix...), id) // The ID is from a JSON response.
		return b
	}
	text := formatValue(c.Field, v)
	if c.isIdentifier {
		text = trimASCIISpace(text)
	}
	b = append(b, c.jsonPrefix...)
	if c.Type == targets.Number || c.Type == targets.Bool {
		b = append(b, text...)
	} else {
		b, _ = jsontext.AppendQuote(b, text) // Convert has rejected invalid UTF-8.
	}
	return append(b, c.jsonSuffix...)
}

// supportsCSV reports whether appendCSV has the same effect for v as appendJSON.
func (c *column) supportsCSV(v record.Value) bool {
	// A Bulk job cannot clear a reference through its parent's key.
	if c.isParentKey && v.Kind != record.Absent && isStoredAsNull(v) {
		return false
	}
	return !c.isFreeText() || isValidCSVCell(v.Text)
}

// isValidCSVCell reports whether a Bulk job stores text unchanged. A carriage
// return is invalid too, since a job may interpret it as a line ending.
func isValidCSVCell(text string) bool {
	isControl := func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }
	return len(text) <= maxCSVCellBytes &&
		!strings.ContainsFunc(text, isControl) &&
		!strings.EqualFold(strings.TrimSpace(text), csvNull)
}

// appendCSV appends the cell that sets the field to v, which is empty if v is Absent.
func (c *column) appendCSV(b []byte, v record.Value) []byte {
	// Bulk API 2.0 is documented not to trim values, unlike every other write.
	text := trimASCIISpace(v.Text)
	switch {
	case v.Kind == record.Absent:
		return b
	case text == "" && c.Type == targets.Bool:
		return append(b, "false"...)
	case text == "":
		return append(b, csvNull...)
	case !c.isFreeText():
		return append(b, formatValue(c.Field, v)...)
	}
	b = append(b, '"')
	b = append(b, strings.ReplaceAll(text, `"`, `""`)...)
	return append(b, '"')
}
