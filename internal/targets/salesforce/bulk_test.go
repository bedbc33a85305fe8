package salesforce

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/salesforce/mock"
)

func buildRows(count int) []record.Row {
	rows := make([]record.Row, count)
	for i := range rows {
		rows[i] = textRow(fmt.Sprint("K", i), fmt.Sprint("Name ", i))
	}
	return rows
}

// checkResults compares each result with the org's record for its row's key, and
// counts the faults by class.
func (fx *fixture) checkResults(key string, rows []record.Row, results []targets.Result) map[fault.Class]int {
	fx.t.Helper()
	if len(results) != len(rows) {
		fx.t.Fatalf("%d results for %d rows", len(results), len(rows))
	}
	classes := map[fault.Class]int{}
	for i, result := range results {
		stored := fx.mock.Find("Account", key, strings.TrimSpace(rows[i][0].Text))
		if result.Err != nil {
			classes[fault.Classify(result.Err).Class]++
		}
		written := result.Err == nil
		if written != (len(stored) == 1) || written && stored[0]["Id"] != result.ID {
			fx.t.Errorf("row %v: the result is %+v and the org has %v", rows[i], result, stored)
		}
	}
	return classes
}

func TestWritesThatSupportBulkLoads(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	withAssignmentRules := accounts.BuildWrite(targets.Upsert, legacyID, "Name")
	withAssignmentRules.Options = []string{optionAssignmentRules}
	for expected, writes := range map[bool][]targets.Write{
		true: {
			accounts.BuildWrite(targets.Upsert, legacyID), accounts.BuildWrite(targets.Upsert, "Number__c"),
			accounts.BuildWrite(targets.Update, "Id"), accounts.BuildWrite(targets.Delete, "Id"),
		},
		false: {
			accounts.BuildWrite(targets.Insert, legacyID), accounts.BuildWrite(targets.Upsert, "Id"),
			accounts.BuildWrite(targets.Upsert, "NonUnique__c"), accounts.BuildWrite(targets.Update, legacyID),
			withAssignmentRules,
		},
	} {
		for _, write := range writes {
			if (accounts.NewWriterFor(write).Properties().Bulk != nil) != expected {
				t.Errorf("%s on %s supports bulk loads: %v", write.Operation, write.Fields[0].Name, !expected)
			}
		}
	}
}

func TestRowsThatCSVWouldAlterAreUnsupported(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	bulk := accounts.NewWriter(targets.Upsert, "Number__c", "Description", "Parent."+legacyID).Properties().Bulk
	if !bulk.SupportsRow(textRow("1", "#1, \"N/A\"\n", "p")) ||
		!bulk.SupportsRow(record.Row{record.IntValue(1), {}, {Kind: record.Absent}}) {
		t.Error("SupportsRow = false for an ordinary row")
	}
	for i, row := range []record.Row{
		textRow("1", "#N/A", "p"), textRow("1", " #N/A ", "p"), textRow("1", "a\r\nb", "p"),
		textRow("1", strings.Repeat("x", maxCSVCellBytes+1), "p"),
		textRow("1", "x", ""), append(textRow("1", "x"), record.Value{}),
		append(record.Row{{}}, textRow("x", "p")...), textRow("9007199254740993", "x", "p"),
	} {
		if bulk.SupportsRow(row) {
			t.Errorf("SupportsRow = true for row %d", i)
		}
	}
}

func TestResultsAreMatchedByKey(t *testing.T) {
	t.Parallel()
	for key, values := range map[string][]string{
		legacyID:    {" Padded ", "MiXed", "1.50", "1.5", "a\nb", "bad"},
		"Code__c":   {"ab", "AB", "Ab", "bad"},
		"Number__c": {"912260031", "-7", "0", "100000000000000", "13"},
	} {
		rule := mock.Rule{Field: "Name", Equals: "Refused", Message: "no: never"}
		fx := newFixture(t, mock.Options{Faults: mock.Faults{Rules: []mock.Rule{rule}}})
		var rows []record.Row
		for _, value := range values {
			rows = append(rows, textRow(value, "Name"))
		}
		rows[len(rows)-1][1].Text = "Refused"
		accounts := fx.describe("Account")
		results := accounts.CommitBulk(accounts.NewWriter(targets.Upsert, key, "Name").PrepareLoad(rows...))
		classes := fx.checkResults(key, rows, results)
		if !maps.Equal(classes, map[fault.Class]int{fault.Reject: 1}) {
			t.Errorf("%s: %v", key, results)
		}
		assertFault(t, results[len(rows)-1].Err, fault.Reject, "no: never")
	}
}

