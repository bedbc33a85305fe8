package targets

import (
	"context"
	"sync/atomic"
)

type callCounterKey struct{}

// WithCallCounter returns a context under which targets add their API calls to counter.
// Jobs share connections, so the context is what attributes a call to its run.
func WithCallCounter(ctx context.Context, counter *atomic.Int64) context.Context {
	return context.WithValue(ctx, callCounterKey{}, counter)
}

// CountCall records one API call made under ctx.
func CountCall(ctx context.Context) {
	if counter, ok := ctx.Value(callCounterKey{}).(*atomic.Int64); ok {
		counter.Add(1)
	}
}

// GetCallCount returns the value of the counter of ctx, or 0 if it has none.
func GetCallCount(ctx context.Context) int {
	if counter, ok := ctx.Value(callCounterKey{}).(*atomic.Int64); ok {
		return int(counter.Load())
	}
	return 0
}
