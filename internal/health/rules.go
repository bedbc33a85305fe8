package health

import (
	"fmt"
	"slices"
	"time"

	"syncd/internal/job"
	"syncd/internal/render"
	"syncd/internal/state"
)

const (
	// minDelayLimit and maxDelayLimit bound computeDelayLimit. minDelayLimit plus
	// job.HeartbeatInterval is how soon a webhook reports the delay of a frequent job.
	minDelayLimit, maxDelayLimit = 20 * time.Second, 5 * time.Minute
	// timerDelayLimit is how late a run may be without a daemon: three periods of syncd-once.timer.
	timerDelayLimit = 15 * time.Minute
)

// rules each return a problem, and whether the job has it.
var rules = []func(Input) (state.Problem, bool){
	checkLastRun, checkDaemon, checkParents, checkFirstRun, checkProgress, checkSchedule, checkQueue,
	checkReplica, checkInsertsInDoubt, checkRejects,
}

func newProblem(code string, since time.Time, format string, args ...any) (state.Problem, bool) {
	return state.Problem{Code: code, Message: fmt.Sprintf(format, args...), Since: since}, true
}

// checkLastRun covers an error for which no job.CodeRunFailed is stored, as in state format 1.
func checkLastRun(in Input) (state.Problem, bool) {
	if in.LastRun == nil || in.LastRun.Status != job.Error || in.isRunInProgress() {
		return state.Problem{}, false
	}
	return newProblem(job.CodeRunFailed, in.LastRun.Started, "%s", in.LastRun.Message)
}

func checkDaemon(in Input) (state.Problem, bool) {
	if in.IsDaemonRunning || in.DaemonStartedAt.IsZero() || !in.hasTrigger() {
		return state.Problem{}, false
	}
	return newProblem(CodeDaemonStopped, findLatest(in.DaemonStartedAt, in.getLastRunEnd(), in.ProgressAt),
		"the daemon that ran this job is not running; start it, or run `syncd --once` from a timer instead")
}

func checkParents(in Input) (state.Problem, bool) {
	for _, name := range in.Spec.After {
		parent := in.Parents[name]
		if parent.Health == Paused {
			return newProblem(CodeParentBlocked, findLatest(in.getLastRunEnd(), in.DaemonStartedAt),
				"this job runs after %s, which is paused; run `syncd resume %[1]s`", name)
		}
		for _, problem := range parent.Problems {
			if in.isFailure(problem.Code) || IsDelay(problem.Code) || problem.Code == CodeParentBlocked {
				return newProblem(CodeParentBlocked, problem.Since,
					"this job runs after %s, which is %s (%s); see `syncd status --job %[1]s`",
					name, parent.Health, problem.Code)
			}
		}
	}
	return state.Problem{}, false
}

func checkFirstRun(in Input) (state.Problem, bool) {
	if in.LastRun != nil || in.Spec.Poll == nil {
		return state.Problem{}, false
	}
	return newProblem(CodeNotRun, in.DaemonStartedAt,
		"no run has ended yet; wait for the first, or run `syncd --once --job %s`", in.Spec.Name)
}

func checkProgress(in Input) (state.Problem, bool) {
	if !in.isStalled() {
		return state.Problem{}, false
	}
	return newProblem(CodeStalled, in.ProgressAt,
		"a run has read no row and completed no record for %s: it waits for its source or a target, or was killed; "+
			"see the log, and run `syncd check`", in.formatAge(in.ProgressAt))
}

func checkSchedule(in Input) (state.Problem, bool) {
	dueAt := in.computeDueTime()
	if dueAt.IsZero() || in.Paused || in.isStalled() {
		return state.Problem{}, false
	}
	limit, remedy := in.computeDelayLimit(), "see the daemon's log, or request a run"
	if in.isRunInProgress() {
		remedy = "the run in progress has not polled again; if that is usual, lengthen the schedule"
	} else if !in.IsDaemonRunning {
		limit, remedy = timerDelayLimit, "start the daemon, or run `syncd --once` as often as the schedule says"
	}
	// A run cannot begin before the daemon has started, or the previous run has ended.
	if in.Now.Sub(findLatest(dueAt, in.DaemonStartedAt, in.getLastRunEnd())) <= limit {
		return state.Problem{}, false
	}
	return newProblem(CodeOverdue, dueAt, "a poll has been due for %s; %s", in.formatAge(dueAt), remedy)
}