func TestBulkRowsAreTrimmed(t *testing.T) {
	w := newFixture(t, mock.Options{}).describe("Account").NewWriter(targets.Upsert, legacyID, "Name")
	actual := string(w.Writer.(*bulkWriter).appendCSVRow(nil, textRow("1 ", " Acme  ")))
	if actual != `"1","Acme"` {
		t.Errorf("appendCSVRow = %s, expected trimmed cells", actual)
	}
}

func TestBulkWritesByID(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, mock.Options{})
	kept := fx.insertRecord("Account", mock.Record{"Name": "A", "Active__c": "true"})
	deleted := fx.insertRecord("Account", mock.Record{"Name": "B"})
	if err := fx.mock.Delete("Account", deleted); err != nil {
		t.Fatal(err)
	}
	accounts := fx.describe("Account")
	token := accounts.NewWriter(targets.Update, "Id", "Active__c").
		PrepareLoad(textRow(kept[:15], ""), textRow(deleted, ""))
	results := accounts.CommitBulk(token)
	isCleared := fx.mock.Records("Account")[0]["Active__c"] == "false"
	if results[0].ID != kept || !fault.Is(results[1].Err, fault.Reject) || !isCleared {
		t.Errorf("update gave %v and left %v", results, fx.mock.Records("Account"))
	}
	results = accounts.CommitBulk(accounts.NewWriter(targets.Delete, "Id").PrepareLoad(textRow(kept), textRow(deleted)))
	if results[0].Err != nil || results[1].Err != nil || fx.mock.Count("Account") != 0 {
		t.Errorf("delete gave %v", results)
	}
}

func TestRowsWithNoResultAreTransientFaults(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		faults mock.Faults
		busy   int
	}{
		"job failed":   {mock.Faults{BulkFailAfter: 200}, 100},
		"rows omitted": {mock.Faults{BulkOmit: 7}, 7},
	} {
		fx := newFixture(t, mock.Options{Faults: c.faults})
		accounts, rows := fx.describe("Account"), buildRows(300)
		results := accounts.CommitBulk(accounts.NewWriter(targets.Upsert, legacyID, "Name").PrepareLoad(rows...))
		classes := fx.checkResults(legacyID, rows, results)
		if !maps.Equal(classes, map[fault.Class]int{fault.Transient: c.busy}) {
			t.Errorf("%s: faults by class: %v", name, classes)
		}
	}
}

func TestRowsOfAMissingJobAreTransientFaults(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	token := fx.describe("Account").NewWriter(targets.Upsert, legacyID, "Name").PrepareLoad(buildRows(1)...)
	if err := fx.mock.Reset(); err != nil {
		t.Fatal(err)
	}
	assertFault(t, fx.describe("Account").CommitBulk(token)[0].Err, fault.Transient, "no longer has")
}

func TestJobThatCannotBeClosedIsAborted(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, mock.Options{})
	var refused atomic.Bool
	fx.intercept(func(w http.ResponseWriter, req *http.Request) bool {
		refuse := req.Method == http.MethodPatch && !refused.Swap(true)
		if refuse {
			http.Error(w, `[{"errorCode":"INVALIDJOBSTATE","message":"too old"}]`, http.StatusBadRequest)
		}
		return refuse
	})
	accounts := fx.describe("Account")
	token := accounts.NewWriter(targets.Upsert, legacyID, "Name").PrepareLoad(buildRows(1)...)
	assertFault(t, accounts.CommitBulk(token)[0].Err, fault.Transient, "Aborted")
}

func TestAbortBulkAffectsOnlyAnOpenJob(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, mock.Options{})
	accounts := fx.describe("Account")
	writer := accounts.NewWriter(targets.Upsert, legacyID, "Name")
	open, committed := writer.PrepareLoad(buildRows(1)...), writer.PrepareLoad(buildRows(1)...)
	accounts.CommitBulk(committed)
	for _, token := range []targets.CommitToken{open, committed} {
		if err := fx.AbortBulk(t.Context(), token); err != nil {
			t.Fatal(err)
		}
	}
	assertFault(t, accounts.CommitBulk(open)[0].Err, fault.Transient, "Aborted")
	if err := accounts.CommitBulk(committed)[0].Err; err != nil {
		t.Errorf("the row of the committed job failed: %v", err)
	}
}

func TestInvalidColumnIsAConfigFaultForEachRow(t *testing.T) {
	t.Parallel()
	accounts := newFixture(t, mock.Options{}).describe("Account")
	write := accounts.BuildWrite(targets.Upsert, legacyID)
	write.Fields = append(write.Fields, &targets.Field{Name: "Removed__c", Type: targets.Text, Createable: true})
	for _, result := range accounts.CommitBulk(accounts.NewWriterFor(write).PrepareLoad(buildRows(2)...)) {
		assertFault(t, result.Err, fault.Config, "Removed__c")
	}
}

