package trace

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/verify"
)

// An Exclusion is the poll setting that keeps a row out of a job.
type Exclusion string

// The exclusions.
const (
	ExcludedByWhere Exclusion = "where"
	ExcludedByStart Exclusion = "start"
)

// Source is what the source has for a key.
type Source struct {
	// ReadOnce is true for files and pushed records, which cannot be read again.
	ReadOnce bool   `json:"consumed,omitzero"`
	Error    string `json:"error,omitempty"`
	// RowCount is the number of rows that have the key.
	RowCount int `json:"rows"`
	// Row is the first of them that is not excluded, or else the first. It maps a NULL column to nil.
	Row        map[string]*string `json:"row,omitempty"`
	ExcludedBy Exclusion          `json:"excluded_by,omitempty"`

	// row is Row in the layout of the plan's columns.
	row record.Row
	// Cells is Row in column order, formatted for display.
	Cells []Cell `json:"-"`
}

// A Cell is one column of a source row.
type Cell struct{ Column, Text string }

func (s *Source) addColumn(name string, value record.Value) {
	s.Cells = append(s.Cells, Cell{name, verify.FormatValue(value)})
	var text *string
	if !value.IsNull() {
		text = new(redact.String(value.String()))
	}
	s.Row[name] = text
}

// readSource returns an error only if keyText has too few values. A failed read is a Source.Error.
func (tr *tracer) readSource(ctx context.Context, reader poll.RowReader, keyText string) (Source, error) {
	keyColumns := tr.plan.Metadata.Key
	keyValues := strings.SplitN(keyText, ",", len(keyColumns))
	if len(keyValues) < len(keyColumns) {
		return Source{}, fault.New(fault.Config, "",
			"job %q has the key columns %s; give a value for each, separated by commas",
			tr.plan.Spec.Name, strings.Join(keyColumns, ","))
	}
	request := poll.Request{Cursor: tr.summary.Cursor, Columns: tr.plan.Columns.Names()}
	matchesByKey, err := poll.CollectMatches(ctx, reader, request, record.NewKey(keyValues...))
	matches := matchesByKey[0]
	if len(matches) == 0 {
		if err != nil {
			return Source{Error: err.Error()}, nil //nolint:nilerr // Source.Error reports it.
		}
		return Source{}, nil
	}

	includedIndex := slices.IndexFunc(matches, func(m poll.Match) bool { return findExclusion(m) == "" })
	match := matches[max(includedIndex, 0)]
	source := Source{
		RowCount: len(matches), Row: map[string]*string{}, ExcludedBy: findExclusion(match), row: match.Row,
	}
	for i, value := range match.Row {
		source.addColumn(tr.plan.Columns[i].Name, value)
	}
	for _, name := range tr.listExclusionColumns(source.ExcludedBy) {
		// The job does not select the column, so an error such as a missing privilege only omits it.
		request.Columns = slices.Concat(keyColumns, []string{name})
		found, err := poll.CollectMatches(ctx, reader, request, tr.extractKey(match.Row))
		if err == nil && len(found[0]) > 0 {
			source.addColumn(name, found[0][0].Row[len(keyColumns)])
		}
	}
	return source, nil
}

func (tr *tracer) extractKey(row record.Row) record.Key { return row[:len(tr.plan.Metadata.Key)].Key() }

func findExclusion(match poll.Match) Exclusion {
	switch {
	case match.ExcludedByWhere:
		return ExcludedByWhere
	case match.ExcludedByStart:
		return ExcludedByStart
	}
	return ""
}

// listExclusionColumns returns the columns that decide the exclusion and that no step uses.
func (tr *tracer) listExclusionColumns(exclusion Exclusion) []string {
	var setting string
	switch exclusion {
	case ExcludedByWhere:
		setting = tr.plan.Spec.Poll.Where.Value
	case ExcludedByStart:
		for _, column := range tr.plan.Spec.Poll.Watermark {
			setting += " " + column.Value
		}
	default:
		return nil
	}
	return slices.DeleteFunc(tr.plan.Metadata.Columns.Names(), func(name string) bool {
		return tr.plan.Columns.Index(name) >= 0 || !containsWord(setting, name)
	})
}

// containsWord reports whether text contains word, in any letter case, other than within a longer identifier.
func containsWord(text, word string) bool {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(word, ""))
	return regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + quoted + `($|[^\pL\pN_])`).MatchString(text)
}
