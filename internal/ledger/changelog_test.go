package ledger

import (
	"reflect"
	"testing"
	"time"

	"syncd/internal/record"
)

var testOrigin = ChangeOrigin{
	Run: "run", Time: time.UnixMilli(1000), Step: 7,
	StepName: "send", Connection: "crm", Object: "Account", KeyFields: []string{"Code"},
}

var testEdit = Edit{
	Action: Update, RecordID: "id", KeyValues: record.Row{record.IntValue(1)},
	Fields: []FieldChange{
		{Field: "Amount", Old: record.Value{Kind: record.Decimal, Text: "1.50"}},
		{Field: "Data", Old: record.Value{Kind: record.Absent}, New: record.Value{Kind: record.Bytes, Text: "\x00\xff"}},
	},
}

func TestIntentKeepsEditsAndFieldState(t *testing.T) {
	item := IntentItem{
		Key: "k", Fields: FieldState{Key: 1 << 40, Hashes: []FieldHash{{1, 3}, {2, UnknownValue}}},
		IsUpdate: true, Edits: []Edit{testEdit},
	}
	for _, expected := range []Intent{
		&BatchIntent{ID: 1, Items: []IntentItem{item, {Key: "plain"}}, Origin: testOrigin},
		&BulkPart{ID: 1, BulkID: 2, Items: []IntentItem{item}, Origin: testOrigin},
	} {
		actual, err := DecodeIntent(1, string(EncodeIntent(expected)))
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("decoded %+v with error %v, expected %+v", actual, err, expected)
		}
	}
}

// A changed hash would make every stored field differ after an upgrade.
func TestFieldHashesAreStable(t *testing.T) {
	assertEqual(t, "field ID", NewFieldID("Phone"), 4099542617)
	assertEqual(t, "target hash", HashTargetValue("555"), 2681503925)
	assertEqual(t, "source hash", HashSourceValue("555"), 2681503924)
}

func FuzzDecodeChangeBlock(f *testing.F) {
	seed := &ChangeBlock{testOrigin, []LoggedChange{{Key: "k", Item: 9, Edit: testEdit, IsUnconfirmed: true}}}
	if decoded, err := DecodeChangeBlock(string(seed.Encode())); err != nil || !reflect.DeepEqual(decoded, seed) {
		f.Fatalf("decoded %+v with error %v, expected %+v", decoded, err, seed)
	}
	f.Add(seed.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		block, err := DecodeChangeBlock(string(data))
		if err != nil {
			return
		}
		again, err := DecodeChangeBlock(string(block.Encode()))
		if err != nil || !reflect.DeepEqual(again, block) {
			t.Errorf("decoded %+v with error %v, expected %+v", again, err, block)
		}
	})
}
