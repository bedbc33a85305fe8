package batch

import (
	"context"
	"slices"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A KeyChecker reports, for each key, whether the source may still have a row with exactly that key.
type KeyChecker func(ctx context.Context, keys []record.Key) ([]bool, error)

// An OwnerReader finds the rows that own target records. In its lists, the zero Owner means none.
type OwnerReader struct {
	Queue Queue
	// HasKeys is nil if the source cannot be read again. Only a tombstone then shows that a row is gone.
	HasKeys KeyChecker
}

// ReadOtherOwners returns the owner of the TargetKey of each claim, unless that is the claim's SourceKey. An implicit
// owner is only a candidate until ClearStaleOwners has confirmed it.
func (r OwnerReader) ReadOtherOwners(
	ctx context.Context, index ledger.OwnerIndex, claims []ledger.Owner,
) ([]ledger.Owner, error) {
	targetKeys := make([]string, len(claims))
	for i, claim := range claims {
		targetKeys[i] = claim.TargetKey
	}
	owners, err := r.Queue.ReadOwners(ctx, index.Scope, targetKeys)
	if err != nil {
		return nil, err
	}
	for i, claim := range claims {
		if owners[i].SourceKey == "" && index.HasImplicitOwners && claim.TargetKey != "" {
			owners[i] = ledger.Owner{Scope: index.Scope, SourceKey: record.NewKey(claim.TargetKey), IsImplicit: true}
		}
		if owners[i].SourceKey == claim.SourceKey {
			owners[i] = ledger.Owner{}
		}
	}
	return owners, nil
}

// ClearStaleOwners zeroes the owners that have a tombstone, or that have moved to another record.
func (r OwnerReader) ClearStaleOwners(ctx context.Context, owners []ledger.Owner) error {
	listed, keys := listOwners(owners)
	entries, err := r.Queue.ReadEntries(ctx, keys)
	if err != nil {
		return err
	}
	for i, owner := range listed {
		recordID, ok := owner.FindRecord(&entries[i])
		owner.RecordID = recordID
		if !ok {
			*owner = ledger.Owner{}
		}
	}
	return nil
}

// ClearDepartedOwners is ClearStaleOwners, and also zeroes the owners that the source no longer has.
// It returns the keys of those.
func (r OwnerReader) ClearDepartedOwners(ctx context.Context, owners []ledger.Owner) ([]record.Key, error) {
	if err := r.ClearStaleOwners(ctx, owners); err != nil {
		return nil, err
	}
	listed, keys := listOwners(owners)
	if len(keys) == 0 || r.HasKeys == nil {
		return nil, nil
	}
	distinctKeys := slices.Compact(slices.Sorted(slices.Values(keys)))
	isPresent, err := r.HasKeys(ctx, distinctKeys)
	if err != nil {
		return nil, err
	}
	var departedKeys []record.Key
	for _, owner := range listed {
		index, _ := slices.BinarySearch(distinctKeys, owner.SourceKey)
		if !isPresent[index] {
			departedKeys = append(departedKeys, owner.SourceKey)
			*owner = ledger.Owner{}
		}
	}
	return departedKeys, nil
}

// listOwners returns the owners that are not zero, and their source keys.
func listOwners(owners []ledger.Owner) (listed []*ledger.Owner, keys []record.Key) {
	for i := range owners {
		if owners[i].SourceKey != "" {
			listed, keys = append(listed, &owners[i]), append(keys, owners[i].SourceKey)
		}
	}
	return listed, keys
}

// NewClaimedFault returns the reject of a row that would adopt the record of owner.
func NewClaimedFault(owner ledger.Owner) error {
	return fault.New(fault.Reject, "ALREADY_CLAIMED",
		"record %s already belongs to the row with key %s; merge this row into that one, or match on more fields",
		owner.RecordID, owner.SourceKey)
}

// NewCollisionFault returns the reject of a row whose key collides with that of owner.
func NewCollisionFault(owner ledger.Owner) error {
	return fault.New(fault.Reject, "KEY_COLLISION",
		"the target does not distinguish this key from %q, whose row has the record; change or delete one of the "+
			"rows, use a key field that distinguishes them, or, if they are meant to share the record, "+
			"map both to one value, as with lower() or trim()", owner.SourceKey.String())
}