func checkQueue(in Input) (state.Problem, bool) {
	if !in.OldestQueuedAt.IsZero() && in.Now.Sub(in.OldestQueuedAt) > in.computeDelayLimit() {
		return newProblem(CodeBacklog, in.OldestQueuedAt,
			"%s queued, the oldest for %s; if the count does not fall, see the other problems and the log",
			render.FormatCount(in.QueuedCount, "record"), in.formatAge(in.OldestQueuedAt))
	}
	hasWork := in.QueuedCount+in.OpenPushCount > 0 || in.LastRun != nil && in.LastRun.Status == job.Stopped
	if hasWork && !in.IsDaemonRunning && !in.isRunInProgress() {
		return newProblem(CodeBacklog, in.getLastRunEnd(),
			"work is left, and no daemon is running; run `syncd --once --job %s`", in.Spec.Name)
	}
	return state.Problem{}, false
}

func checkReplica(in Input) (state.Problem, bool) {
	if in.ReplicationDelay <= in.computeDelayLimit() {
		return state.Problem{}, false
	}
	return newProblem(CodeReplicaBehind, findLatest(in.getLastRunEnd(), in.PolledAt).Add(-in.ReplicationDelay),
		"the source is a replica that is %s behind its primary; repair its replication, or poll the primary",
		in.ReplicationDelay.Round(time.Second))
}

func checkInsertsInDoubt(in Input) (state.Problem, bool) {
	if in.InDoubtCount == 0 {
		return state.Problem{}, false
	}
	return newProblem(CodeInDoubt, in.OldestInDoubtAt,
		"%s may or may not have been applied; look in the target, then run `syncd rejects drop` or "+
			"`syncd rejects retry` with --job %s --key KEY",
		render.FormatCount(in.InDoubtCount, "insert"), in.Spec.Name)
}

// checkRejects ignores the held records, for which the job has stored a problem.
func checkRejects(in Input) (state.Problem, bool) {
	failedCount := in.RejectCount - in.HeldCount
	if failedCount == 0 {
		return state.Problem{}, false
	}
	return newProblem(CodeRejects, in.OldestRejectAt,
		"%s waiting; `syncd rejects list --job %s` gives the reasons: correct the rows or the mapping",
		render.FormatCount(failedCount, "reject"), in.Spec.Name)
}

// hasTrigger reports whether a daemon runs the job without a request.
func (in Input) hasTrigger() bool {
	return in.Spec.Schedule != nil || in.Spec.Push != nil || len(in.Spec.After) > 0
}

// isRunInProgress is false during a run's first job.HeartbeatInterval, and stays true if it is killed.
func (in Input) isRunInProgress() bool { return !in.PolledAt.IsZero() }

func (in Input) isStalled() bool {
	return in.isRunInProgress() && in.Now.Sub(in.ProgressAt) > in.computeDelayLimit()
}

// getLastRunEnd returns the zero time if no run has ended.
func (in Input) getLastRunEnd() time.Time {
	if in.LastRun == nil {
		return time.Time{}
	}
	return in.LastRun.Started.Add(time.Duration(in.LastRun.ElapsedMS) * time.Millisecond)
}

// computeDueTime returns the first tick after the start of the latest run or poll, or the zero time.
func (in Input) computeDueTime() time.Time {
	startedAt := in.PolledAt
	if in.LastRun != nil {
		startedAt = findLatest(startedAt, in.LastRun.Started)
	}
	if in.Spec.Schedule == nil || startedAt.IsZero() {
		return time.Time{}
	}
	return in.Spec.Schedule.Next(startedAt.In(in.Now.Location()))
}

// computeDelayLimit returns how long a change may wait in a healthy job: one
// interval of its schedule, within minDelayLimit and maxDelayLimit.
func (in Input) computeDelayLimit() time.Duration {
	switch {
	case in.Spec.Push != nil:
		return minDelayLimit
	case in.Spec.Schedule == nil:
		return maxDelayLimit
	}
	tick := in.Spec.Schedule.Next(in.Now)
	return min(max(in.Spec.Schedule.Next(tick).Sub(tick), minDelayLimit), maxDelayLimit)
}

func (in Input) formatAge(t time.Time) string { return in.Now.Sub(t).Round(time.Second).String() }

func findLatest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
