package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/state"
)

var now = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func subtract(age time.Duration) time.Time { return now.Add(-age) }

// newInput returns a healthy job that a daemon runs every 2 seconds.
func newInput() Input {
	return Input{
		Now: now, IsDaemonRunning: true, DaemonStartedAt: subtract(48 * time.Hour),
		Spec:    &config.Job{Name: "a", Poll: &config.Poll{}, Schedule: cron.Every(2 * time.Second)},
		LastRun: &job.Report{Status: job.OK, Started: subtract(time.Second)},
	}
}

func (in *Input) addProblem(code string) {
	in.Problems = append(in.Problems, state.Problem{Code: code, Message: "stored", Since: subtract(time.Hour)})
}

func (in *Input) addParent(edit func(*Input)) {
	parent := newInput()
	edit(&parent)
	in.Spec.After, in.Parents = []string{"parent"}, map[string]Result{"parent": Evaluate(parent)}
}

func (in *Input) useTimer() { in.IsDaemonRunning, in.DaemonStartedAt = false, time.Time{} }

func (in *Input) startRun(age, progressAge time.Duration) {
	in.LastRun.Started = subtract(age + time.Second)
	in.PolledAt, in.ProgressAt = subtract(age), subtract(progressAge)
}

func TestEvaluate(t *testing.T) {
	daily := cron.Every(24 * time.Hour)
	for _, c := range []struct {
		name     string
		edit     func(*Input)
		expected string
	}{
		{"idle", func(*Input) {}, "healthy"},
		{"any stored problem", func(in *Input) { in.addProblem("OTHER") }, "degraded OTHER"},
		{"failure comes first", func(in *Input) {
			in.addProblem("OTHER")
			in.addProblem(job.CodeRunFailed)
			in.LastRun.Status = job.Error
		}, "failing RUN_FAILED OTHER"},
		{"error of format 1", func(in *Input) { in.LastRun.Status = job.Error }, "failing RUN_FAILED"},
		{"long run has got past an error", func(in *Input) {
			in.startRun(time.Second, time.Second)
			in.LastRun.Status = job.Error
		}, "healthy"},
		{"paused keeps problems", func(in *Input) {
			in.Paused, in.LastRun.Started = true, subtract(time.Hour)
			in.addProblem(job.CodeRunFailed)
		}, "paused RUN_FAILED"},
		{"held records", func(in *Input) { in.RejectCount, in.HeldCount = 3, 3 }, "healthy"},
		{"rejects", func(in *Input) { in.RejectCount, in.InDoubtCount = 3, 1 }, "degraded IN_DOUBT REJECTS"},
		{"rejects were dropped", func(in *Input) { in.LastRun.Status = job.FailedRecords }, "healthy"},
		{"never run", func(in *Input) { in.LastRun = nil }, "degraded NOT_RUN"},
		{"never pushed to", func(in *Input) {
			in.LastRun, in.Spec = nil, &config.Job{Push: &config.Push{}}
		}, "healthy"},

		{"short queue", func(in *Input) { in.QueuedCount, in.OldestQueuedAt = 9, subtract(20*time.Second) }, "healthy"},
		{"old queue", func(in *Input) {
			in.QueuedCount, in.OldestQueuedAt = 9, subtract(21*time.Second)
		}, "degraded BACKLOG"},
		{"queue of a daily job", func(in *Input) {
			in.Spec.Schedule, in.QueuedCount, in.OldestQueuedAt = daily, 9, subtract(4*time.Minute)
		}, "healthy"},
		{"old queue of a daily job", func(in *Input) {
			in.Spec.Schedule, in.QueuedCount, in.OldestQueuedAt = daily, 9, subtract(6*time.Minute)
		}, "degraded BACKLOG"},
		{"queue without a daemon", func(in *Input) { in.useTimer(); in.QueuedCount = 1 }, "degraded BACKLOG"},
		{"interrupted load without a daemon", func(in *Input) {
			in.useTimer()
			in.LastRun.Status = job.Stopped
		}, "degraded BACKLOG"},

		{"run hangs", func(in *Input) { in.startRun(time.Minute, 21*time.Second) }, "degraded STALLED"},
		{"long run delays polls", func(in *Input) { in.startRun(time.Minute, time.Second) }, "degraded OVERDUE"},
		{"long run of a daily job", func(in *Input) {
			in.startRun(time.Hour, time.Second)
			in.Spec.Schedule, in.LastRun.Started = daily, subtract(25*time.Hour)
		}, "healthy"},
		{"long run has just ended", func(in *Input) {
			in.LastRun.Started, in.LastRun.ElapsedMS = subtract(time.Minute), 59_000
		}, "healthy"},
		{"missed ticks", func(in *Input) { in.LastRun.Started = subtract(30 * time.Second) }, "degraded OVERDUE"},
		{"daemon has just started", func(in *Input) {
			in.LastRun.Started, in.DaemonStartedAt = subtract(time.Hour), subtract(time.Second)
		}, "healthy"},

		{"daemon stopped", func(in *Input) { in.IsDaemonRunning = false }, "failing DAEMON_STOPPED"},
		{"manual job needs no daemon", func(in *Input) {
			in.IsDaemonRunning, in.Spec.Schedule = false, nil
		}, "healthy"},
		{"timer", func(in *Input) { in.useTimer(); in.LastRun.Started = subtract(6 * time.Minute) }, "healthy"},
		{"timer stopped", func(in *Input) {
			in.useTimer()
			in.LastRun.Started = subtract(time.Hour)
		}, "degraded OVERDUE"},
		{"start refused", func(in *Input) { in.useTimer(); in.addProblem(CodeStartRefused) }, "failing START_REFUSED"},
		{"start refused on one host", func(in *Input) { in.addProblem(CodeStartRefused) }, "degraded START_REFUSED"},

		{"replica", func(in *Input) { in.ReplicationDelay = 5 * time.Second }, "healthy"},
		{"replica behind", func(in *Input) { in.ReplicationDelay = time.Minute }, "degraded REPLICA_BEHIND"},

		{"parent has rejects", func(in *Input) { in.addParent(func(p *Input) { p.RejectCount = 1 }) }, "healthy"},
		{"parent paused", func(in *Input) {
			in.addParent(func(p *Input) { p.Paused = true })
		}, "degraded PARENT_BLOCKED"},
		{"grandparent failing", func(in *Input) {
			in.addParent(func(p *Input) { p.addParent(func(g *Input) { g.addProblem(job.CodeRunFailed) }) })
		}, "degraded PARENT_BLOCKED"},
	} {
		in := newInput()
		c.edit(&in)
		result := Evaluate(in)
		words := []string{string(result.Health)}
		for _, problem := range result.Problems {
			words = append(words, problem.Code)
			if problem.Since.IsZero() || problem.Since.After(now) || strings.Contains(problem.Message, "%!") {
				t.Errorf("%s: malformed problem %+v", c.name, problem)
			}
		}
		if strings.Join(words, " ") != c.expected {
			t.Errorf("%s: expected %s, actual %+v", c.name, c.expected, result)
		}
	}
}

func TestSinceDoesNotAdvanceWithTheClock(t *testing.T) {
	in := newInput()
	in.startRun(time.Minute, time.Minute)
	in.IsDaemonRunning, in.QueuedCount, in.OldestQueuedAt = false, 1, subtract(time.Minute)
	in.RejectCount, in.OldestRejectAt = 1, subtract(time.Hour)
	formatSinceTimes := func() (text string) {
		for _, problem := range Evaluate(in).Problems {
			text += fmt.Sprintln(problem.Code, problem.Since)
		}
		return text
	}
	expected := formatSinceTimes()
	in.Now = now.Add(time.Hour)
	actual := formatSinceTimes()
	if actual != expected || strings.Count(actual, "\n") != 4 {
		t.Errorf("expected four problems:\n%sactual:\n%s", expected, actual)
	}
}
