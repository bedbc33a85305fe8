package web

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/status"
)

// maxNamedJobs is the number of jobs that the headline names.
const maxNamedJobs = 3

// An overviewView is the data of overview.html.
type overviewView struct {
	frame
	Headline label
	Now      time.Time
	// Jobs are those whose name contains Filter, in the order of status.CompareSeverity. The totals cover all jobs.
	Jobs                                             []jobSummary
	Filter                                           string
	JobCount, RunningCount, QueuedCount, RejectCount int
	Connections                                      []connectionSummary
}

func readOverview(r *pageRequest) (view, error) {
	specs := r.backend.runner.Config.Jobs
	statuses, err := r.backend.readJobStatuses(r.ctx, specs...)
	if err != nil {
		return nil, err
	}
	jobs := make([]jobSummary, len(specs))
	for i, spec := range specs {
		jobs[i] = jobSummary{statuses[i], spec}
	}
	slices.SortStableFunc(jobs, func(a, b jobSummary) int { return status.CompareSeverity(a.Job, b.Job) })
	headline := buildHeadline(jobs)
	v := &overviewView{
		frame: r.newFrame("overview.html", headline.Text), Headline: headline, Now: time.Now(),
		Filter: r.getValue("filter"), JobCount: len(jobs), Connections: r.backend.summarizeConnections(jobs),
	}
	v.IsLive = true
	for _, j := range jobs {
		v.QueuedCount += j.Queued
		v.RejectCount += j.Rejects
		if j.Running != nil {
			v.RunningCount++
		}
		if strings.Contains(strings.ToLower(j.Name), strings.ToLower(v.Filter)) {
			v.Jobs = append(v.Jobs, j)
		}
	}
	return v, nil
}

// headlinePredicates has the singular and the plural for each level but health.Healthy.
var headlinePredicates = map[health.Level][2]string{
	health.Failing:  {"is failing", "are failing"},
	health.Degraded: {"needs attention", "need attention"},
	health.Paused:   {"is paused", "are paused"},
}

// buildHeadline names or counts the jobs with the most severe health, which come first in jobs.
func buildHeadline(jobs []jobSummary) label {
	if len(jobs) == 0 || jobs[0].Health == health.Healthy {
		return label{"Nothing needs attention", classSuccess}
	}
	var names []string
	for _, j := range jobs {
		if j.Health == jobs[0].Health {
			names = append(names, j.Name)
		}
	}
	subject := strings.Join(names, ", ")
	if len(names) > maxNamedJobs {
		subject = fmt.Sprintf("%d jobs", len(names))
	}
	return label{subject + " " + headlinePredicates[jobs[0].Health][min(len(names)-1, 1)], jobs[0].Badge().Class}
}

// A connectionSummary is a connection's state, as the runs of its jobs have found it.
type connectionSummary struct {
	Name  string
	Type  config.ConnectionType
	Badge label
	// FailingJobName is a job whose problem names the connection, or "".
	FailingJobName string
	JobCount       int
	// Quota is nil if it is unknown.
	Quota *quotaStatus
}

var connectionNamePattern = regexp.MustCompile(`connection "?([\w.-]+)`)

// summarizeConnections makes no request. It returns the failing connections first.
func (b backend) summarizeConnections(jobs []jobSummary) []connectionSummary {
	summaries := map[string]*connectionSummary{}
	for name, conn := range b.runner.Config.Connections {
		summaries[name] = &connectionSummary{Name: name, Type: conn.Type, Badge: label{"Not confirmed", classNeutral}}
	}
	for _, quota := range b.listQuotas() {
		summaries[quota.Connection].Quota = &quota
	}
	for _, j := range jobs {
		for _, name := range listConnectionNames(j.Spec) {
			summaries[name].JobCount++
			if j.LastRun != nil && j.LastRun.IsFinished() {
				summaries[name].Badge = label{"No errors", classSuccess}
			}
		}
	}
	for _, j := range jobs {
		for _, name := range j.listFailingConnections() {
			if summary, ok := summaries[name]; ok {
				summary.Badge = label{"Failing", classError}
				summary.FailingJobName = cmp.Or(summary.FailingJobName, j.Name)
			}
		}
	}
	var failing, others []connectionSummary
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		if summaries[name].FailingJobName != "" {
			failing = append(failing, *summaries[name])
		} else {
			others = append(others, *summaries[name])
		}
	}
	return append(failing, others...)
}

// listFailingConnections returns the connections that the job's failures name.
func (j jobSummary) listFailingConnections() []string {
	var names []string
	for _, problem := range j.Problems {
		if problem.Code != job.CodeConnectionFailing && problem.Code != job.CodeRunFailed {
			continue
		}
		for _, match := range connectionNamePattern.FindAllStringSubmatch(problem.Message, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// listConnectionNames returns the distinct connections that a job uses.
func listConnectionNames(spec *config.Job) []string {
	var names []string
	if spec.Poll != nil {
		names = append(names, spec.Poll.From.Name)
	}
	for _, step := range spec.AllSteps() {
		if step.Commit != nil {
			names = append(names, step.Commit.To.Name)
		} else if step.Enrich != nil {
			names = append(names, step.Enrich.From.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
