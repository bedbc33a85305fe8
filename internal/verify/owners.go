package verify

import (
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// filterOwned omits the comparisons whose record a newer row shares deliberately, and those of unsent rows that a
// run would reject because their key collides with another row's. For a delivered row with such a key it sets conflict.
func (s *commitStage) filterOwned(
	ctx context.Context, reader batch.OwnerReader, comparisons []*comparison,
) ([]*comparison, error) {
	if !s.options.TracksKeyOwners() {
		return comparisons, nil
	}
	claims := make([]ledger.Owner, len(comparisons))
	for i, c := range comparisons {
		claims[i].SourceKey = c.row.Key
		if c.expected != nil {
			claims[i].TargetKey = targets.CanonicalizeKey(s.write.Fields, c.expected, s.write.Key)
		}
	}
	owners, err := reader.ReadOtherOwners(ctx, s.options.KeyIndex(), claims)
	if err != nil {
		return nil, err
	}
	colliding := make([]ledger.Owner, len(comparisons))
	for i, c := range comparisons {
		if owners[i].SourceKey != "" && s.options.CollidesWith(c.bindRecord(), owners[i]) {
			colliding[i], owners[i] = owners[i], ledger.Owner{}
		}
	}
	if _, err := reader.ClearDepartedOwners(ctx, colliding); err != nil {
		return nil, err
	}
	var owned []*comparison
	for i, c := range comparisons {
		if colliding[i].SourceKey != "" {
			c.conflict = batch.NewCollisionFault(colliding[i])
		}
		if c.conflict != nil && !c.row.isCompleted {
			c.row.recordError(c.conflict)
		} else if owners[i].SourceKey == "" || !c.row.isCompleted {
			owned = append(owned, c)
		}
	}
	return owned, nil
}

// excludeClaimedRecords sets the conflict of each comparison whose actual record another row has adopted. It
// discards an actual record that only the ledger's ID has found, if another row now writes it by its key.
func (s *commitStage) excludeClaimedRecords(
	ctx context.Context, reader batch.OwnerReader, comparisons []*comparison,
) error {
	found := slices.DeleteFunc(slices.Clone(comparisons), func(c *comparison) bool {
		return len(c.actual) != 1 || c.expected == nil || !s.reader.canReadByID()
	})
	if s.options.ExclusiveOwner || s.options.ClaimsRecord && !s.options.KeyMayCollide {
		owners, err := readRecordOwners(ctx, reader, s.options.RecordIndex(), found, (*comparison).getActualID)
		if err != nil {
			return err
		}
		for i, owner := range owners {
			if owner.SourceKey != "" {
				found[i].conflict = batch.NewClaimedFault(owner)
			}
		}
		return nil
	}
	if len(s.write.Key) == 0 {
		return nil
	}
	found = slices.DeleteFunc(found, func(c *comparison) bool { return c.foundByKey })
	index := ledger.OwnerIndex{Scope: s.options.KeyIndex().Scope, HasImplicitOwners: true}
	owners, err := readRecordOwners(ctx, reader, index, found, func(c *comparison) string {
		var key record.Row
		for _, fieldIndex := range s.write.Key {
			key = append(key, s.reader.getValue(c.actual[0], fieldIndex))
		}
		return targets.CanonicalizeMatchKey(s.write.KeyFields(), key)
	})
	for i, owner := range owners {
		if owner.SourceKey != "" {
			found[i].actual, found[i].ledgerID = nil, ""
		}
	}
	return err
}

// readRecordOwners returns the other row that index has for each comparison, if that row wrote its actual record.
func readRecordOwners(
	ctx context.Context, reader batch.OwnerReader, index ledger.OwnerIndex,
	comparisons []*comparison, getTargetKey func(*comparison) string,
) ([]ledger.Owner, error) {
	claims := make([]ledger.Owner, len(comparisons))
	for i, c := range comparisons {
		claims[i] = ledger.Owner{TargetKey: getTargetKey(c), SourceKey: c.row.Key}
	}
	owners, err := reader.ReadOtherOwners(ctx, index, claims)
	if err != nil {
		return nil, err
	}
	for i, c := range comparisons {
		owners[i].RecordID, owners[i].IsImplicit = c.getActualID(), false
	}
	return owners, reader.ClearStaleOwners(ctx, owners)
}

// getActualID returns the ID of the one actual record, which a recordReader that canReadByID has read.
func (c *comparison) getActualID() string { return c.actual[0][recordIDIndex].Text }
