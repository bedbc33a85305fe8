package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/redact"
	"syncd/internal/state"
)

// The numbers of runs and causes that a job's page lists.
const maxRecentRuns, maxJobCauses = 8, 5

// A jobSummary is a job's status and config.
type jobSummary struct {
	jobStatus
	Spec *config.Job
}

// Badge returns the label of the job's health.
func (j jobSummary) Badge() label { return healthLabels[j.Health] }

// ActivityBadge returns the label of the run in progress. It has the colour of a failing job.
func (j jobSummary) ActivityBadge() label {
	if j.Health == health.Failing {
		return label{"Retrying", classError}
	}
	return label{"Running", classActive}
}

// SourceText names the job's source. It omits the SQL of a query, which may contain secrets.
func (j jobSummary) SourceText() string {
	source := j.Spec.Poll
	if source == nil {
		return "HTTP push"
	}
	return source.From.Name + " · " + redact.String(cmp.Or(source.Table.Value, source.Files.Value, "query"))
}

// TargetText lists the distinct objects that the job's commit steps write.
func (j jobSummary) TargetText() string {
	var objects []string
	for _, step := range j.Spec.Steps {
		if step.Commit == nil {
			continue
		}
		object := step.Commit.To.Name + " · " + redact.String(step.Commit.Object.Value)
		if !slices.Contains(objects, object) {
			objects = append(objects, object)
		}
	}
	return strings.Join(objects, ", ")
}

// RoundedLag returns the lag in a single unit, or a dash if it is unknown.
func (j jobSummary) RoundedLag() string {
	if lag, ok := j.Lag(); ok {
		return formatDuration(lag)
	}
	return "–"
}

// A linkedProblem is a problem, and the page on which an operator can deal with it, if any.
type linkedProblem struct {
	state.Problem
	LinkText, LinkURL string
}

// Shorten returns p with a Message that fits a list.
func (p linkedProblem) Shorten() linkedProblem {
	p.Message = truncateCell(p.Message)
	return p
}

// ListProblems returns the job's problems. A link replaces a remedy that is only a command.
func (j jobSummary) ListProblems() []linkedProblem {
	problems := make([]linkedProblem, len(j.Problems))
	for i, problem := range j.Problems {
		p := linkedProblem{Problem: problem}
		condition, _, _ := strings.Cut(p.Message, "; ")
		switch {
		case p.IsHold():
			p.Message, p.LinkText, p.LinkURL = condition, "Review the hold", formatJobURL(j.Name, "approve")
		case p.Code == health.CodeRejects:
			p.Message, p.LinkText, p.LinkURL = condition, "See the rejects", formatJobURL(j.Name, "rejects")
		case p.Code == health.CodeInDoubt:
			p.Message, p.LinkText = condition, "Decide about each"
			p.LinkURL = formatJobURL(j.Name, "rejects", "q", ledger.CodeInDoubt)
		case p.Code == job.CodeRunFailed && j.LastRun != nil:
			p.LinkText, p.LinkURL = "See the run", formatJobURL(j.Name, "runs/"+j.LastRun.Run)
		}
		problems[i] = p
	}
	return problems
}

// A jobView is the data of job.html.
type jobView struct {
	frame
	Summary jobSummary
	Chart   chart
	Runs    []*job.Report
	Causes  []state.RejectCause
}

func readJob(r *pageRequest) (view, error) {
	statuses, err := r.backend.readJobStatuses(r.ctx, r.spec)
	if err != nil {
		return nil, err
	}
	summary := jobSummary{statuses[0], r.spec}
	reports, err := r.listReports(endOfTime, "", maxChartRuns)
	if err != nil {
		return nil, err
	}
	v := &jobView{
		frame:   r.newFrame("job.html", r.spec.Name+": "+summary.Badge().Text),
		Summary: summary, Chart: newChart(reports), Runs: reports[:min(len(reports), maxRecentRuns)],
	}
	v.IsLive = true
	v.Causes, err = r.state.ListRejectCauses(r.ctx, maxJobCauses, 1)
	return v, err
}

// endOfTime is after the start of every run.
var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
