package commit_test

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const upsertByCode = "key: Code, fields: {Code: id}"

func TestResolveReportsConfigErrors(t *testing.T) {
	for _, test := range []struct{ field, expected string }{
		{"Nome: name", "no field Nome"},
		{"Name: nome", "nome"},
		{"Name: {const: too long}", "Name"},
		{"Amount: {value: name, map: {a: 1, b: many}}", "many"},
		{"Amount: created", "Amount is a number field and created is a date column"},
		{"Origin: {value: name, write: always}", "Origin cannot be updated"},
	} {
		f := newFixture(t)
		compiled := f.compileSteps("key: Code, fields: {Code: id, " + test.field + "}")[0]
		step, mapping, err := compiled.Resolve(t.Context(), f.target)
		problems := f.compiler.Problems
		if step != nil || err != nil || len(problems) != 1 || !strings.Contains(problems[0].Message, test.expected) {
			t.Errorf("%s: step %v, error %v and problems %v; expected only %q",
				test.field, step, err, problems, test.expected)
		}
		if mapping.Write.Object == nil || mapping.FieldMappings[0].Target == nil || mapping.FieldMappings[0].Column.Name != "id" {
			t.Errorf("%s: the mapping lacks the valid field: %+v", test.field, mapping)
		}
	}
}

func TestResolveReturnsOutageAsError(t *testing.T) {
	f := newFixture(t)
	f.target.DescribeErr = fault.New(fault.Transient, "", "unavailable")
	step, _, err := f.compileSteps(upsertByCode)[0].Resolve(t.Context(), f.target)
	if step != nil || !errors.Is(err, f.target.DescribeErr) || len(f.compiler.Problems) > 0 {
		t.Errorf("step %v, error %v and problems %v; expected only the error", step, err, f.compiler.Problems)
	}
}

func TestFieldValues(t *testing.T) {
	for _, test := range []struct {
		field           string
		input, expected record.Value
		expectedCode    string
	}{
		{field: "name", input: text("Acme"), expected: text("Acme")},
		{field: "name", input: null, expected: null},
		{field: "name", input: absent, expected: absent},
		{field: "upper(name)", input: absent, expected: absent},
		{field: `'name ?? "none"'`, input: absent, expected: text("none")},
		{field: "name", input: text("Initech"), expectedCode: "STRING_TOO_LONG"},
		{field: "{value: name, truncate: true}", input: text("Initech"), expected: text("Inite")},
		{field: "{value: name, skip_null: true}", input: null, expected: absent},
		{field: "{const: 01234}", input: text("Acme"), expected: text("01234")},
		{field: "{const: null}", input: text("Acme"), expected: null},
		{field: "{value: name, map: {A: Hot}}", input: text("A"), expected: text("Hot")},
		{field: "{value: name, map: {A: Hot}}", input: null, expected: null},
		{field: "{value: name, map: {A: Hot}}", input: text("B"), expectedCode: "UNMAPPED_VALUE"},
		{field: `{value: name, map: {"": Empty}}`, input: null, expected: null},
		{field: "{value: name, map: {A: Hot}, default: Cold}", input: text("B"), expected: text("Cold")},
		{field: "{value: name, map: {A: Hot}, default: Cold}", input: null, expected: text("Cold")},
		{field: "{value: name, map: {A: Hot}, default: Cold}", input: absent, expected: absent},
		{field: "{value: name, map: {null: None}, default: Cold}", input: null, expected: text("None")},
	} {
		f := newFixture(t)
		write := f.buildWrite("key: Code, fields: {Code: id, Name: " + test.field + "}")
		change, err := write.BuildChange(f.newRecord(text("1"), test.input))
		if test.expectedCode != "" {
			if !fault.Is(err, fault.Reject) || fault.Classify(err).Code != test.expectedCode {
				t.Errorf("%s of %#v: error %v, expected %s", test.field, test.input, err, test.expectedCode)
			}
		} else if err != nil || change.Values[1] != test.expected {
			t.Errorf("%s of %#v: %#v with error %v, expected %#v",
				test.field, test.input, change.Values, err, test.expected)
		}
	}
}

