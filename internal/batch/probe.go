package batch

import (
	"slices"
	"time"
)

// A probe is a call of stage.probe just after a request has failed. A request that
// keeps failing between probes that succeed is the cause of its own fault.
const (
	// conclusiveProbeCount is the number of consecutive probes that must succeed.
	conclusiveProbeCount = 2
	probeTimeout         = 10 * time.Second
)

// canProbeDecide reports whether probes may stand in for other requests that succeed, as proof that
// the target works. An empty write does not exercise all of it, so they may for rejects that are being
// retried, and for a record that is the only one to fail, but never for several new records.
func canProbeDecide(req *request, failed []*task, hasOtherWork bool) bool {
	isOnlyFailure := len(failed) == 1 && req.retry.speculativeSplitCount == 0 && !hasOtherWork
	hasNewRecord := slices.ContainsFunc(failed, func(t *task) bool { return !t.record.Retry })
	return req.stage.probe != nil && (isOnlyFailure || !hasNewRecord)
}
