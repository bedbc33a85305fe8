package httpapi

import (
	"context"
	"time"

	"syncd/internal/fault"
)

// metadataTimeout limits authenticating and fetching a schema, which every job of a connection waits for.
const metadataTimeout = time.Minute

// callWithTimeout calls an operation that writes no record. If that fails after timeout,
// it returns a Transient fault that names subject.
func callWithTimeout[T any](
	ctx context.Context, timeout time.Duration, subject string, operation func(context.Context) (T, error),
) (T, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := operation(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return result, fault.New(fault.Transient, "TIMEOUT", "%s took over %v", subject, timeout)
	}
	return result, err
}
