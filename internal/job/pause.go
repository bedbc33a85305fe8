package job

import (
	"context"
	"sync"
	"time"

	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// pauseCheckInterval is how soon a daemon's run notices that its job has been paused.
const pauseCheckInterval = 2 * time.Second

// drainOnPause returns a channel that is closed when drain is, or when the job is paused.
// stop ends the watch, and reports whether a pause closed the channel.
func drainOnPause(
	ctx context.Context, jobState *state.Job, drain <-chan struct{},
) (_ <-chan struct{}, stop func() (isPaused bool)) {
	ctx, cancel := shutdown.WithDrain(ctx, drain)
	combined := make(chan struct{})
	isPaused := false
	var group sync.WaitGroup
	group.Go(func() {
		for !isPaused && shutdown.Sleep(ctx, pauseCheckInterval) == nil {
			isPaused, _ = jobState.IsPaused(ctx) // The run reports a state that stays unavailable.
		}
		if isPaused || shutdown.IsDraining(drain) {
			close(combined)
		}
	})
	return combined, func() bool {
		cancel()
		group.Wait()
		return isPaused
	}
}
