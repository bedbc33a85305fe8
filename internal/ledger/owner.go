package ledger

import (
	"syncd/internal/codec"
	"syncd/internal/record"
)

// An OwnerScope is the namespace of an Owner's target key.
type OwnerScope uint32

// An OwnerIndex is the owners of one scope.
type OwnerIndex struct {
	Scope OwnerScope
	// HasImplicitOwners is true if the index omits each Owner that IsImplicit.
	HasImplicitOwners bool
}

// An Owner is the source row that last wrote a target record. Owners are stored
// only for writes in which several rows can address one record. The zero Owner
// means that no row has.
type Owner struct {
	Scope     OwnerScope
	TargetKey string

	SourceKey record.Key
	Version   uint64
	RecordID  string
	// IsImplicit is true if the step copies the source key, and SourceKey has the text of TargetKey. The entry with
	// that key then identifies the owner, which is stored only to replace another. IsImplicit is not stored.
	IsImplicit bool
}

// RecordIndex returns the index of the owners by record ID, which holds across all steps that write the object.
func (s *WriteSpec) RecordIndex() OwnerIndex { return OwnerIndex{Scope: OwnerScope(s.Object)} }

// KeyIndex returns the index of the owners by the step's target key.
func (s *WriteSpec) KeyIndex() OwnerIndex {
	return OwnerIndex{Scope: OwnerScope(s.Step), HasImplicitOwners: s.KeyIsInexact}
}

// TracksRecordOwners reports whether the step's writes are in its RecordIndex.
func (s *WriteSpec) TracksRecordOwners() bool { return s.ExclusiveOwner || s.ClaimsRecord }

// TracksKeyOwners reports whether the step's writes are in its KeyIndex.
func (s *WriteSpec) TracksKeyOwners() bool {
	return (s.KeyMayCollide || s.KeyIsInexact) && !s.ExclusiveOwner
}

// AppendOwners appends the owners to store after item was applied to the record with the given ID.
func (s *WriteSpec) AppendOwners(owners []Owner, item *IntentItem, recordID string) []Owner {
	owner := Owner{SourceKey: item.Key, Version: item.Version, RecordID: recordID}
	if s.TracksRecordOwners() && recordID != "" {
		owner.Scope, owner.TargetKey = s.RecordIndex().Scope, recordID
		owners = append(owners, owner)
	}
	if s.TracksKeyOwners() && item.TargetKey != "" {
		owner.Scope, owner.TargetKey = s.KeyIndex().Scope, item.TargetKey
		owner.IsImplicit = s.KeyIsInexact && record.NewKey(item.TargetKey) == item.Key
		owners = append(owners, owner)
	}
	return owners
}

// DisownRecord records that the record of an operation belongs to another row. It keeps an unconfirmed write.
func (h *History) DisownRecord(key OperationKey) {
	operation := h.find(key)
	if operation != nil && !operation.IsUnconfirmed() {
		*operation = Operation{OperationKey: key}
	}
}

// FindRecord returns the ID of the owner's record, or false unless entry, that of SourceKey, is live and still has it.
func (o Owner) FindRecord(entry *Entry) (recordID string, ok bool) {
	for operation := range entry.History().All() {
		isOwned := operation.RecordID == o.RecordID
		if o.IsImplicit {
			isOwned = OwnerScope(operation.Step) == o.Scope && operation.HasRecord()
		}
		if isOwned {
			return operation.RecordID, !entry.IsTombstone()
		}
	}
	return "", false
}

// Encode returns the stored form of the owner, without its Scope and TargetKey.
func (o Owner) Encode() string {
	var out codec.Encoder
	out.PutString(string(o.SourceKey))
	out.PutUvarint(o.Version)
	out.PutString(o.RecordID)
	return string(out)
}

// DecodeOwner returns the owner that Encode returned data for. Empty data is the zero Owner.
func DecodeOwner(scope OwnerScope, targetKey, data string) (Owner, error) {
	if data == "" {
		return Owner{}, nil
	}
	in := codec.NewDecoder(data)
	owner := Owner{Scope: scope, TargetKey: targetKey}
	owner.SourceKey = record.Key(in.Text())
	owner.Version = in.Uvarint()
	owner.RecordID = in.Text()
	return owner, in.Err()
}
