package sqlsource

import (
	"time"

	"syncd/internal/database"
	"syncd/internal/watermark"
)

// primaryLossTimeout is how long a replica takes to notice that its primary is gone, with the default
// replica_net_timeout or wal_receiver_timeout.
const primaryLossTimeout = time.Minute

// A replicationState is the part of a cursor that describes a replica.
type replicationState struct {
	// DelaySeconds is for poll.ReadReplicationDelay.
	DelaySeconds int64 `json:"replication_delay_seconds,omitzero"`
	// StoppedAt is when a load first found the replica stopped, or zero if it runs.
	StoppedAt time.Time `json:"replication_stopped_at,omitzero"`
}

func (s *replicationState) updateReplication(replication database.Replication, now time.Time) {
	delay := replication.Delay
	switch {
	case !replication.IsStopped:
		s.StoppedAt = time.Time{}
	case s.StoppedAt.IsZero():
		s.StoppedAt = now
	default:
		delay = max(delay, now.Sub(s.StoppedAt))
	}
	s.DelaySeconds = int64(delay / time.Second)
}

// isReplica is also true for a server that cannot be shown to be a primary, if no sweep would find a lost row.
func (t *watermarkTracker) isReplica() bool {
	return t.replication.IsReplica || t.replication.IsUndetermined && t.source.spec.Sweep == 0
}

// findReplicated returns a value of c up to which the server has every row that was committed on its primary. The
// clock is no evidence of that, since a replica may stop applying at any time.
func (t *watermarkTracker) findReplicated(c *trackedColumn) watermark.Value {
	replication := t.replication
	if !t.isReplica() {
		return watermark.Highest
	}
	appliedUntil := replication.AppliedUntil
	// The reported delay lets the watermark pass the last rows of an idle primary. It can be too low, so it is used
	// only if a sweep would find what that loses.
	estimate := t.now.Add(-replication.Delay - primaryLossTimeout)
	if replication.HasDelay && t.source.spec.Sweep > 0 && estimate.After(appliedUntil) {
		appliedUntil = estimate
	}
	replicated := c.rule.FindReplicatedByPosition(c.state, t.now, appliedUntil)
	if replication.AppliedUntil.IsZero() {
		return max(replicated, c.rule.FindReplicatedByValues(c.state))
	}
	return replicated
}
