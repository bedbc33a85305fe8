package ledger

import (
	"time"

	"syncd/internal/codec"
	"syncd/internal/record"
)

// An Action is what an Edit does to a record.
type Action uint8

// The actions.
const (
	Create Action = iota
	Update
	Delete
	// Keep writes nothing: on_conflict kept the target's Old value, and discarded the source's New one.
	Keep
)

var actionNames = [...]string{Create: "create", Update: "update", Delete: "delete", Keep: "keep"}

func (a Action) String() string { return actionNames[a] }

// A FieldChange is one field's value before and after a write, with the kinds of the target's field.
type FieldChange struct {
	// Field is the name in the target's letter case.
	Field string
	// Old is Absent if the field cannot be read.
	Old, New record.Value
}

// An Edit is what a write does to one target record.
type Edit struct {
	Action Action
	// RecordID is empty if the object has no IDs, or if the ID is not known.
	RecordID string
	// KeyValues are those of ChangeOrigin.KeyFields. They are nil for an insert, and may be if RecordID is set.
	KeyValues record.Row
	// Fields is empty for a Create and a Delete. It is also empty for the Update of a record that was
	// created by another client just before the job would have created it.
	Fields []FieldChange
	// RevertsEdit is true if one of the Old values is known not to be what the job had delivered.
	RevertsEdit bool
}

// A LoggedChange is one entry of the change log.
type LoggedChange struct {
	Key  record.Key
	Item ItemID
	Edit
	// IsUnconfirmed is true if the write had no response, so the target may not have applied it.
	IsUnconfirmed bool
}

// A ChangeOrigin is the run and the step that made a list of changes.
type ChangeOrigin struct {
	Run string
	// Time is when the changes were about to be sent.
	Time time.Time
	Step StepID
	// StepName, Connection, Object and KeyFields are the names that the job had then.
	StepName, Connection, Object string
	KeyFields                    []string
}

// A ChangeBlock is the part of the change log that one request or one part of a bulk load made.
type ChangeBlock struct {
	ChangeOrigin
	Changes []LoggedChange
}

// AddApplied adds the edits of item, which the target applied with result. An update may have created
// its record, and a create may have updated one.
func (b *ChangeBlock) AddApplied(item *IntentItem, result record.Result) {
	for _, edit := range item.Edits {
		switch {
		case result.Created:
			edit.Action, edit.RecordID, edit.Fields = Create, "", nil
		case edit.Action == Create:
			edit.Action = Update
		}
		if edit.RecordID == "" {
			edit.RecordID = result.ID
		}
		if edit.Action == Create && edit.RecordID != "" {
			edit.KeyValues = nil
		}
		b.Changes = append(b.Changes, LoggedChange{Key: item.Key, Item: item.Item, Edit: edit})
	}
}

// AddUnconfirmed adds the edits of item, whose outcome is unknown.
func (b *ChangeBlock) AddUnconfirmed(item *IntentItem) {
	for _, edit := range item.Edits {
		b.Changes = append(b.Changes, LoggedChange{Key: item.Key, Item: item.Item, Edit: edit, IsUnconfirmed: true})
	}
}

// Encode returns the stored form of the block.
func (b *ChangeBlock) Encode() []byte {
	var out codec.Encoder
	b.encode(&out)
	out.PutCount(len(b.Changes))
	for i := range b.Changes {
		change := &b.Changes[i]
		out.PutString(string(change.Key))
		out.PutUvarint(uint64(change.Item))
		out.PutFlags(change.IsUnconfirmed)
		change.encode(&out)
	}
	return out
}

// DecodeChangeBlock returns the block that Encode returned data for.
func DecodeChangeBlock(data string) (*ChangeBlock, error) {
	in := codec.NewDecoder(data)
	b := &ChangeBlock{ChangeOrigin: decodeChangeOrigin(in)}
	b.Changes = make([]LoggedChange, in.Count())
	for i := range b.Changes {
		change := &b.Changes[i]
		change.Key, change.Item = record.Key(in.Text()), ItemID(in.Uvarint())
		in.Flags(&change.IsUnconfirmed)
		change.Edit = decodeEdit(in)
		if int(change.Action) >= len(actionNames) {
			return nil, codec.ErrCorrupt
		}
	}
	return b, in.Err()
}

func (o *ChangeOrigin) encode(out *codec.Encoder) {
	out.PutString(o.Run)
	out.PutTime(o.Time)
	out.PutUint32(uint32(o.Step))
	out.PutString(o.StepName)
	out.PutString(o.Connection)
	out.PutString(o.Object)
	out.PutCount(len(o.KeyFields))
	for _, name := range o.KeyFields {
		out.PutString(name)
	}
}

func decodeChangeOrigin(in *codec.Decoder) ChangeOrigin {
	origin := ChangeOrigin{
		Run: in.Text(), Time: in.Time(), Step: StepID(in.Uint32()),
		StepName: in.Text(), Connection: in.Text(), Object: in.Text(),
	}
	for range in.Count() {
		origin.KeyFields = append(origin.KeyFields, in.Text())
	}
	return origin
}

// revertsEditBit is set in the stored Action of an Edit whose RevertsEdit is true.
const revertsEditBit = 0x80

func (e *Edit) encode(out *codec.Encoder) {
	action := byte(e.Action)
	if e.RevertsEdit {
		action |= revertsEditBit
	}
	out.PutByte(action)
	out.PutString(e.RecordID)
	out.PutRow(e.KeyValues)
	out.PutCount(len(e.Fields))
	for _, field := range e.Fields {
		out.PutString(field.Field)
		out.PutValue(field.Old)
		out.PutValue(field.New)
	}
}

func decodeEdit(in *codec.Decoder) Edit {
	action := in.Byte()
	edit := Edit{Action: Action(action &^ revertsEditBit), RecordID: in.Text()}
	edit.RevertsEdit = action&revertsEditBit != 0
	for range in.Count() {
		edit.KeyValues = append(edit.KeyValues, in.Value())
	}
	for range in.Count() {
		edit.Fields = append(edit.Fields, FieldChange{Field: in.Text(), Old: in.Value(), New: in.Value()})
	}
	return edit
}
