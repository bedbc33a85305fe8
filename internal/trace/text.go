package trace

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/render"
	"syncd/internal/verify"
)

// String returns the text that `syncd trace` prints.
func (t *Trace) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	printRow(w, fmt.Sprintf("%s, key %s: %s", t.Job, t.Key, t.Verdict))
	printSource(w, &t.Source)
	printLedger(w, &t.Ledger)
	printSteps(w, t.Steps)
	for _, finding := range t.Targets {
		printFinding(w, finding)
	}
	if t.TargetError != "" {
		printHeading(w, "Target: cannot be read: "+t.TargetError)
	}
	printChanges(w, t)
	_ = w.Flush() // Writing to a strings.Builder cannot fail.
	return b.String()
}

func printHeading(w io.Writer, text string) {
	printRow(w)
	printRow(w, text)
}

// printRow prints cells, which may contain any text, as one line of a table. It omits trailing empty cells.
func printRow(w io.Writer, cells ...string) {
	for i, text := range cells {
		cells[i] = render.SanitizeLine(text)
	}
	fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func printSource(w io.Writer, s *Source) {
	switch {
	case s.Error != "":
		printHeading(w, "Source: cannot be read: "+s.Error)
	case s.ReadOnce:
		printHeading(w, "Source: its records cannot be read a second time")
	case s.RowCount == 0:
		printHeading(w, "Source: no such row")
	case s.ExcludedBy != "":
		printHeading(w, "Source: excluded by "+string(s.ExcludedBy))
	case s.RowCount > 1:
		printHeading(w, fmt.Sprintf("Source: one of %d rows with this key", s.RowCount))
	default:
		printHeading(w, "Source:")
	}
	for _, c := range s.Cells {
		printRow(w, "  "+c.Column, c.Text)
	}
}

// actionPhrases has the actions that are not printed by their value.
var actionPhrases = map[Action]string{
	Unconfirmed: "sent, with no response yet:",
	InDoubt:     "may or may not have created",
	NotApplied:  "has not written",
}

// Describe returns the action and the record of write, as a phrase.
func (write Write) Describe() string {
	action := cmp.Or(actionPhrases[write.Action], string(write.Action))
	text := strings.TrimSpace(action + " " + cmp.Or(write.Object, "record") + " " + write.ID)
	if write.IsOutdated {
		text += ", for an earlier version of the row"
	}
	return text
}

func printLedger(w io.Writer, l *Ledger) {
	status := l.Status
	if l.entry.Status() == ledger.Unknown {
		status = "never read"
	} else if !l.CompletedAt.IsZero() && l.entry.Status() != ledger.Queued {
		status += " at " + l.CompletedAt.Format(time.RFC3339)
	}
	if l.Changed {
		status += "; changed since"
	}
	printHeading(w, "Ledger: "+status)
	for _, write := range l.Writes {
		printRow(w, "  "+cmp.Or(write.Step, "a former step"), write.Describe())
	}
	reject := l.Reject
	if reject != nil {
		attempts := render.FormatCount(reject.Attempts, "time")
		printRow(w, "  "+reject.Step, fmt.Sprintf("failed %s; retry: %s", attempts, reject.FormatRetry()))
		printRow(w, "", reject.Code+": "+reject.Message)
	}
}

func printSteps(w io.Writer, results []verify.StepResult) {
	if len(results) > 0 {
		printHeading(w, "Steps, for the row as it is now:")
	}
	for _, result := range results {
		printRow(w, "  "+result.Step, DescribeStep(result))
	}
}

// DescribeStep returns what a step does with a row, as a phrase.
func DescribeStep(result verify.StepResult) string {
	switch {
	case result.Failure != "":
		return "fails it: " + result.Failure
	case result.SkippedBy != "":
		return "skips it (accept: " + result.SkippedBy + ")"
	case result.Matches != "":
		return "finds " + result.Matches
	}
	return "accepts it"
}

func printFinding(w io.Writer, f *verify.Finding) {
	heading := fmt.Sprintf("Target of %s: %s", f.Step, f.Summary())
	if f.Reason != "" {
		heading += "; " + f.Reason
	}
	printHeading(w, heading)
	if len(f.Fields) > 0 {
		printRow(w, "  field", "source", "target")
	}
	for _, field := range f.Fields {
		remark := field.Exemption
		if field.Differs {
			remark = "differs"
		}
		printRow(w, "  "+field.Name, verify.FormatValue(field.Expected), verify.FormatValue(field.Actual), remark)
	}
}
