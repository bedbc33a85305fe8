package httpapi

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// runRound makes as many concurrent calls as l allows, each with signal, and returns their number.
func runRound(t *testing.T, l *concurrencyLimiter, signal loadSignal) int {
	generations := make([]generation, l.limit)
	for i := range generations {
		generations[i], _ = l.acquire(t.Context())
	}
	for _, acquiredIn := range generations {
		l.release(acquiredIn, signal)
	}
	return len(generations)
}

func TestConcurrencyLimitHalvesOncePerRoundAndRecovers(t *testing.T) {
	l := newConcurrencyLimiter(8)
	signals := []loadSignal{contended, contended, contended, throttled, throttled}
	signals = append(signals, slices.Repeat([]loadSignal{healthy}, 9)...)
	var actual []int
	for _, signal := range signals {
		actual = append(actual, runRound(t, l, signal))
	}
	expected := []int{8, 4, 2, 2, 1, 1, 2, 3, 4, 5, 6, 7, 8, 8}
	if !slices.Equal(actual, expected) {
		t.Errorf("limits = %v, expected %v", actual, expected)
	}
}

func TestCallWithNoResponseDoesNotHoldTheOnlySlot(t *testing.T) {
	for maxLimit, expected := range map[int]time.Duration{1: time.Minute, 2: starvationTimeout} {
		synctest.Test(t, func(t *testing.T) {
			l := newConcurrencyLimiter(maxLimit)
			runRound(t, l, throttled)
			_, _ = l.acquire(t.Context())
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			startedAt := time.Now()
			_, _ = l.acquire(ctx)
			if time.Since(startedAt) != expected {
				t.Errorf("with maxLimit %d the wait took %v, expected %v", maxLimit, time.Since(startedAt), expected)
			}
		})
	}
}

func TestWaitersAreAdmittedInOrderUnlessCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newConcurrencyLimiter(1)
		first, _ := l.acquire(t.Context())
		cancelledCtx, cancel := context.WithCancel(t.Context())
		var admitted []int
		for i, ctx := range []context.Context{t.Context(), cancelledCtx, t.Context()} {
			go func() {
				if acquiredIn, err := l.acquire(ctx); err == nil {
					admitted = append(admitted, i)
					l.release(acquiredIn, healthy)
				}
			}()
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		l.release(first, healthy)
		synctest.Wait()
		if !slices.Equal(admitted, []int{0, 2}) || l.inFlight != 0 {
			t.Errorf("admitted %v with %d in flight, expected [0 2] with 0", admitted, l.inFlight)
		}
	})
}
