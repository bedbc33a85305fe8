package rejects

import (
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"time"

	"syncd/internal/format"
	"syncd/internal/render"
)

// sourceColumnPrefix keeps the header of a source column apart from the fixed ones.
const sourceColumnPrefix = "row."

// WriteCSV writes a header and a row for each of rejects, with a column for each source column of any of them. It
// iterates twice, first for the header. Cells that a spreadsheet would evaluate as formulas are escaped.
func WriteCSV(w io.Writer, rejects iter.Seq2[Reject, error]) error {
	columns, err := collectColumns(rejects)
	if err != nil {
		return err
	}
	header := []string{
		"job", "key", "step", "code", "message", "attempts", "first_failed", "last_failed", "retry", "row", "field",
	}
	for _, column := range columns {
		header = append(header, sourceColumnPrefix+column)
	}
	out := csv.NewWriter(w)
	_ = out.Write(header) // The writer keeps its error, and returns it from each later call.
	for reject, err := range rejects {
		if err != nil {
			return err
		}
		cells, err := reject.formatCells(columns)
		if err != nil {
			return err
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// collectColumns returns the distinct source columns, in the order of their first occurrence.
func collectColumns(rejects iter.Seq2[Reject, error]) ([]string, error) {
	var columns []string
	isListed := map[string]bool{}
	for reject, err := range rejects {
		if err != nil {
			return nil, err
		}
		for _, column := range reject.Columns {
			if !isListed[column] {
				columns, isListed[column] = append(columns, column), true
			}
		}
	}
	return columns, nil
}

func (r Reject) formatCells(columns []string) ([]string, error) {
	v := render.NewRejectView(r.Job.Name, r.Reject)
	row, err := render.MarshalJSON(v.Row)
	cells := []string{
		v.Job, v.Key, v.Step, v.Code, v.Message, strconv.Itoa(v.Attempts),
		v.FirstAt.Format(time.RFC3339), v.LastAt.Format(time.RFC3339), v.Retry, string(row), r.FindField(),
	}
	for _, column := range columns {
		text := ""
		if v.Row[column] != nil {
			text = *v.Row[column]
		}
		cells = append(cells, text)
	}
	for i, cell := range cells {
		cells[i] = format.EscapeFormula(cell)
	}
	return cells, err
}
