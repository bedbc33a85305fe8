package plan

import (
	"context"
	"sync"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/targets"
)

const (
	// minPreflightWait is how long a run waits for a preflight even if its job is due again.
	minPreflightWait = 3 * time.Second
	// preflightTimeout ends a preflight, which may outlive the run that started it.
	preflightTimeout = time.Minute
	// failureMaxAge is how long the outage that a preflight has found is assumed to last.
	failureMaxAge = 10 * time.Second
)

// Preflights tests in the background whether a job's connections respond, so that one which hangs delays no run
// beyond the job's next tick. One that is merely slow is used by the first run after its response.
// The zero value is empty. It is safe for concurrent use.
type Preflights struct {
	mu     sync.Mutex
	latest map[preflightKey]*preflight
}

type preflightKey struct {
	conn       *config.Connection
	objectName string
}

// A preflight authenticates and, if its key has an objectName, describes that object.
type preflight struct {
	waitUntil time.Time
	// done is closed once outage and endedAt are set.
	done    chan struct{}
	outage  error
	endedAt time.Time
}

// await returns a fault.IsOutage unless the connection has responded. A nil Preflights returns nil.
func (p *Preflights) await(
	ctx context.Context, spec *config.Job, conn *config.Connection, target targets.Target, objectName string,
) error {
	if p == nil {
		return nil
	}
	key := preflightKey{conn, objectName}
	check := p.findOrStart(ctx, spec, key, target)
	select {
	case <-check.done:
	case <-time.After(time.Until(check.waitUntil)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !check.hasEnded() {
		return newTimeoutFault(minPreflightWait)
	}
	if check.outage == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.latest, key)
	}
	return check.outage
}

func (p *Preflights) findOrStart(
	ctx context.Context, spec *config.Job, key preflightKey, target targets.Target,
) *preflight {
	p.mu.Lock()
	defer p.mu.Unlock()
	check := p.latest[key]
	if check != nil && (!check.hasEnded() || check.outage == nil || time.Since(check.endedAt) < failureMaxAge) {
		return check
	}
	check = &preflight{waitUntil: time.Now().Add(computePreflightWait(spec)), done: make(chan struct{})}
	if p.latest == nil {
		p.latest = map[preflightKey]*preflight{}
	}
	p.latest[key] = check
	go check.run(context.WithoutCancel(ctx), target, key)
	return check
}

func computePreflightWait(spec *config.Job) time.Duration {
	switch {
	case spec.Push != nil:
		return minPreflightWait
	case spec.Schedule == nil:
		return preflightTimeout
	}
	return max(time.Until(spec.Schedule.Next(time.Now())), minPreflightWait)
}

// run stores only an outage. The job's run repeats the calls, and so gets any other error or panic itself.
func (t *preflight) run(ctx context.Context, target targets.Target, key preflightKey) {
	defer close(t.done)
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	err := fault.RecoverPanic(func() error {
		_, err := target.FetchIdentity(ctx)
		if err == nil && key.objectName != "" {
			_, err = target.Describe(ctx, key.objectName)
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = newTimeoutFault(preflightTimeout)
	}
	if fault.IsOutage(err) {
		t.outage = err
	}
	t.endedAt = time.Now()
}

func (t *preflight) hasEnded() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func newTimeoutFault(timeout time.Duration) error {
	return fault.New(fault.Transient, "TIMEOUT", "no response within %s", timeout)
}
