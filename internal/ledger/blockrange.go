package ledger

import "math"

// A BlockRange is the queue blocks whose IDs are from First to Last, inclusive.
// IDs increase in load order, and are not consecutive.
type BlockRange struct{ First, Last uint64 }

// MaxBlockID is the highest ID that a block can have.
const MaxBlockID = math.MaxInt64

// AllBlocks is the whole queue.
var AllBlocks = BlockRange{First: 1, Last: MaxBlockID}

// Contains reports whether the block with the given ID is in r.
func (r BlockRange) Contains(id uint64) bool { return r.First <= id && id <= r.Last }
