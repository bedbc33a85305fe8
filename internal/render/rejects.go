package render

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"syncd/internal/record"
	"syncd/internal/state"
)

// manualRetry is the released value of RejectView.Retry for a reject that is not retried automatically.
const manualRetry = "when a person says"

// A RejectView is a reject with the fields that JSON and CSV output have.
type RejectView struct {
	Job      string    `json:"job"`
	Key      string    `json:"key"`
	Step     string    `json:"step"`
	Code     string    `json:"code"`
	Message  string    `json:"message"`
	Attempts int       `json:"attempts"`
	FirstAt  time.Time `json:"first_failed"`
	LastAt   time.Time `json:"last_failed"`
	// Retry is "next run", manualRetry or an RFC 3339 time.
	Retry string `json:"retry"`
	// Row maps a NULL column to nil, and omits an absent one.
	Row map[string]*string `json:"row"`
}

// FormatRetry returns Retry as text output shows it.
func (v RejectView) FormatRetry() string {
	if v.Retry == manualRetry {
		return "on request"
	}
	return v.Retry
}

// NewRejectView returns the view of a reject of the named job.
func NewRejectView(jobName string, r *state.Reject) RejectView {
	view := RejectView{
		Job: jobName, Key: r.Key.String(), Step: r.Step, Code: r.Code, Message: r.Message, Attempts: r.Attempts,
		FirstAt: r.FirstAt.UTC(), LastAt: r.LastAt.UTC(), Retry: "next run", Row: map[string]*string{},
	}
	if r.ManualRetryOnly {
		view.Retry = manualRetry
	} else if r.DueAt.After(time.Now()) {
		view.Retry = r.DueAt.UTC().Format(time.RFC3339)
	}
	for i, value := range r.Row {
		if value.IsNull() {
			view.Row[r.Columns[i]] = nil
		} else if value.Kind != record.Absent {
			view.Row[r.Columns[i]] = new(value.String())
		}
	}
	return view
}

// A RejectPrinter prints a list of rejects, one at a time.
type RejectPrinter interface {
	Print(RejectView) error
	// Close ends the list and flushes it.
	Close() error
}

type textPrinter struct {
	out        *bufio.Writer
	hasPrinted bool
}

// NewTextRejectPrinter returns a RejectPrinter for a terminal.
func NewTextRejectPrinter(w io.Writer) RejectPrinter { return &textPrinter{out: bufio.NewWriter(w)} }

func (p *textPrinter) Print(v RejectView) error {
	p.hasPrinted = true
	_, err := fmt.Fprintf(p.out, "%s, key %s: failed %s in %s; retry: %s\n  %s\n",
		v.Job, SanitizeLine(v.Key), FormatCount(v.Attempts, "time"), v.Step, v.FormatRetry(),
		SanitizeLine(v.Code+": "+v.Message))
	return err
}

func (p *textPrinter) Close() error {
	if !p.hasPrinted {
		fmt.Fprintln(p.out, "no rejects")
	}
	return p.out.Flush()
}

type jsonPrinter struct{ out *bufio.Writer }

// NewJSONRejectPrinter returns a RejectPrinter that prints one JSON object per line.
func NewJSONRejectPrinter(w io.Writer) RejectPrinter { return jsonPrinter{bufio.NewWriter(w)} }

func (p jsonPrinter) Print(v RejectView) error { return WriteJSONLine(p.out, v) }

func (p jsonPrinter) Close() error { return p.out.Flush() }
