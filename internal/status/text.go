package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"syncd/internal/health"
	"syncd/internal/render"
	"syncd/internal/state"
)

// TimeLayout is the format of times in text output.
const TimeLayout = time.DateTime + " MST"

// String returns the status as the text of `syncd status`.
func (j Job) String() string {
	var b strings.Builder
	writeLine := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "  %-10s %s\n", label, render.SanitizeLine(fmt.Sprintf(format, args...)))
	}
	fmt.Fprintf(&b, "%s: %s\n", j.Name, j.Health)
	for _, problem := range j.Problems {
		writeLine("problem", "%s since %s: %s", problem.Code, problem.Since.Local().Format(TimeLayout), problem.Message)
	}
	if j.Watermark != "" {
		writeLine("watermark", "%s", j.Watermark)
	}
	writeLine("lag", "%s", j.FormatLag())
	writeLine("queued", "%d", j.Queued)
	if j.Rejects > 0 {
		writeLine("rejects", "%d; see `syncd rejects list --job %s`", j.Rejects, j.Name)
	} else {
		writeLine("rejects", "0")
	}
	r := j.LastRun
	if r != nil {
		writeLine("last run", "%s, %s: %d read, %d created, %d updated, %d failed",
			r.Started.Local().Format(TimeLayout), r.Status, r.Read, r.Created, r.Updated, r.Failed)
		isListed := slices.ContainsFunc(j.Problems, func(p state.Problem) bool { return p.Message == r.Message })
		if r.Message != "" && !isListed {
			writeLine("", "%s", r.Message)
		}
	}
	writeLine("next run", "%s", j.formatNextRun())
	return b.String()
}

// severityOrder lists the levels by descending need for attention.
var severityOrder = []health.Level{health.Failing, health.Degraded, health.Paused, health.Healthy}

// CompareSeverity orders jobs by descending need for attention.
func CompareSeverity(a, b Job) int {
	return slices.Index(severityOrder, a.Health) - slices.Index(severityOrder, b.Health)
}

// FormatTable returns a header and one line for each of jobs, in the order of CompareSeverity.
func FormatTable(jobs []Job) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "JOB\tHEALTH\tLAG\tQUEUED\tREJECTS\tPROBLEMS")
	for _, j := range slices.SortedStableFunc(slices.Values(jobs), CompareSeverity) {
		lagText := "-"
		if j.LagSeconds != nil {
			lagText = j.FormatLag()
		}
		var codes []string
		for _, problem := range j.Problems {
			codes = append(codes, problem.Code)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\t%s\n",
			j.Name, j.Health, lagText, j.Queued, j.Rejects, cmp.Or(strings.Join(codes, ","), "-"))
	}
	_ = w.Flush() // Writing to a strings.Builder cannot fail.
	return b.String()
}

// FormatLag returns the lag in whole seconds, or why it is unknown.
func (j Job) FormatLag() string {
	lag, known := j.Lag()
	if !known {
		return "unknown, as no run has finished with nothing left queued"
	}
	return lag.Round(time.Second).String()
}

func (j Job) formatNextRun() string {
	var triggers []string
	if j.NextRun != nil {
		triggers = append(triggers, j.NextRun.Format(TimeLayout))
	}
	if j.spec.After != nil {
		triggers = append(triggers, "after "+strings.Join(j.spec.After, " and "))
	}
	if j.spec.Push != nil {
		triggers = append(triggers, "when records are pushed")
	}
	switch {
	case j.Paused:
		return fmt.Sprintf("none until `syncd resume %s`", j.Name)
	case !j.Daemon:
		return "at the next `syncd --once`; no daemon is running"
	case triggers == nil:
		return "on request; the job has no schedule"
	}
	return strings.Join(triggers, ", or ")
}