func TestChangeKeys(t *testing.T) {
	for _, test := range []struct {
		members  string
		expected batch.Change
	}{
		{upsertByCode, batch.Change{TargetKey: "k1", Idempotent: true}},
		{"key: Note, fields: {Note: id}", batch.Change{TargetKey: "K1"}},
		{"operation: update, key: Note, fields: {Note: id, Name: name}", batch.Change{TargetKey: "K1", Idempotent: true}},
		{"operation: insert, fields: {Code: id}", batch.Change{}},
		{"key: Id, fields: {Id: {const: null}, Name: name}", batch.Change{}},
		{"key: Code, fields: {Code: id, OwnerId: name}", batch.Change{TargetKey: "k1", Idempotent: true}},
		{"key: Code, fields: {Code: id, OwnerId: id, Parent.Code: name}", batch.Change{TargetKey: "k1", Idempotent: true, ParentKey: "P", DependsOnKey: "p"}},
	} {
		f := newFixture(t)
		write := f.buildWrite(test.members)
		actual, err := write.BuildChange(f.newRecord(text("K1"), text("P")))
		actual.Values = nil
		if err != nil || !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%s: change %+v with error %v, expected %+v", test.members, actual, err, test.expected)
		}
	}
}

func TestEmptyKeyIsRejected(t *testing.T) {
	f := newFixture(t)
	write := f.buildWrite("key: Code, fields: {Code: name}")
	_, err := write.BuildChange(f.newRecord(text("1"), null))
	if !fault.Is(err, fault.Reject) || fault.Classify(err).Code != "MISSING_KEY" {
		t.Errorf("error %v, expected MISSING_KEY", err)
	}
}

func TestKeyMayCollide(t *testing.T) {
	for members, expected := range map[string]bool{
		upsertByCode: false,
		"operation: insert, fields: {Code: name}":                false,
		"key: Code, fields: {Code: name}":                        true,
		"key: Code, fields: {Code: trim(id)}":                    true,
		"key: Code, fields: {Code: {value: id, truncate: true}}": true,
		"key: Code, fields: {Code: {value: id, map: {1: a}}}":    true,
	} {
		if newFixture(t).buildWrite(members).Options().KeyMayCollide != expected {
			t.Errorf("%s: expected KeyMayCollide to be %t", members, expected)
		}
	}
}

func TestExclusiveOwner(t *testing.T) {
	const (
		insert     = "operation: insert, fields: {Name: name}"
		updateByID = "operation: update, key: Id, fields: {Id: name, Name: name}"
		upsertByID = "key: Id, fields: {Id: name, Name: name}"
		deleteByID = "operation: delete, key: Id, fields: {Id: name}"
	)
	for _, test := range []struct {
		commits        []string
		isIDCreateable bool
		expected       []bool
	}{
		{[]string{insert}, false, []bool{false}},
		{[]string{updateByID}, false, []bool{false}},
		{[]string{upsertByID}, false, []bool{true}},
		{[]string{upsertByID}, true, []bool{false}},
		{[]string{deleteByID, insert}, false, []bool{false, false}},
		{[]string{updateByID, insert, upsertByCode}, false, []bool{true, true, false}},
	} {
		f := newFixture(t)
		f.target.Fields[0].Createable = test.isIDCreateable
		var actual []bool
		for _, write := range f.buildWrites(commit.Workload{}, test.commits...) {
			actual = append(actual, write.Options().ExclusiveOwner)
		}
		if !slices.Equal(actual, test.expected) {
			t.Errorf("%q: ExclusiveOwner is %v, expected %v", test.commits, actual, test.expected)
		}
	}
}

