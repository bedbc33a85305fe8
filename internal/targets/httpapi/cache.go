package httpapi

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"syncd/internal/fault"
)

const (
	// noExpiry is the maxAge of a value that is kept until it is invalidated.
	noExpiry time.Duration = math.MaxInt64
	// minRefetchInterval limits the API calls of a job that keeps failing with a config error.
	minRefetchInterval = 30 * time.Second
	// fetchKey is the only key in a CachedValue's group.
	fetchKey = ""
)

// errFetchCancelled means that a caller's context ended before the fetch succeeded.
var errFetchCancelled = errors.New("fetch cancelled")

// A CachedValue holds a value that is expensive to fetch. Concurrent callers share
// one fetch. Errors are not cached. The zero CachedValue is empty.
type CachedValue[T any] struct {
	// mu also covers joining and ending a fetch, so that no caller joins one whose value is already stored.
	mu        sync.Mutex
	group     singleflight.Group
	value     *T
	fetchedAt time.Time
}

// Get returns the cached value, or calls fetch if there is none younger than maxAge.
//
// fetch gets the context of the caller that starts it. That caller waits for it even
// after cancellation, because it may be storing a rotated refresh token; the other callers
// then start a new fetch. A panic in fetch is raised in each caller as a *fault.Panic.
func (c *CachedValue[T]) Get(
	ctx context.Context, maxAge time.Duration, fetch func(context.Context) (*T, error),
) (*T, error) {
	for {
		value, err := c.getOnce(ctx, maxAge, fetch)
		if !errors.Is(err, errFetchCancelled) {
			return value, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func (c *CachedValue[T]) getOnce(
	ctx context.Context, maxAge time.Duration, fetch func(context.Context) (*T, error),
) (*T, error) {
	c.mu.Lock()
	if c.value != nil && time.Since(c.fetchedAt) < maxAge {
		defer c.mu.Unlock()
		return c.value, nil
	}
	var startedFetch atomic.Bool
	results := c.group.DoChan(fetchKey, func() (any, error) {
		startedFetch.Store(true)
		return c.fetchAndStore(ctx, fetch)
	})
	c.mu.Unlock()

	var result singleflight.Result
	select {
	case result = <-results:
	case <-ctx.Done():
		if !startedFetch.Load() {
			return nil, errFetchCancelled
		}
		result = <-results
	}
	if panicErr, ok := errors.AsType[*fault.Panic](result.Err); ok {
		panic(panicErr)
	}
	return result.Val.(*T), result.Err
}

// fetchAndStore returns a panic in fetch as an error, because DoChan would make it unrecoverable.
func (c *CachedValue[T]) fetchAndStore(ctx context.Context, fetch func(context.Context) (*T, error)) (*T, error) {
	var value *T
	err := fault.RecoverPanic(func() (err error) {
		// The caller may have returned before this goroutine started.
		if ctx.Err() != nil {
			return errFetchCancelled
		}
		value, err = fetch(ctx)
		if err != nil && ctx.Err() != nil {
			return errFetchCancelled
		}
		return err
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	c.group.Forget(fetchKey)
	if err != nil {
		return nil, err
	}
	c.value, c.fetchedAt = value, time.Now()
	return value, nil
}

// invalidate drops the cached value if it is still stale, and not a replacement.
func (c *CachedValue[T]) invalidate(stale *T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.value == stale {
		c.value = nil
	}
}

// expire drops the cached value, unless it is younger than minRefetchInterval.
func (c *CachedValue[T]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.fetchedAt) >= minRefetchInterval {
		c.value = nil
	}
}
