package state

import (
	"testing"

	"syncd/internal/record"
)

// A stored key_mask would exclude its own keys if their masks changed.
func TestKeyMaskIsStable(t *testing.T) {
	requireEqual(t, "mask", computeKeyMask(record.NewKey("1")), 1<<35|1<<15)
}