func TestBulkMode(t *testing.T) {
	batches := targets.WriterProperties{BatchSize: 200}
	bulk := targets.WriterProperties{BatchSize: 200, Bulk: stubBulkWriter{}}
	bulkOnly := targets.WriterProperties{Bulk: stubBulkWriter{}, BulkOnly: true}
	for _, test := range []struct {
		name        string
		properties  targets.WriterProperties
		members     string
		recordCount int
		// remainingQuota is zero for an unknown quota.
		remainingQuota    int
		expectedMode      batch.BulkMode
		expectedBatchSize int
	}{
		{"no bulk writer", batches, "size: streaming, " + upsertByCode, 60_000, 0, batch.BulkNever, 200},
		{"bulk only", bulkOnly, "size: 10, " + upsertByCode, 1, 0, batch.BulkOnly, 0},
		{"size: streaming", bulk, "size: streaming, " + upsertByCode, 1, 0, batch.BulkPreferred, 200},
		{"size below the limit", bulk, "size: 10, " + upsertByCode, 60_000, 0, batch.BulkNever, 10},
		{"size above the limit", bulk, "size: 500, " + upsertByCode, 1, 0, batch.BulkNever, 200},
		{"at the threshold", bulk, upsertByCode, 50_000, 0, batch.BulkNever, 200},
		{"above the threshold", bulk, upsertByCode, 50_001, 0, batch.BulkIfLarge, 200},
		{"within the quota", bulk, upsertByCode, 2000, 10, batch.BulkNever, 200},
		{"above the quota", bulk, upsertByCode, 2200, 10, batch.BulkIfLarge, 200},
		{"conditional field", bulk, "key: Code, fields: {Code: id, Origin: name}", 60_000, 0, batch.BulkNever, 200},
	} {
		f := newFixture(t)
		f.target.WriterProperties = test.properties
		f.target.TargetCapabilities.Quota = func() (targets.Quota, bool) {
			return targets.Quota{Max: test.remainingQuota}, test.remainingQuota > 0
		}
		actual := f.buildWrites(commit.Workload{RecordCount: test.recordCount}, test.members)[0].Options()
		if actual.BulkMode != test.expectedMode || actual.BatchSize != test.expectedBatchSize {
			t.Errorf("%s: mode %d and batch size %d, expected %d and %d",
				test.name, actual.BulkMode, actual.BatchSize, test.expectedMode, test.expectedBatchSize)
		}
		if actual.Appends != test.properties.BulkOnly {
			t.Errorf("%s: Appends is %t", test.name, actual.Appends)
		}
	}
}

func TestBulkLoadIsCommittedByConnectionID(t *testing.T) {
	f := newFixture(t)
	f.target.WriterProperties.Bulk = stubBulkWriter{}
	var committedToken string
	f.target.TargetCapabilities.CommitBulk = func(
		_ context.Context, token targets.CommitToken,
	) (iter.Seq[record.Result], error) {
		committedToken = string(token)
		return slices.Values([]record.Result{}), nil
	}
	write := f.buildWrite("size: streaming, " + upsertByCode)
	for key, expected := range map[string]bool{"1": true, "unsupported": false} {
		change, err := write.BuildChange(f.newRecord(text(key), null))
		if err != nil || change.BulkEligible != expected {
			t.Errorf("key %s: BulkEligible is %t with error %v", key, change.BulkEligible, err)
		}
	}
	load, err := write.BeginBulkLoad(t.Context())
	f.requireNoError(err)
	token, err := load.Prepare(t.Context())
	if err != nil || string(token) != "salesforce1 job 1" {
		t.Fatalf("token %q with error %v, expected the stored format %q", token, err, "salesforce1 job 1")
	}
	_, err = commit.ApplyBulkLoad(t.Context(), map[string]targets.Target{"salesforce1": f.target}, token)
	if err != nil || committedToken != "job 1" {
		t.Errorf("committed %q with error %v, expected %q", committedToken, err, "job 1")
	}
	_, err = commit.ApplyBulkLoad(t.Context(), map[string]targets.Target{"salesforce2": f.target}, token)
	if !fault.Is(err, fault.Reject) {
		t.Errorf("error %v for a removed connection, expected a reject", err)
	}
}

// diffWithTarget returns the Diff of a record that has no field state, after reading it from the target.
func (f *fixture) diffWithTarget(write *commit.Write, r *batch.Record) (batch.Diff, error) {
	f.Helper()
	change, err := write.BuildChange(r)
	f.requireNoError(err)
	differ, comparison := write.Options().Differ, batch.Comparison{Record: r, Change: &change}
	diff, err := differ.Diff(comparison)
	if err != nil || diff.Query == nil {
		return diff, err
	}
	images, err := differ.ReadRecords(f.Context(), []*batch.ImageQuery{diff.Query})
	f.requireNoError(err)
	comparison.Image = &images[0]
	return differ.Diff(comparison)
}

