package batch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"syncd/internal/fault"
)

// Outages is what a job's runs have learned about connections that are down, and about the
// blocks that wait for them. It is only a cache: the zero value makes a run find that out again.
// One run uses it at a time.
type Outages struct {
	byConnection map[string]*outage
	// waitingBlocks is keyed by the lowest ID from which the block was the first in the queue.
	waitingBlocks map[uint64]waitingBlock
	// lookupBudgets is keyed by lookup spec.
	lookupBudgets map[string]*lookupBudget
}

func (o *Outages) getLookupBudget(lookupSpec string) *lookupBudget {
	if o.lookupBudgets == nil {
		o.lookupBudgets = map[string]*lookupBudget{}
	}
	if o.lookupBudgets[lookupSpec] == nil {
		o.lookupBudgets[lookupSpec] = &lookupBudget{timeout: minLookupTimeout}
	}
	return o.lookupBudgets[lookupSpec]
}

// An outage is a circuit breaker. Until retryAt, the bypassable steps of its connection defer their records.
type outage struct {
	cause          *fault.Fault
	stepName       string
	since, retryAt time.Time
	attemptCount   int
}

// A waitingBlock is a stored block whose queued records all wait for one step's connection.
type waitingBlock struct {
	id        uint64
	stepIndex int
}

// recordFailure opens the circuit of the connection of s, which has been failing since the given time.
func (o *Outages) recordFailure(s *stage, cause *fault.Fault, since time.Time) {
	current := o.byConnection[s.Connection]
	if current == nil {
		current = &outage{since: since}
		if o.byConnection == nil {
			o.byConnection = map[string]*outage{}
		}
		o.byConnection[s.Connection] = current
	}
	current.cause, current.stepName = cause, s.Name
	now := time.Now()
	if !current.retryAt.After(now) {
		current.retryAt = now.Add(max(cause.RetryAfter, computeBackoff(minRetriesAlone+current.attemptCount)))
		current.attemptCount++
	}
}

// recordSuccess closes the circuit. A lookup that succeeds says nothing about another step.
func (o *Outages) recordSuccess(s *stage) {
	current := o.byConnection[s.Connection]
	if current != nil && (s.Write != nil || current.stepName == s.Name) {
		delete(o.byConnection, s.Connection)
	}
}

// forgetIdle closes the circuits whose retryAt has passed. It is called when no record is left queued, so no write
// will close them, and a later failure would count as a continuation of the old outage.
func (o *Outages) forgetIdle() {
	maps.DeleteFunc(o.byConnection, func(_ string, current *outage) bool { return !current.retryAt.After(time.Now()) })
}

func (o *Outages) hasFailed(s *stage) bool { return o.byConnection[s.Connection] != nil }

// isDown reports whether no request of s is to be sent now.
func (o *Outages) isDown(s *stage) bool {
	current := o.byConnection[s.Connection]
	return s.Outage != nil || s.isBypassable && current != nil && current.retryAt.After(time.Now())
}

// decideWait returns how long a run waits before it sends to s again, or the error that ends the run.
func (o *Outages) decideWait(s *stage) (time.Duration, error) {
	current := o.byConnection[s.Connection]
	switch {
	case s.Outage != nil:
		return 0, fmt.Errorf("connection %q is unavailable: %w", s.Connection, s.Outage)
	case current == nil:
		return 0, nil
	case current.cause.Class == fault.Quota:
		return 0, fmt.Errorf("%s: %w", current.stepName, current.cause)
	case current.retryAt.Sub(current.since) > outageTimeout:
		return 0, newOutageError(current.stepName, current.cause)
	}
	return time.Until(current.retryAt), nil
}

func newSilenceFault(s *stage) *fault.Fault {
	return fault.New(fault.Transient, "TIMEOUT", "connection %s: no response within %s", s.Connection, silenceTimeout)
}

func newOutageError(stepName string, cause error) error {
	return fmt.Errorf("%s: gave up after %s without a successful call: %w", stepName, outageTimeout, cause)
}

// canBypass reports whether records can be written to another connection without passing s.
func canBypass(s *stage, writes []*stage) bool {
	return s.Connection != "" && slices.ContainsFunc(writes, func(write *stage) bool {
		return write.Connection != s.Connection && write.OnDelete == s.OnDelete &&
			(write.index < s.index || s.Accept != nil)
	})
}
