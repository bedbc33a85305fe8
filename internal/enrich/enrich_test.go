package enrich_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/enrich"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/targettest"
)

var text = record.TextValue

func newTarget() *targettest.Stub {
	return &targettest.Stub{
		Fields: []*targets.Field{
			{Name: "Id", Type: targets.Text},
			{Name: "Email", Type: targets.Text, NormalizeForCompare: strings.ToLower},
			{Name: "Name", Type: targets.Text},
			{Name: "Age", Type: targets.Number},
		},
		Records: []map[string]string{
			{"Id": "1", "Email": "one@example.com", "Name": "One"},
			{"Id": "2", "Email": "two@example.com"},
			{"Id": "3", "Email": "two@example.com"},
		},
	}
}

// resolveStep resolves an enrich with the given YAML members, for a source whose only column is email.
func resolveStep(t *testing.T, target targets.Target, members string) (*enrich.Step, *compile.Compiler, error) {
	t.Helper()
	cfg, err := config.Parse("syncd.yaml", `
connections: {db: {url: "sqlite:data.db"}}
jobs: {contacts: {poll: {from: db, table: contacts}, steps: [{enrich: {from: db, `+members+`}}]}}`, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	source := compile.Source{Columns: record.Schema{{Name: "email"}}, Key: []string{"email"}}
	compiler := compile.New(cfg.Jobs[0], source, ledger.Registry{})
	spec := cfg.Jobs[0].Steps[0]
	compiler.BeginStep(spec)
	step, err := enrich.Compile(compiler, spec.Enrich, nil).Resolve(t.Context(), target)
	return step, compiler, err
}

// resolveValidStep returns a step for the object Contact, and a record with the given email.
func resolveValidStep(t *testing.T, members string, email record.Value) (*enrich.Step, *batch.Record) {
	t.Helper()
	step, compiler, err := resolveStep(t, newTarget(), "object: Contact, "+members)
	if err := errors.Join(err, compiler.Problems.Err()); err != nil {
		t.Fatal(err)
	}
	variableCount := compiler.Scope.VariableCount()
	return step, &batch.Record{
		Row:          record.Row{email},
		Vars:         make(record.Row, variableCount),
		VarOmissions: make([]record.Omission, variableCount),
	}
}

func TestResolveReportsEveryConfigError(t *testing.T) {
	for members, expected := range map[string][]string{
		"object: " + targettest.MissingObject + ", match: {Email: email}": {"no object Missing"},
		"object: Contact, match: {Email: mail}":                           {"mail"},
		`object: Contact, match: {Mail: email}, select: [Nome], set: {a: "found[0].Aje"}`: {
			"no field Mail", "no field Nome", "no field Aje",
		},
	} {
		step, compiler, err := resolveStep(t, newTarget(), members)
		hasText := func(problem config.Problem, text string) bool { return strings.Contains(problem.Message, text) }
		if step != nil || err != nil || !slices.EqualFunc(compiler.Problems, expected, hasText) {
			t.Errorf("%s: step %v, error %v and problems %v; expected only %q",
				members, step, err, compiler.Problems, expected)
		}
	}
}

func TestResolveReturnsOutageAsError(t *testing.T) {
	target := newTarget()
	target.DescribeErr = fault.New(fault.Transient, "", "unavailable")
	step, compiler, err := resolveStep(t, target, "object: Contact, match: {Email: email}")
	if step != nil || !errors.Is(err, target.DescribeErr) || len(compiler.Problems) > 0 {
		t.Errorf("step %v, error %v and problems %v; expected only the error", step, err, compiler.Problems)
	}
}

func TestBuildQuery(t *testing.T) {
	for _, test := range []struct {
		match       string
		email       record.Value
		expectedKey string
		isRejected  bool
	}{
		{"Email: email", text("A@b"), "a@b", false},
		{"Email: email, Name: email", text("A@b"), "3:a@b3:A@b", false},
		{"Email: email", record.Value{}, "", false},
		{"Age: email", text("042"), "42", false},
		{"Email: email, Age: email", text("not a number"), "", false},
		{"Age: number(email)", text("not a number"), "", true},
	} {
		step, r := resolveValidStep(t, "match: {"+test.match+"}", test.email)
		query, err := step.BuildQuery(r)
		hasValues, isRejected := query.Values != nil, fault.Is(err, fault.Reject)
		if query.Key != test.expectedKey || hasValues != (query.Key != "") || isRejected != test.isRejected {
			t.Errorf("%s of %q: query %+v with error %v, expected the key %q and a reject: %t",
				test.match, test.email, query, err, test.expectedKey, test.isRejected)
		}
	}
}

func TestApplyMatches(t *testing.T) {
	const selectingSet = `select: [name], set: {id: "found[0].Id", name: "found[0].Name", total: len(found)}`
	for _, test := range []struct {
		members, email    string
		expectedVariables []string
		expectedError     string
	}{
		{"expect: any", "none@example.com", []string{"false"}, ""},
		{"expect: any", "two@example.com", []string{"true"}, ""},
		{"expect: at_most_one", "none@example.com", []string{"false"}, ""},
		{"expect: one, " + selectingSet, "ONE@example.com", []string{"1", "One", "1"}, ""},
		{"expect: one", "none@example.com", nil, `NO_MATCH: no Contact has Email = "none@example.com"`},
		{"expect: one", "two@example.com", nil, "AMBIGUOUS_MATCH: 2 Contact records"},
		{"expect: at_most_one", "two@example.com", nil, "AMBIGUOUS_MATCH: 2 Contact records"},
	} {
		step, r := resolveValidStep(t, "match: {Email: email}, "+test.members, text(test.email))
		matchesByKey, err := step.Find(t.Context(), []record.Row{r.Row})
		if err != nil {
			t.Fatal(err)
		}
		err = step.ApplyMatches(r, matchesByKey[0])
		hasText := func(value record.Value, text string) bool { return value.Text == text }
		if test.expectedError != "" {
			if !fault.Is(err, fault.Reject) || !strings.HasPrefix(err.Error(), test.expectedError) {
				t.Errorf("%s for %s: error %v, expected %s", test.members, test.email, err, test.expectedError)
			}
		} else if err != nil || !slices.EqualFunc(r.Vars, test.expectedVariables, hasText) {
			t.Errorf("%s for %s: variables %v with error %v, expected %v",
				test.members, test.email, r.Vars, err, test.expectedVariables)
		}
	}
}

func TestFindRecordIDsExecutesTheStoredSpec(t *testing.T) {
	step, _ := resolveValidStep(t, "match: {Email: email}", record.Value{})
	spec := targets.ParseLookupSpec(step.Options().Spec)
	keys := []record.Row{{text("two@example.com")}, {text("none@example.com")}, {text("ONE@example.com")}}
	actual, err := enrich.FindRecordIDs(t.Context(), newTarget(), spec, keys)
	expected := [][]string{{"2", "3"}, {}, {"1"}}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("found %v with error %v, expected %v", actual, err, expected)
	}
}
