package ledger

import (
	"slices"
	"time"

	"syncd/internal/codec"
	"syncd/internal/record"
)

// A storedIntent is the one layout in which all three intent types are stored.
// A BulkIntent has a commitToken, a BulkPart has a bulkID, and a BatchIntent has neither.
type storedIntent struct {
	spec        WriteSpec
	tightened   bool
	expiresAt   time.Time
	bulkID      uint64
	commitToken string
	items       []IntentItem
	origin      ChangeOrigin
}

func (b *BatchIntent) toStored() storedIntent {
	return storedIntent{spec: b.Spec, tightened: b.Tightened, expiresAt: b.ExpiresAt, items: b.Items, origin: b.Origin}
}

func (b *BulkIntent) toStored() storedIntent {
	return storedIntent{spec: b.Spec, commitToken: string(b.CommitToken)}
}

func (b *BulkPart) toStored() storedIntent {
	return storedIntent{spec: b.Spec, bulkID: b.BulkID, items: b.Items, origin: b.Origin}
}

// EncodeIntent returns the stored form of an intent, without its ID.
func EncodeIntent(intent Intent) []byte {
	stored := intent.toStored()
	spec := &stored.spec
	var out codec.Encoder
	out.PutUint32(uint32(spec.Step))
	out.PutUint32(uint32(spec.Object))
	out.PutUint32(uint32(spec.KeySpace))
	out.PutUvarint(uint64(spec.Timeout))
	out.PutFlags(spec.Deletes, spec.Appends, spec.KeyMayCollide, spec.ExclusiveOwner, stored.tightened,
		spec.ClaimsRecord, spec.KeyIsInexact)
	out.PutTime(stored.expiresAt)
	out.PutUvarint(stored.bulkID)
	out.PutString(stored.commitToken)
	out.PutCount(len(stored.items))
	for i := range stored.items {
		stored.items[i].encode(&out, i == 0)
		if i == 0 {
			out = slices.Grow(out, len(out)*len(stored.items)) // Items are of similar size.
		}
	}
	if stored.origin.Object != "" {
		stored.origin.encode(&out)
	}
	return out
}

// DecodeIntent returns the intent that EncodeIntent returned data for.
func DecodeIntent(id uint64, data string) (Intent, error) {
	var stored storedIntent
	spec := &stored.spec
	in := codec.NewDecoder(data)
	spec.Step = StepID(in.Uint32())
	spec.Object = ObjectID(in.Uint32())
	spec.KeySpace = KeySpace(in.Uint32())
	spec.Timeout = time.Duration(in.Uvarint())
	in.Flags(&spec.Deletes, &spec.Appends, &spec.KeyMayCollide, &spec.ExclusiveOwner, &stored.tightened,
		&spec.ClaimsRecord, &spec.KeyIsInexact)
	stored.expiresAt = in.Time()
	stored.bulkID = in.Uvarint()
	stored.commitToken = in.Text()
	stored.items = make([]IntentItem, in.Count())
	for i := range stored.items {
		stored.items[i].decode(in)
	}
	if in.Rest() != "" {
		stored.origin = decodeChangeOrigin(in)
	}

	switch {
	case in.Err() != nil:
		return nil, in.Err()
	case stored.commitToken != "":
		return &BulkIntent{ID: id, Spec: *spec, CommitToken: []byte(stored.commitToken)}, nil
	case stored.bulkID != 0:
		return &BulkPart{ID: id, BulkID: stored.bulkID, Spec: *spec, Items: stored.items, Origin: stored.origin}, nil
	}
	return &BatchIntent{
		ID: id, Spec: *spec, Items: stored.items, ExpiresAt: stored.expiresAt, Tightened: stored.tightened,
		Origin: stored.origin,
	}, nil
}

func (i *IntentItem) encode(out *codec.Encoder, isFirst bool) {
	out.PutString(string(i.Key))
	out.PutUvarint(i.Version)
	out.PutUvarint(uint64(i.Item))
	out.PutString(i.TargetKey)
	// Format 1 has two more flags, for the optional field that skipCompletion describes.
	hasCompletion, sameAsPreviousItem := false, !isFirst
	hasDiff := !i.Fields.IsZero() || len(i.Edits) > 0
	out.PutFlags(i.Idempotent, hasCompletion, sameAsPreviousItem, hasDiff, i.IsUpdate)
	out.PutCount(len(i.Misses))
	for _, miss := range i.Misses {
		out.PutString(miss.LookupSpec)
		out.PutString(miss.Query.Key)
		out.PutRow(miss.Query.Values)
		out.PutFlags(miss.Visibility == AlwaysFound)
	}
	if hasDiff {
		i.Fields.encode(out)
		out.PutCount(len(i.Edits))
		for n := range i.Edits {
			i.Edits[n].encode(out)
		}
	}
}

func (i *IntentItem) decode(in *codec.Decoder) {
	i.Key = record.Key(in.Text())
	i.Version = in.Uvarint()
	i.Item = ItemID(in.Uvarint())
	i.TargetKey = in.Text()
	var hasCompletion, sameAsPreviousItem, hasDiff bool
	in.Flags(&i.Idempotent, &hasCompletion, &sameAsPreviousItem, &hasDiff, &i.IsUpdate)
	if hasCompletion {
		skipCompletion(in)
	}
	for range in.Count() {
		miss := Miss{LookupSpec: in.Text(), Query: Query{Key: in.Text(), Values: in.Row()}}
		var isAlwaysFound bool
		in.Flags(&isAlwaysFound)
		miss.Visibility = MaybeFound
		if isAlwaysFound {
			miss.Visibility = AlwaysFound
		}
		i.Misses = append(i.Misses, miss)
	}
	if hasDiff {
		i.Fields = decodeFieldState(in)
		for range in.Count() {
			i.Edits = append(i.Edits, decodeEdit(in))
		}
	}
}

// skipCompletion reads past a field that release 0.1.0 stored with the items of
// a BulkPart. It was valid only within the run that stored it.
func skipCompletion(in *codec.Decoder) {
	in.Uvarint() // block ID
	in.Flags()
	in.Uvarint() // set of accepting steps, in two words
	in.Uvarint()
	decodeHistory(in)
}
