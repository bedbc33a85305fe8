package webhook

import (
	"errors"
	"fmt"
	"strings"

	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/render"
	"syncd/internal/shutdown"
	"syncd/internal/status"
)

// A condition is a coarse form of a job's health, which tells only failures and rejects apart.
type condition string

const (
	working   condition = "working"
	rejecting condition = "rejecting"
	failing   condition = "failing"
)

// classifyCondition also counts the error of report, such as a malformed file, which leaves health degraded.
func classifyCondition(result health.Result, report *job.Report) condition {
	switch {
	case result.Health == health.Failing, report.Err != nil && !isDrained(report):
		return failing
	case result.HasProblem(health.CodeRejects):
		return rejecting
	}
	return working
}

func isDrained(report *job.Report) bool { return errors.Is(report.Err, shutdown.ErrDrained) }

// Slack parses these characters as links and mentions even if mrkdwn is false.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// maxTextRunes limits payload.Text, before escaping.
const maxTextRunes = 3000

// A payload is a Slack message. The fields from Job on are for other receivers.
type payload struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
	Job         string `json:"job"`
	Event       event  `json:"event"`
	health.Result
	Condition condition   `json:"condition"`
	Report    *job.Report `json:"report"`
}

// encodePayload returns the body of a post. report is the run that has just ended, or nil.
func encodePayload(e event, current status.Job, report *job.Report) ([]byte, error) {
	var text strings.Builder
	if e != eventRun {
		fmt.Fprintf(&text, "%s %s.\n", current.Name, describeEvent(e, summarize(current.Result)))
	}
	for _, problem := range current.Problems {
		text.WriteString(render.SanitizeLine(problem.Message) + "\n")
	}
	switch {
	case report != nil:
		text.WriteString(report.String())
	case current.LastRun != nil:
		report = current.LastRun
	default:
		report = &job.Report{Job: current.Name} // Receivers rely on report.job.
	}
	return render.MarshalJSON(payload{
		Text: slackEscaper.Replace(fmt.Sprintf("%.*s", maxTextRunes, strings.TrimSpace(text.String()))),
		Job:  current.Name, Event: e, Result: current.Result,
		Condition: classifyCondition(current.Result, report), Report: report,
	})
}

func describeEvent(e event, s summary) string {
	switch {
	case e == eventRejects:
		return "has new rejects"
	case s.Health == health.Healthy:
		return "has recovered"
	case len(s.Codes) == 1 && s.Codes[0] == health.CodeRejects:
		return "is running, with rejects"
	}
	return "is " + string(s.Health)
}
