package verify

import (
	"testing"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/render"
)

func TestCountRow(t *testing.T) {
	failure := &fault.Failure{}
	tests := map[string]struct {
		row      RowCheck
		expected Report
	}{
		"agrees":            {RowCheck{Findings: []*Finding{{State: Agrees}, {State: Deleted}}}, Report{AgreeCount: 1}},
		"exists":            {RowCheck{Findings: []*Finding{{State: Agrees}, {State: Exists}}}, Report{ExistCount: 1}},
		"unchecked":         {RowCheck{Findings: []*Finding{{State: Exists}, {State: Unchecked}}}, Report{UncheckedCount: 1}},
		"would fail":        {RowCheck{Failure: failure, Findings: []*Finding{{State: Exists}}}, Report{WouldFailCount: 1}},
		"differs":           {RowCheck{Failure: failure, Findings: []*Finding{{State: Missing}}}, Report{DifferCount: 1, repairableCount: 1}},
		"repaired":          {RowCheck{Findings: []*Finding{{State: Agrees}, {State: Differs, Repaired: true}}}, Report{DifferCount: 1, RepairedCount: 1, repairableCount: 1}},
		"repaired in part":  {RowCheck{Findings: []*Finding{{State: Ambiguous}, {State: Differs, Repaired: true}}}, Report{DifferCount: 1, repairableCount: 1}},
		"claimed":           {RowCheck{Findings: []*Finding{{State: Claimed, Reason: "owner"}}}, Report{DifferCount: 1}},
		"filtered":          {RowCheck{StepResults: []StepResult{{SkippedBy: "!exists"}}}, Report{FilteredCount: 1}},
		"unreadable commit": {RowCheck{StepResults: []StepResult{{Writes: true}}}, Report{UncheckedCount: 1}},
	}
	for name, test := range tests {
		var actual Report
		actual.countRow(&test.row)
		assertEqual(t, name, actual, test.expected)
	}
}

func TestFieldJSON(t *testing.T) {
	tests := map[string]Field{
		`{"name":"A","source":"7","target":null,"differs":true}`:         {Name: "A", Expected: record.IntValue(7), Differs: true},
		`{"name":"A","target":"","differs":false,"spared":"on_create"}`:  {Name: "A", Expected: absentValue, Actual: record.TextValue(""), Exemption: "on_create"},
		`{"name":"A","source":"\u003c` + "\ufffd" + `","differs":false}`: {Name: "A", Expected: record.TextValue("<\xff"), Actual: absentValue},
	}
	for expected, field := range tests {
		actual, err := render.MarshalJSON(field)
		requireNoError(t, err)
		assertEqual(t, "JSON", string(actual), expected)
	}
}
