package salesforce

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"syncd/internal/record"
	"syncd/internal/targets"
)

// A queryPage is one page of a query's result.
type queryPage struct {
	TotalSize int              `json:"totalSize"`
	Done      bool             `json:"done"`
	NextURL   string           `json:"nextRecordsUrl"`
	Records   []jsontext.Value `json:"records"`
}

// decodeRows returns the given fields of each record of the page.
func (p *queryPage) decodeRows(fields []*targets.Field) ([]record.Row, error) {
	// A stored value need not satisfy the field's current limits.
	unrestricted := make([]*targets.Field, len(fields))
	for i, f := range fields {
		unrestricted[i] = &targets.Field{Name: f.Name, Type: f.Type}
	}
	rows := make([]record.Row, len(p.Records))
	var members map[string]jsontext.Value
	for i, object := range p.Records {
		clear(members)
		err := json.Unmarshal(object, &members, lenientJSON)
		if err == nil {
			rows[i], err = decodeRow(unrestricted, members)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// decodeRow returns the given fields of one record.
func decodeRow(fields []*targets.Field, members map[string]jsontext.Value) (record.Row, error) {
	row := make(record.Row, len(fields))
	for i, f := range fields {
		raw, err := findMember(members, f.Name)
		if err == nil {
			row[i], err = decodeValue(f, raw)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return row, nil
}

// findMember resolves a path such as Account.Name. Every field of a null parent is null.
func findMember(members map[string]jsontext.Value, name string) (jsontext.Value, error) {
	name, rest, isNested := strings.Cut(name, ".")
	raw, ok := members[name]
	switch {
	case !ok:
		return nil, errors.New("the field is missing")
	case !isNested || raw.Kind() == 'n':
		return raw, nil
	}
	var parent map[string]jsontext.Value
	if err := json.Unmarshal(raw, &parent, lenientJSON); err != nil {
		return nil, err
	}
	return findMember(parent, rest)
}

func decodeValue(f *targets.Field, raw jsontext.Value) (record.Value, error) {
	var v record.Value
	switch raw.Kind() {
	case 'n':
		return v, nil
	case 't', 'f':
		v = record.BoolValue(raw.Kind() == 't')
	case '0':
		v = record.Value{Kind: record.Decimal, Text: string(raw)}
	case '"':
		// The only possible error is invalid UTF-8, which has been replaced with U+FFFD.
		text, _ := jsontext.AppendUnquote(nil, raw)
		v = record.TextValue(string(text))
	default:
		v = record.Value{Kind: record.JSON, Text: string(raw)}
	}
	if f.Type == targets.Choices {
		return v, nil
	}
	return f.Convert(v)
}
