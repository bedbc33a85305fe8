package batch

import (
	"context"
	"slices"
	"time"

	"syncd/internal/fault"
)

const (
	// spareSlotCount is the number of delayed requests that keep no slot, if together they are less
	// than a batch. It covers the requests that isolate one bad record, so that they delay no other.
	spareSlotCount = 1 << maxSpeculativeSplits
	// silenceTimeout is how long a bypassable step's connection may take to respond before other work goes around it.
	silenceTimeout = 3 * time.Second
	// minHangAge is the lowest age at which a request in flight is taken to hang.
	minHangAge = 10 * time.Second
)

// A dispatcher runs requests in slotCount slots for each stage.slotPool.
type dispatcher struct {
	slotCount int
	// A request is delayed or ready, and then in flight until its response is taken.
	delayed, ready, inFlight []*request
	responses                chan *request
	// respondedAt has the time of the latest response in each pool.
	respondedAt map[string]time.Time
	// maxLatency is the duration of the slowest request that has succeeded.
	maxLatency time.Duration
}

func newDispatcher(slotCount, stepCount int) *dispatcher {
	return &dispatcher{
		slotCount: slotCount, responses: make(chan *request, slotCount*stepCount), respondedAt: map[string]time.Time{},
	}
}

// countInPool returns the number of requests that use the same slots as those of s.
func countInPool(requests []*request, s *stage) (count int) {
	for _, req := range requests {
		if req.stage.slotPool == s.slotPool {
			count++
		}
	}
	return count
}

// countIdleSlots returns how many more requests of s may be in flight.
func (d *dispatcher) countIdleSlots(s *stage) int {
	return d.slotCount - countInPool(d.inFlight, s) - countInPool(d.ready, s)
}

// countFreeSlots returns how many new requests of s may be added. Delayed requests beyond
// spareSlotCount keep their slots, so that an outage does not draw the whole queue into retries.
// The result is negative after a split has made more requests than there are slots.
func (d *dispatcher) countFreeSlots(s *stage) int {
	var delayedCount, taskCount int
	for _, req := range d.delayed {
		if req.stage.slotPool == s.slotPool {
			delayedCount++
			taskCount += len(req.tasks)
		}
	}
	if taskCount < s.batchSize {
		delayedCount = max(delayedCount-spareSlotCount, 0)
	}
	return d.countIdleSlots(s) - delayedCount
}

// countInFlight returns the number of requests of s that have been in flight for at least minAge.
func (d *dispatcher) countInFlight(s *stage, minAge time.Duration) (count int) {
	for _, req := range d.inFlight {
		if req.stage == s && time.Since(req.sentAt) >= minAge {
			count++
		}
	}
	return count
}

// isHanging reports whether req, which is in flight, has taken far longer than any request that succeeded.
func (d *dispatcher) isHanging(req *request) bool {
	return time.Since(req.sentAt) >= max(minHangAge, 2*d.maxLatency)
}

func (d *dispatcher) isIdle() bool { return len(d.inFlight)+len(d.ready)+len(d.delayed) == 0 }

// isSilent reports whether s is bypassable, and its connection has owed a response for silenceTimeout.
func (d *dispatcher) isSilent(s *stage) bool {
	if !s.isBypassable {
		return false
	}
	oldest := slices.IndexFunc(d.inFlight, func(req *request) bool { return req.stage.slotPool == s.slotPool })
	return oldest >= 0 && time.Since(d.inFlight[oldest].sentAt) >= silenceTimeout &&
		time.Since(d.respondedAt[s.slotPool]) >= silenceTimeout
}

// addReady adds a request, for which there is a free slot, to be sent at once.
func (d *dispatcher) addReady(req *request) { d.ready = append(d.ready, req) }

// addDelayed adds a request to be sent after delay, when a slot is available.
func (d *dispatcher) addDelayed(req *request, delay time.Duration) {
	req.notBefore = time.Now().Add(delay)
	d.delayed = append(d.delayed, req)
}

// promoteDueRequests makes the delayed requests ready whose time has come.
func (d *dispatcher) promoteDueRequests() {
	now := time.Now()
	d.delayed = slices.DeleteFunc(d.delayed, func(req *request) bool {
		if req.notBefore.After(now) || d.countIdleSlots(req.stage) <= 0 {
			return false
		}
		d.ready = append(d.ready, req)
		return true
	})
}

// newDelayTimer returns a channel that fires when a delayed request can be promoted or
// isSilent may have changed, or nil if neither can happen before a response arrives.
func (d *dispatcher) newDelayTimer() <-chan time.Time {
	var wakeAt time.Time
	if slices.ContainsFunc(d.inFlight, func(req *request) bool { return req.stage.isBypassable }) {
		wakeAt = time.Now().Add(time.Second)
	}
	for _, req := range d.delayed {
		if d.countIdleSlots(req.stage) > 0 {
			wakeAt = earliest(wakeAt, req.notBefore)
		}
	}
	if wakeAt.IsZero() {
		return nil
	}
	return time.After(time.Until(wakeAt))
}

// takeReady removes and returns the ready requests. The caller sends them or discards them.
func (d *dispatcher) takeReady() []*request {
	ready := d.ready
	d.ready = nil
	return ready
}

// send executes req in a goroutine, which delivers it to d.responses.
func (d *dispatcher) send(ctx context.Context, req *request) {
	ctx, req.cancel = context.WithCancel(ctx)
	req.sentAt = time.Now()
	d.inFlight = append(d.inFlight, req)
	go func() {
		req.panicErr = fault.RecoverPanic(func() error {
			req.execute(ctx)
			return nil
		})
		d.responses <- req
	}()
}

// releaseSlot frees the slot of a request that was received from d.responses.
func (d *dispatcher) releaseSlot(req *request) {
	req.cancel()
	d.inFlight = slices.DeleteFunc(d.inFlight, func(other *request) bool { return other == req })
	d.respondedAt[req.stage.slotPool] = time.Now()
	if req.err == nil {
		d.maxLatency = max(d.maxLatency, time.Since(req.sentAt))
	}
}

// cancelHangingRequests cancels the requests that hang and are safe to repeat.
func (d *dispatcher) cancelHangingRequests() {
	for _, req := range d.inFlight {
		if d.isHanging(req) && req.isSafeToRepeat() {
			req.cancel()
		}
	}
}

// abandonSupersededRequests cancels each request of a bypassable step that has been in flight for
// silenceTimeout, if it keeps a newer version of a record from the other connections and is safe to repeat.
func (d *dispatcher) abandonSupersededRequests(isSuperseded func(*task) bool) {
	for _, req := range d.inFlight {
		isOverdue := req.stage.isBypassable && time.Since(req.sentAt) >= silenceTimeout
		if isOverdue && slices.ContainsFunc(req.tasks, isSuperseded) && req.isSafeToRepeat() {
			req.isAbandoned = true
			req.cancel()
		}
	}
}
