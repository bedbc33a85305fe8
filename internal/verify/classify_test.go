package verify

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/salesforce"
	"syncd/internal/targets/salesforce/mock"
)

const (
	ledgerID = "003000000000001AAA"
	foundID  = "003000000000002AAA"

	upsert       = "key: Legacy_Id__c, fields: {Legacy_Id__c: id, LastName: name}"
	update       = "operation: update, " + upsert
	deleteByKey  = "operation: delete, key: Legacy_Id__c, fields: {Legacy_Id__c: id}"
	insertNoKey  = "operation: insert, fields: {Title: id, LastName: name}"
	upsertFormat = "key: Legacy_Id__c, fields: {Legacy_Id__c: id, %s}"
)

// newContactStage returns the stage of a commit to Contact in a mock org, with the given settings.
func newContactStage(t *testing.T, settings string) *commitStage {
	t.Helper()
	org, err := mock.New(mock.Options{})
	requireNoError(t, err)
	t.Cleanup(org.Close)
	server := httptest.NewServer(org)
	t.Cleanup(server.Close)
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "syncd.yaml"), fmt.Sprintf(`
connections:
  db: {url: "sqlite:unused.db"}
  crm: {type: salesforce, url: %q, client_id: %s, client_secret: %s}
jobs:
  people:
    poll: {from: db, table: people}
    steps:
      - commit: {to: crm, object: Contact, %s}`, server.URL, mock.ClientID, mock.ClientSecret, settings),
		config.Options{})
	requireNoError(t, err)
	target, err := salesforce.New(cfg.Connections["crm"], nil)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, target.Close()) })

	columns := record.Schema{{Name: "id", Kind: record.Text}, {Name: "name", Kind: record.Text}}
	p := plan.Compile(cfg.Jobs[0], poll.Metadata{Columns: columns, Key: []string{"id"}, Unique: true}, slog.Default())
	requireNoError(t, p.OpenTargets(func(*config.Connection) (targets.Target, error) { return target, nil }))
	inspector, err := NewInspector(t.Context(), p, nil, nil)
	requireNoError(t, err)
	return inspector.stages[0].commit
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTextRow(texts ...string) record.Row {
	row := make(record.Row, len(texts))
	for i, text := range texts {
		row[i] = record.TextValue(text)
	}
	return row
}

// newComparison returns the comparison of a delivered row ("a1", "Ash") with records that its key found.
func newComparison(actual ...record.Row) *comparison {
	return &comparison{
		row: &RowCheck{isCompleted: true}, ledgerID: ledgerID, expected: newTextRow("a1", "Ash"),
		actual: actual, foundByKey: len(actual) > 0,
	}
}

func TestClassifyAndExplainNoRepair(t *testing.T) {
	var (
		same      = []record.Row{newTextRow(foundID, "a1", "Ash")}
		edited    = []record.Row{newTextRow(foundID, "a1", "Elm")}
		editedKey = []record.Row{newTextRow(foundID, "typo", "Ash")}

		foundByID = func(c *comparison) { c.foundByKey = false }
		unsent    = func(c *comparison) { c.row.isCompleted, c.ledgerID = false, "" }
		noValues  = func(c *comparison) { c.expected, c.existenceOnlyReason = nil, "unknown" }
		stale     = func(c *comparison) { c.row.staleReason, c.existenceOnlyReason = "stale", "stale" }
	)
	withoutID := func(operation ledger.Operation) func(*comparison) {
		return func(c *comparison) { c.ledgerID, c.operation = "", &operation }
	}
	type result struct {
		state           State
		id              string
		differingFields string
		unsent          bool
		isRepairable    bool
	}
	tests := map[string]struct {
		settings string
		actual   []record.Row
		modify   func(*comparison)
		expected result
	}{
		"equal":                       {upsert, same, nil, result{Agrees, foundID, "", false, false}},
		"edited field":                {upsert, edited, nil, result{Differs, foundID, "LastName", false, true}},
		"edited key":                  {upsert, editedKey, foundByID, result{Differs, foundID, "Legacy_Id__c", false, true}},
		"key that the target matched": {upsert, editedKey, nil, result{Agrees, foundID, "", false, false}},
		"two records":                 {upsert, append(same, edited...), nil, result{Ambiguous, ledgerID, "", false, false}},
		"no record":                   {upsert, nil, nil, result{Missing, ledgerID, "", false, true}},
		"no record for an update":     {update, nil, nil, result{Missing, ledgerID, "", false, false}},
		"unsent and no record":        {upsert, nil, unsent, result{Missing, "", "", true, false}},
		"unsent and different":        {upsert, edited, unsent, result{Differs, foundID, "LastName", true, false}},
		"no values":                   {upsert, edited, noValues, result{Exists, foundID, "", false, false}},
		"no values and no record":     {upsert, nil, noValues, result{Missing, ledgerID, "", false, false}},
		"stale":                       {upsert, edited, stale, result{Exists, foundID, "", false, false}},
		"stale and no record":         {upsert, nil, stale, result{Missing, ledgerID, "", false, false}},
		"deleted":                     {deleteByKey, nil, nil, result{Deleted, ledgerID, "", false, false}},
		"not deleted":                 {deleteByKey, same, nil, result{Undeleted, foundID, "", false, true}},
		"insert with an ID":           {insertNoKey, nil, func(c *comparison) { c.operation = &ledger.Operation{Inserted: true} }, result{Missing, ledgerID, "", false, true}},
		"insert in doubt":             {insertNoKey, nil, withoutID(ledger.Operation{State: ledger.InDoubt}), result{Unchecked, "", "", false, false}},
		"insert resolved as applied":  {insertNoKey, nil, withoutID(ledger.Operation{State: ledger.Applied, Inserted: true}), result{Unchecked, "", "", false, false}},
		"insert not applied":          {insertNoKey, nil, withoutID(ledger.Operation{State: ledger.NotApplied}), result{Missing, "", "", false, true}},
		"unconfirmed upsert":          {upsert, nil, withoutID(ledger.Operation{State: ledger.Sent}), result{Missing, "", "", false, true}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			stage, c := newContactStage(t, test.settings), newComparison(test.actual...)
			stage.policy.IsStrict = true
			if test.modify != nil {
				test.modify(c)
			}
			c.finding = stage.classify(c)

			actual := result{state: c.finding.State, id: c.finding.ID, unsent: c.finding.Unsent}
			actual.isRepairable = c.finding.IsRepairable() && !c.finding.Unsent && stage.explainNoRepair(c) == ""
			for _, field := range c.finding.Fields {
				if field.Differs {
					actual.differingFields += field.Name
				}
			}
			assertEqual(t, "result", actual, test.expected)
		})
	}
}