func TestProtectedFieldsAreOmittedFromExistingRecords(t *testing.T) {
	f := newFixture(t)
	f.target.Records = []map[string]string{{"Code": "a", "Name": "set"}, {"Code": "b", "Name": " ", "Note": "set"}}
	write := f.buildWrite("key: Code, fields: {Code: id, Name: {value: name, write: if_empty}, " +
		"Origin: {value: name, write: on_create}, Note: {value: name, write: if_empty}}")
	value := text("new")
	for _, expected := range []record.Row{
		{text("A"), absent, absent, value}, {text("b"), value, absent, absent}, {text("c"), value, value, value},
	} {
		diff, err := f.diffWithTarget(write, f.newRecord(expected[0], value))
		if err != nil || !slices.Equal(diff.Values, expected) {
			t.Errorf("values %#v with error %v, expected %#v", diff.Values, err, expected)
		}
	}
}

func TestChangeOfFieldThatCannotBeUpdatedIsRejected(t *testing.T) {
	f := newFixture(t)
	f.target.Records = []map[string]string{{"Code": "a", "Origin": "old"}}
	write := f.buildWrite("key: Code, fields: {Code: id, Origin: name, Note: name}")
	diff, err := f.diffWithTarget(write, f.newRecord(text("a"), text("old")))
	expected := record.Row{text("a"), absent, text("old")}
	if err != nil || !slices.Equal(diff.Values, expected) {
		t.Errorf("values %#v with error %v for an equal value, expected %#v", diff.Values, err, expected)
	}
	_, err = f.diffWithTarget(write, f.newRecord(text("a"), text("new")))
	if !fault.Is(err, fault.Reject) || fault.Classify(err).Code != "FIELD_NOT_UPDATEABLE" {
		t.Errorf("error %v for another value, expected FIELD_NOT_UPDATEABLE", err)
	}
}

func TestInsertNeedsNoLookup(t *testing.T) {
	f := newFixture(t)
	write := f.buildWrite("operation: insert, fields: {Code: id, Origin: name}")
	diff, err := f.diffWithTarget(write, f.newRecord(text("a"), text("new")))
	if err != nil || len(f.target.FindRequests) > 0 || !slices.Equal(diff.Values, record.Row{text("a"), text("new")}) {
		t.Errorf("looked up %v and sent %v with error %v", f.target.FindRequests, diff.Values, err)
	}
}

func TestBuildQueryKey(t *testing.T) {
	write := newFixture(t).buildWrite("operation: insert, fields: {Code: id, Name: name}")
	for _, test := range []struct {
		fields      []string
		expectedKey string
		expectedOK  bool
	}{
		{[]string{"code"}, "k1", true},
		{[]string{"name", "code"}, "4:Acme2:k1", true},
		{[]string{"code", "note"}, "", false},
	} {
		spec := targets.LookupSpec{ConnectionID: "salesforce1", Object: "Account", Fields: test.fields}
		key, ok := write.BuildQueryKey(spec.Encode(), record.Row{text("K1"), text("Acme")})
		if key != test.expectedKey || ok != test.expectedOK {
			t.Errorf("%v: returned %q and %t, expected %q and %t",
				test.fields, key, ok, test.expectedKey, test.expectedOK)
		}
	}
}

func TestApplyResultSetsVariables(t *testing.T) {
	f := newFixture(t)
	write := f.buildWrite(upsertByCode + ", set: {account_id: result.id, is_new: result.created}")
	r := f.newRecord(text("1"), null)
	err := write.ApplyResult(r, record.Result{ID: "001", Created: true})
	expected := record.Row{text("001"), record.BoolValue(true)}
	if err != nil || !slices.Equal(r.Vars, expected) {
		t.Errorf("variables %v with error %v, expected %v", r.Vars, err, expected)
	}
}
