package audit

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"syncd/internal/format"
	"syncd/internal/job"
	"syncd/internal/record"
	"syncd/internal/render"
	"syncd/internal/verify"
)

// FormatRun returns the line that `syncd runs` prints for report.
func FormatRun(report *job.Report) string {
	text := fmt.Sprintf("%s  %s  %s: %d created, %d updated, %d deleted, %d failed",
		report.Run, report.Job, report.Status, report.Created, report.Updated, report.Deleted, report.Failed)
	if report.IsRepair {
		text += "; repair"
	}
	if report.Undoes != "" {
		text += "; undo of " + report.Undoes
	}
	if report.Message != "" {
		text += "; " + report.Message
	}
	return render.SanitizeLine(text) + "\n"
}

// String returns the line that `syncd changes` prints for c.
func (c Change) String() string {
	return fmt.Sprintf("%s  %s  key %s  %s\n",
		c.Time.Format(time.RFC3339), c.Run, render.SanitizeLine(c.Key), c.Describe())
}

// Describe returns the action, the record and the values of c, on one line. Long values are truncated.
func (c Change) Describe() string {
	text := strings.TrimSpace(c.Action + " " + c.Object + " " + c.ID)
	if c.Field != "" {
		oldText := FormatValue(c.Old)
		if c.IsOldUnknown {
			oldText = "unknown"
		}
		text += fmt.Sprintf("  %s: %s -> %s", c.Field, oldText, FormatValue(c.New))
	}
	if c.IsUnconfirmed {
		text += " (unconfirmed)"
	}
	return render.SanitizeLine(text)
}

// FormatValue returns a result of FormatNullable as text output shows it.
func FormatValue(text *string) string {
	if text == nil {
		return verify.FormatValue(record.Value{})
	}
	return verify.FormatValue(record.TextValue(*text))
}

// WriteCSV writes a header and a row for each of changes. NULL is an empty cell, and cells that a spreadsheet would
// evaluate as formulas are escaped.
func WriteCSV(w io.Writer, changes iter.Seq2[Change, error]) error {
	out := csv.NewWriter(w)
	// The writer keeps its error, and returns it from each later call.
	_ = out.Write([]string{
		"run", "time", "key", "step", "object", "id", "action", "field", "old", "new", "old_unknown", "unconfirmed",
	})
	for c, err := range changes {
		if err != nil {
			return err
		}
		cells := []string{
			c.Run, c.Time.Format(time.RFC3339), c.Key, c.Step, c.Object, c.ID, c.Action, c.Field,
			*cmp.Or(c.Old, new("")), *cmp.Or(c.New, new("")),
			strconv.FormatBool(c.IsOldUnknown), strconv.FormatBool(c.IsUnconfirmed),
		}
		for i, cell := range cells {
			cells[i] = format.EscapeFormula(cell)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}
