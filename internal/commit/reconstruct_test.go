package commit

import (
	"slices"
	"testing"

	"syncd/internal/record"
)

func TestSourceFormsIncludeTheDeliveredText(t *testing.T) {
	newDecimal := func(text string) record.Value { return record.Value{Kind: record.Decimal, Text: text} }
	for _, test := range []struct{ stored, current, delivered record.Value }{
		{newDecimal("1000.5"), newDecimal("2000.00"), newDecimal("1000.50")},
		{newDecimal("1000.0"), newDecimal("2.5"), newDecimal("1000")},
		{record.BoolValue(true), record.IntValue(0), record.IntValue(1)},
		{record.BoolValue(false), record.IntValue(1), record.Value{}},
		{record.Value{}, record.TextValue("new"), record.TextValue("")},
		{record.TextValue("007"), record.TextValue("8"), record.TextValue("007")},
	} {
		if forms := listSourceForms(test.stored, test.current); !slices.Contains(forms, test.delivered) {
			t.Errorf("the forms of %v beside %v are %v, expected %v among them",
				test.stored, test.current, forms, test.delivered)
		}
	}
}
