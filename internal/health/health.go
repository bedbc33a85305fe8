// Package health decides whether a job needs attention. It does no I/O and reads no clock, so every
// process that reads the same state reaches the same result.
package health

import (
	"slices"
	"time"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/state"
)

// A Level is a job's health.
type Level string

// The levels.
const (
	Healthy  Level = "healthy"
	Degraded Level = "degraded"
	Failing  Level = "failing"
	Paused   Level = "paused"
)

// Levels lists every Level.
var Levels = []Level{Healthy, Degraded, Failing, Paused}

// The codes of the problems that Evaluate derives.
const (
	CodeDaemonStopped = "DAEMON_STOPPED"
	CodeParentBlocked = "PARENT_BLOCKED"
	CodeNotRun        = "NOT_RUN"
	CodeStalled       = "STALLED"
	CodeOverdue       = "OVERDUE"
	CodeBacklog       = "BACKLOG"
	CodeReplicaBehind = "REPLICA_BEHIND"
	CodeInDoubt       = "IN_DOUBT"
	CodeRejects       = "REJECTS"
)

// The codes of the problems that a daemon stores.
const (
	CodeStartRefused   = "START_REFUSED"
	CodeReloadRefused  = "RELOAD_REFUSED"
	CodeConfigOutdated = "CONFIG_OUTDATED"
)

// CodeStateUnavailable is the code of the problem that takes the place of a result if the state cannot be used.
const CodeStateUnavailable = "STATE_UNAVAILABLE"

// IsDelay reports whether code means that changes wait, without naming a cause outside the job.
func IsDelay(code string) bool {
	return code == CodeStalled || code == CodeOverdue || code == CodeBacklog
}

// A Result is the health of a job.
type Result struct {
	Health Level `json:"health"`
	// Problems has those that make the job fail first.
	Problems []state.Problem `json:"problems"`
}

// HasProblem reports whether r has a problem with the given code.
func (r Result) HasProblem(code string) bool {
	return slices.ContainsFunc(r.Problems, func(p state.Problem) bool { return p.Code == code })
}

// An Input is everything on which a job's health depends.
type Input struct {
	Now  time.Time
	Spec *config.Job
	state.Snapshot
	// LastRun is Snapshot.LastReport, decoded, or nil.
	LastRun         *job.Report
	IsDaemonRunning bool
	// ReplicationDelay is how far the source was behind its primary at the last load.
	ReplicationDelay time.Duration
	// Parents holds the result of each job in Spec.After.
	Parents map[string]Result
}

// Evaluate returns the health of a job.
func Evaluate(in Input) Result {
	problems := slices.Clone(in.Problems)
	for _, rule := range rules {
		// A code occurs once, and a stored problem has the earlier Since.
		if problem, ok := rule(in); ok && !(Result{Problems: in.Problems}).HasProblem(problem.Code) {
			problems = append(problems, problem)
		}
	}
	failures, others := []state.Problem{}, []state.Problem{} // Their JSON is [], not null.
	for _, problem := range problems {
		if problem.Since.IsZero() {
			problem.Since = in.Now // The state has no earlier time for a job that has never run.
		}
		if in.isFailure(problem.Code) {
			failures = append(failures, problem)
		} else {
			others = append(others, problem)
		}
	}
	result := Result{Health: Healthy, Problems: append(failures, others...)}
	switch {
	case in.Paused:
		result.Health = Paused
	case len(failures) > 0:
		result.Health = Failing
	case len(others) > 0:
		result.Health = Degraded
	}
	return result
}

// isFailure reports whether a problem with the given code keeps the job from delivering.
func (in Input) isFailure(code string) bool {
	// If one host has refused to start, another may be running the job.
	return code == job.CodeRunFailed || code == CodeDaemonStopped || code == CodeStartRefused && !in.IsDaemonRunning
}
