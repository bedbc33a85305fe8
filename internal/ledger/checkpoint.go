package ledger

import "syncd/internal/record"

// A Checkpoint is the changes that one transaction makes durable.
type Checkpoint struct {
	// OpenedIntents are added, or replace those with the same ID.
	OpenedIntents []Intent
	// ClosedIntentIDs are deleted, after OpenedIntents are stored.
	ClosedIntentIDs []uint64
	// Updated records stay queued with a changed History.
	Updated []*Record
	// Completed records leave the queue, as rejects if they have a Failure.
	Completed []*Record
	Owners    []Owner
	// DisplacedKeys have left the source, and another row is about to take their record. A row that returns
	// with such a key is resent.
	DisplacedKeys []record.Key
	// Changes are appended to the change log. None is empty.
	Changes      []*ChangeBlock
	KeySnapshots []*KeySnapshot
}

// IsEmpty reports whether the checkpoint changes nothing.
func (c *Checkpoint) IsEmpty() bool {
	return len(c.OpenedIntents)+len(c.ClosedIntentIDs)+len(c.Updated)+len(c.Completed)+len(c.Owners)+
		len(c.Changes)+len(c.KeySnapshots)+len(c.DisplacedKeys) == 0
}