func TestJobIsRunOnceWhicheverCallFails(t *testing.T) {
	for _, kind := range []mock.Kind{
		mock.KindBulkCreate, mock.KindBulkUpload, mock.KindBulkClose, mock.KindBulkPoll, mock.KindBulkResults,
	} {
		for _, failure := range []mock.Fault{mock.Unavailable, mock.DropAfter, mock.Truncate, mock.ExpireToken} {
			t.Run(fmt.Sprint(kind, " ", failure), func(t *testing.T) {
				t.Parallel()
				fx := newFixture(t, mock.Options{})
				rows := buildRows(20)
				load := fx.describe("Account").NewWriter(targets.Upsert, legacyID, "Name").BeginLoad(rows...)
				fx.mock.FailNext(1, kind, failure)
				token, err := load.Prepare(t.Context())
				if fault.Is(err, fault.Transient) {
					token, err = load.Prepare(t.Context())
				}
				if err != nil {
					t.Fatal(err)
				}
				if _, err := fx.CommitBulk(t.Context(), token); err != nil && !fault.Is(err, fault.Transient) {
					t.Fatal(err)
				}
				fx.restartClient(nil)
				classes := fx.checkResults(legacyID, rows, fx.describe("Account").CommitBulk(token))
				stats := fx.mock.Stats()
				if len(classes) > 0 || stats.Written != len(rows) || stats.Faults[failure] != 1 {
					t.Errorf("faults %v; the org counts %+v", classes, stats)
				}
			})
		}
	}
}

func TestJobCalls(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, mock.Options{APILimit: 1000, Bulk: mock.Bulk{Delay: 300 * time.Millisecond}})
	w := fx.describe("Account").NewWriter(targets.Upsert, legacyID, "Name")
	fx.mock.ResetStats()
	token := w.PrepareLoad(buildRows(10)...)

	// Other clients use the quota up to the reserve, but an uploaded job is still committed.
	fx.mock.SetAPIUsage(910, 1000)
	fx.describe("Account").CommitBulk(token)
	stats := fx.mock.Stats()
	if stats.APICalls-stats.Calls[mock.KindBulkPoll] != 4 || stats.Created != 10 {
		t.Errorf("%d records in these calls: %v", stats.Created, stats.Calls)
	}
	_, err := w.BeginLoad(buildRows(1)...).Prepare(t.Context())
	assertFault(t, err, fault.Quota, "reserve")
}

func TestOrgWithoutBulkAPIIsAConfigFault(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	const response = `[{"errorCode":"FEATURENOTENABLED","message":"Async API not enabled"}]`
	fx.stubResponse("/jobs/ingest", http.StatusBadRequest, response)
	load := fx.describe("Account").NewWriter(targets.Upsert, legacyID, "Name").BeginLoad(buildRows(1)...)
	_, err := load.Prepare(t.Context())
	assertFault(t, err, fault.Config, "not enabled")
}

func TestPrepareRejectsDuplicateKeys(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	bulk := accounts.NewWriter(targets.Upsert, legacyID, "Name").Properties().Bulk
	load, err := bulk.BeginLoad(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer load.Close()
	for _, row := range append(buildRows(3), textRow(" k1", "Again")) {
		if _, err := load.Add(row); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := load.Prepare(t.Context()); !fault.Is(err, fault.Config) {
		t.Fatalf("Prepare returned %v, expected a Config fault", err)
	}
}

func TestBulkLoadLimits(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	bulk := accounts.NewWriter(targets.Upsert, legacyID, "Name").Properties().Bulk
	for name, c := range map[string]struct {
		// spooledBytes simulates rows that were added earlier.
		spooledBytes int64
		rows         []record.Row
	}{
		"at the row limit":  {rows: buildRows(maxJobRows + 1)},
		"at the size limit": {spooledBytes: maxJobBytes - 2*int64(len(`"K0","Name 0"`+"\n")), rows: buildRows(3)},
	} {
		directory := t.TempDir()
		load, err := bulk.BeginLoad(t.Context(), directory)
		if err != nil {
			t.Fatal(err)
		}
		load.(*bulkLoad).sizeBytes = c.spooledBytes
		firstRefusedIndex := slices.IndexFunc(c.rows, func(row record.Row) bool {
			added, err := load.Add(row)
			return !added || err != nil
		})
		if err := load.Close(); err != nil || firstRefusedIndex != len(c.rows)-1 {
			t.Errorf("%s: full at row %d (%v)", name, firstRefusedIndex, err)
		}
		entries, err := os.ReadDir(directory)
		if err != nil || len(entries) > 0 {
			t.Errorf("%s: ReadDir = %v, %v, expected an empty directory", name, entries, err)
		}
	}
}
