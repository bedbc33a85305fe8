package web

import (
	"syncd/internal/audit"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/ledger"
)

// A statusClass is a class in console.css that selects a colour.
type statusClass string

const (
	classSuccess statusClass = "success"
	classActive  statusClass = "active"
	classWarning statusClass = "warning"
	classError   statusClass = "error"
	classNeutral statusClass = "neutral"
	classIdle    statusClass = "idle"
)

// A label is a status text and its colour.
type label struct {
	Text  string
	Class statusClass
}

var (
	healthLabels = map[health.Level]label{
		health.Healthy:  {"Healthy", classSuccess},
		health.Degraded: {"Degraded", classWarning},
		health.Failing:  {"Failing", classError},
		health.Paused:   {"Paused", classNeutral},
	}
	runLabels = map[job.Status]label{
		job.OK:            {"OK", classSuccess},
		job.FailedRecords: {"With rejects", classWarning},
		job.Stopped:       {"Stopped", classWarning},
		job.Error:         {"Error", classError},
		audit.Unfinished:  {"Unfinished", classNeutral},
	}
	// keyLabels is indexed by ledger.Status.String.
	keyLabels = map[string]label{
		ledger.Unknown.String():     {"Never read", classNeutral},
		ledger.Queued.String():      {"Queued", classActive},
		ledger.Delivered.String():   {"Delivered", classSuccess},
		ledger.Filtered.String():    {"Filtered", classNeutral},
		ledger.Rejected.String():    {"Rejected", classWarning},
		ledger.Dropped.String():     {"Dropped", classNeutral},
		ledger.Skipped.String():     {"Before the start", classNeutral},
		ledger.Invalidated.String(): {"To be read again", classActive},
		ledger.Deleted.String():     {"Deleted", classNeutral},
	}
)

func getRunLabel(report *job.Report) label {
	if report.IsIdle() && report.Undoes == "" {
		return label{"Idle", classIdle}
	}
	if report.Status == job.FailedRecords && report.Failed == 0 {
		return label{"Needs attention", classWarning} // Its message names a hold or a bad file.
	}
	return runLabels[report.Status]
}

func getKeyLabel(ledgerStatus string) label { return keyLabels[ledgerStatus] }