func TestTransformedFieldAgreesOnceDelivered(t *testing.T) {
	stage, c := newContactStage(t, upsert), newComparison(newTextRow(foundID, "a1", "***"))
	stage.write.Fields[1].IsTransformed = true
	assertEqual(t, "state before delivery", stage.classify(c).State, Differs)

	diff := stage.step.DiffFields(c.expected, batch.ExistingRecord{Values: c.expected}, []int{1})
	fields := ledger.FieldState{Key: ledger.HashTargetKey(stage.options.KeySpace, "a1"), Hashes: diff.Sent}
	c.row.History.MarkApplied(ledger.Write{Spec: &stage.options.WriteSpec, Fields: fields}, record.Result{ID: foundID})
	assertEqual(t, "state after delivery", stage.classify(c).State, Agrees)

	c.actual[0][2] = record.Value{}
	assertEqual(t, "state of a cleared field", stage.classify(c).State, Edited)
}

func TestCompareFields(t *testing.T) {
	text, null := record.TextValue, record.Value{}
	tests := map[string]struct {
		mapping           string
		source, target    record.Value
		overwrittenFields []string
		expectedExemption string
		expectedDiffers   bool
	}{
		"letter case":               {"Title: name", text("Ash"), text("ASH"), nil, "", true},
		"outer spaces":              {"Title: name", text(" Ash "), text("Ash"), nil, "", false},
		"letter case of an email":   {"Email: name", text("A@example.com"), text("a@example.com"), nil, "", false},
		"cleared in the target":     {"Title: name", text("Ash"), null, nil, "", true},
		"NULL in the source":        {"Title: name", null, text("Ash"), nil, "", true},
		"omitted by skip_null":      {"Title: {value: name, skip_null: true}", absentValue, text("Ash"), nil, "", false},
		"on_create":                 {"Title: {value: name, write: on_create}", text("Ash"), null, nil, "on_create", false},
		"if_empty with a value":     {"Title: {value: name, write: if_empty}", text("Ash"), text("Elm"), nil, "if_empty", false},
		"if_empty without a value":  {"Title: {value: name, write: if_empty}", text("Ash"), null, nil, "", true},
		"clock":                     {"Title: now()", text("2027"), text("2026"), nil, "depends on the clock", false},
		"written by a later step":   {"Title: name", text("Ash"), text("Elm"), []string{"Title"}, "a later step writes it", false},
		"another field overwritten": {"Title: name", text("Ash"), text("Elm"), []string{"Phone"}, "", true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			stage := newContactStage(t, fmt.Sprintf(upsertFormat, test.mapping))
			c := newComparison(append(newTextRow(foundID, "a1"), test.target))
			c.expected[1], c.overwrittenFields = test.source, test.overwrittenFields

			actual := stage.compareFields(c)[1]
			assertEqual(t, "exemption", actual.Exemption, test.expectedExemption)
			assertEqual(t, "differs", actual.Differs, test.expectedDiffers)
		})
	}
}
