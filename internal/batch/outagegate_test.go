package batch

import (
	"testing"
	"time"
)

func TestHangingCanaryOfTheSecondTargetDoesNotHoldUpTheFirst(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		// More records than fit in memory wait for the one request that is sent.
		const rowCount = 15_000
		f.useAutomaticFailureLimit(BulkNever, rowCount)
		f.addSecondTarget(nil, time.Minute).options.BulkMode = BulkIfLarge
		time.AfterFunc(maxDeliveryDelay, func() {
			f.target.mutex.Lock()
			defer f.target.mutex.Unlock()
			assertEqual(t, "rows in the first target", len(f.target.applied), rowCount)
		})
		f.config.Targets = f.config.Steps[1].Write.(*secondWrite).target
		f.run(nil)
		assertEqual(t, "queued records", f.queue.countQueued(), 0)
	})
}
