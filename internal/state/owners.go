package state

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// ownerKeyPrefix puts the owners after all source keys in the pageStore.
const ownerKeyPrefix = "o"

func buildOwnerKey(scope ledger.OwnerScope, targetKey string) string {
	return string(binary.BigEndian.AppendUint32([]byte(ownerKeyPrefix), uint32(scope))) + targetKey
}

// ReadOwners returns the owner of each target key.
func (j *Job) ReadOwners(ctx context.Context, scope ledger.OwnerScope, targetKeys []string) ([]ledger.Owner, error) {
	owners := make([]ledger.Owner, len(targetKeys))
	getKey := func(i int) string { return buildOwnerKey(scope, targetKeys[i]) }
	err := j.read(ctx, func(t *tx) error {
		return pageStore{t}.visit(len(targetKeys), getKey, func(i int, value string) (_ string, err error) {
			owners[i], err = ledger.DecodeOwner(scope, targetKeys[i], strings.Clone(value))
			return value, err
		})
	})
	return owners, err
}

func (t *tx) saveOwners(owners []ledger.Owner, displacedKeys []record.Key) error {
	err := t.visitEntries(displacedKeys, func(_ int, entry *ledger.Entry) { entry.RequestResend() })
	if err != nil {
		return err
	}
	getKey := func(i int) string { return buildOwnerKey(owners[i].Scope, owners[i].TargetKey) }
	return pageStore{t}.visit(len(owners), getKey, func(i int, stored string) (string, error) {
		if owners[i].IsImplicit && stored == "" {
			return "", nil
		}
		return owners[i].Encode(), nil
	})
}

// IndexOwners stores the owners that inferOwners derives from the ledger's entries, once for each definition of the
// job. That covers the writes of an earlier definition or release, which stored none. If two keys have written one
// record, both are resent, so that the owner restores its values and the other is rejected, except in sharedScopes.
// inferOwners is nil if the job has no such owners. omittedSteps names the steps that it does not cover, if any; the
// work is then repeated when that text changes. The caller holds the job's lock.
func (j *Job) IndexOwners(
	ctx context.Context, inferOwners func(*ledger.Entry) []ledger.Owner, sharedScopes []ledger.OwnerScope,
	omittedSteps string,
) error {
	var isIndexed bool
	err := j.read(ctx, func(t *tx) error {
		return t.get(&isIndexed, `SELECT indexed_definition IN (definition, definition || ?) FROM jobs WHERE id = ?`,
			omittedSteps, t.job)
	})
	if err != nil || isIndexed {
		return err
	}
	markIndexed := func(t *tx) error {
		return t.exec(`UPDATE jobs SET indexed_definition = definition || ? WHERE id = ?`, omittedSteps, t.job)
	}
	if inferOwners == nil {
		return j.write(ctx, markIndexed)
	}
	const chunkSize = 25_000
	var owners []ledger.Owner
	for entry, err := range j.ReadAllEntries(ctx) {
		if err != nil {
			return err
		}
		if !entry.IsTombstone() {
			owners = append(owners, inferOwners(entry)...)
		}
		if len(owners) < chunkSize {
			continue
		}
		if err := j.write(ctx, func(t *tx) error { return t.addInferredOwners(owners, sharedScopes) }); err != nil {
			return err
		}
		owners = owners[:0]
	}
	return j.write(ctx, func(t *tx) error {
		if err := t.addInferredOwners(owners, sharedScopes); err != nil {
			return err
		}
		return markIndexed(t)
	})
}

// addInferredOwners stores the owners whose target keys have none, and resends the keys that share a record.
func (t *tx) addInferredOwners(owners []ledger.Owner, sharedScopes []ledger.OwnerScope) error {
	// rivals has, for each owner, the key that owned its record before, or may be its implicit owner.
	rivals := make([]record.Key, len(owners))
	getKey := func(i int) string { return buildOwnerKey(owners[i].Scope, owners[i].TargetKey) }
	err := pageStore{t}.visit(len(owners), getKey, func(i int, value string) (string, error) {
		stored, err := ledger.DecodeOwner(owners[i].Scope, owners[i].TargetKey, strings.Clone(value))
		rivals[i] = cmp.Or(stored.SourceKey, record.NewKey(owners[i].TargetKey))
		if value != "" || owners[i].IsImplicit {
			return value, err
		}
		return owners[i].Encode(), nil
	})
	if err != nil {
		return err
	}
	var sharingKeys []record.Key
	err = t.visitEntries(rivals, func(i int, rival *ledger.Entry) {
		isShared := slices.Contains(sharedScopes, owners[i].Scope)
		_, hasRecord := owners[i].FindRecord(rival)
		if hasRecord && !isShared && rival.Key() != owners[i].SourceKey {
			sharingKeys = append(sharingKeys, rival.Key(), owners[i].SourceKey)
		}
	})
	if err != nil || len(sharingKeys) == 0 {
		return err
	}
	if err := t.visitEntries(sharingKeys, func(_ int, entry *ledger.Entry) { entry.RequestResend() }); err != nil {
		return err
	}
	return t.requestSweep()
}
