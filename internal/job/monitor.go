package job

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"syncd/internal/fault"
	"syncd/internal/shutdown"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// CodeConnectionFailing is the code of the problem that a run stores while a connection hangs or fails.
const CodeConnectionFailing = "CONNECTION_FAILING"

const (
	// failingThreshold is how long a call may have no response, or a connection only errors, before that is a problem.
	failingThreshold = 15 * time.Second
	monitorInterval  = time.Second
)

// A callTracker knows which of a run's connections hang or fail. It is safe for concurrent use.
type callTracker struct {
	mu sync.Mutex
	// startTimes has the calls in flight, except transfers.
	startTimes map[*targets.Call]time.Time
	// failures keeps reads and writes apart, because a read that succeeds proves nothing about writes.
	failures   map[targets.Call]callFailure
	hasWritten bool
}

// A callFailure is a series of calls that all failed.
type callFailure struct {
	since   time.Time
	lastErr error
}

func newCallTracker() *callTracker {
	return &callTracker{startTimes: map[*targets.Call]time.Time{}, failures: map[targets.Call]callFailure{}}
}

// beginCall is a targets.CallWatcher.
func (t *callTracker) beginCall(call targets.Call) (end func(error)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	startedAt := time.Now()
	if !call.IsTransfer {
		t.startTimes[&call] = startedAt
	}
	return func(err error) { t.endCall(&call, startedAt, err) }
}

func (t *callTracker) endCall(call *targets.Call, startedAt time.Time, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.startTimes, call)
	key := targets.Call{Connection: call.Connection, IsWrite: call.IsWrite}
	if !fault.IsOutage(err) {
		delete(t.failures, key)
		delete(t.failures, targets.Call{Connection: call.Connection})
		t.hasWritten = t.hasWritten || call.IsWrite && err == nil
		return
	}
	if previous, ok := t.failures[key]; ok {
		startedAt = previous.since
	}
	t.failures[key] = callFailure{since: startedAt, lastErr: err}
}

// describeFailures returns what has been wrong for failingThreshold, or "", and whether a write has succeeded.
func (t *callTracker) describeFailures() (message string, hasWritten bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for call, startedAt := range t.startTimes {
		if time.Since(startedAt) >= failingThreshold {
			parts = append(parts, fmt.Sprintf("a call to connection %q has had no response for over %s (check the "+
				"service and the network with `syncd check`; the call is repeated once it has timed out)",
				call.Connection, failingThreshold))
		}
	}
	for call, failure := range t.failures {
		if time.Since(failure.since) >= failingThreshold {
			parts = append(parts, fmt.Sprintf("calls to connection %q have failed for over %s: %v",
				call.Connection, failingThreshold, fault.Classify(failure.lastErr)))
		}
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), "; "), t.hasWritten
}

// A connectionMonitor keeps a job's CodeConnectionFailing up to date during one run.
type connectionMonitor struct {
	calls *callTracker
	// onFailing, if set, is called each time that the problem is found.
	onFailing func()

	// start sets these.
	state  *state.Job
	log    *slog.Logger
	cancel context.CancelFunc
	group  sync.WaitGroup
	// hasStored is true once this run has stored the problem, and isCleared while the state is known to have none.
	hasStored, isCleared bool
}

// start updates the problem every monitorInterval until stop is called.
func (m *connectionMonitor) start(ctx context.Context, jobState *state.Job, log *slog.Logger) {
	m.state, m.log = jobState, log
	ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	m.group.Go(func() {
		for shutdown.Sleep(ctx, monitorInterval) == nil {
			m.updateProblem(context.WithoutCancel(ctx))
		}
	})
}

// updateProblem leaves the problem of an earlier run until a write has succeeded.
// A failure to update the state is repeated at the next call; the run reports one that lasts.
func (m *connectionMonitor) updateProblem(ctx context.Context) {
	message, hasWritten := m.calls.describeFailures()
	if message == "" {
		if !m.isCleared && (m.hasStored || hasWritten) {
			m.isCleared = m.state.ClearProblems(ctx, CodeConnectionFailing) == nil
		}
		return
	}
	if m.isCleared || !m.hasStored {
		m.log.Warn("connection is failing", "reason", message)
	}
	if m.onFailing != nil {
		m.onFailing()
	}
	m.hasStored, m.isCleared = true, false
	_ = m.state.SetProblem(ctx, CodeConnectionFailing, message)
}

// stop may be called more than once, or without start.
func (m *connectionMonitor) stop() {
	if m.cancel != nil {
		m.cancel()
		m.group.Wait()
	}
}

// finish stops the monitor of a run that ended with runErr, and clears the problem unless that is an outage.
func (m *connectionMonitor) finish(ctx context.Context, runErr error) {
	m.stop()
	if m.state != nil && !fault.IsOutage(runErr) {
		_ = m.state.ClearProblems(ctx, CodeConnectionFailing) // The next run tries again.
	}
}
