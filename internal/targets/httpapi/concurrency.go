package httpapi

import (
	"context"
	"slices"
	"sync"
	"time"
)

// starvationTimeout is how long a waiter sees no call start before one is admitted beyond a reduced limit.
const starvationTimeout = 5 * time.Second

// A loadSignal is what a call revealed about the load on the service, in order of severity.
type loadSignal uint8

const (
	healthy loadSignal = iota
	// contended means a slow call or a lock conflict. These occur at any concurrency,
	// so they never reduce the limit below a quarter of maxLimit.
	contended
	throttled
)

func (s *loadSignal) raise(other loadSignal) { *s = max(*s, other) }

// A concurrencyLimiter bounds the calls in flight by additive increase and multiplicative
// decrease (AIMD): limit is halved under load, and grows by 1 after limit healthy calls.
// Waiters are admitted in FIFO order, so a large run cannot starve a small one.
type concurrencyLimiter struct {
	maxLimit int

	mu       sync.Mutex
	limit    int
	inFlight int
	waiters  []chan generation
	// generation counts the decreases of limit. The signals of calls that started
	// in an earlier generation describe an earlier limit, and are ignored.
	generation   generation
	healthyCount int
	admittedAt   time.Time
}

type generation int

func newConcurrencyLimiter(maxLimit int) *concurrencyLimiter {
	return &concurrencyLimiter{maxLimit: maxLimit, limit: maxLimit}
}

// acquire waits until a call may start, and returns the generation to pass to release.
func (l *concurrencyLimiter) acquire(ctx context.Context) (generation, error) {
	admitted := make(chan generation, 1)
	l.mu.Lock()
	l.waiters = append(l.waiters, admitted)
	l.admitWaiters()
	l.mu.Unlock()

	for {
		select {
		case current := <-admitted:
			return current, nil
		case <-time.After(starvationTimeout):
			l.admitStarvedWaiter()
		case <-ctx.Done():
			l.cancelWaiter(admitted)
			return 0, ctx.Err()
		}
	}
}

// admitStarvedWaiter exceeds limit by one call, but never maxLimit. Otherwise calls
// with no response could hold every slot, and no healthy call could raise limit.
func (l *concurrencyLimiter) admitStarvedWaiter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiters) > 0 && l.inFlight < min(l.limit+1, l.maxLimit) && time.Since(l.admittedAt) >= starvationTimeout {
		l.admitFirstWaiter()
	}
}

// cancelWaiter dequeues waiter or, if it has just been admitted, releases its slot.
func (l *concurrencyLimiter) cancelWaiter(waiter chan generation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiters, waiter)
	if i >= 0 {
		l.waiters = slices.Delete(l.waiters, i, i+1)
		return
	}
	l.inFlight--
	l.admitWaiters()
}

func (l *concurrencyLimiter) release(acquiredIn generation, signal loadSignal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	if acquiredIn == l.generation {
		l.adjustLimit(signal)
	}
	l.admitWaiters()
}

func (l *concurrencyLimiter) adjustLimit(signal loadSignal) {
	switch signal {
	case healthy:
		l.healthyCount++
		if l.healthyCount >= l.limit {
			l.limit = min(l.limit+1, l.maxLimit)
			l.healthyCount = 0
		}
	case contended:
		l.halveLimit(min(l.limit, l.maxLimit/4))
	case throttled:
		l.halveLimit(1)
	}
}

func (l *concurrencyLimiter) halveLimit(minLimit int) {
	l.limit = max(l.limit/2, minLimit, 1)
	l.healthyCount = 0
	l.generation++
}

func (l *concurrencyLimiter) admitWaiters() {
	for len(l.waiters) > 0 && l.inFlight < l.limit {
		l.admitFirstWaiter()
	}
}

func (l *concurrencyLimiter) admitFirstWaiter() {
	l.inFlight++
	l.admittedAt = time.Now()
	l.waiters[0] <- l.generation
	l.waiters = l.waiters[1:]
}
