package salesforce

import (
	"encoding/json/v2"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/salesforce/mock"
)

func countMatches(found [][]record.Row) []int {
	count := make([]int, len(found))
	for i, rows := range found {
		count[i] = len(rows)
	}
	return count
}

func isEqualMatches(a, b [][]record.Row) bool {
	return slices.EqualFunc(a, b, func(a, b []record.Row) bool { return slices.EqualFunc(a, b, slices.Equal) })
}

func TestLookupCalls(t *testing.T) {
	for name, c := range map[string]struct {
		padding         string
		pageSize, calls int
	}{
		"short values": {calls: 1},
		"long values":  {padding: strings.Repeat("東", 40), calls: 2},
		"small pages":  {pageSize: 200, calls: 6},
	} {
		fx := newFixture(t, mock.Options{PageSize: c.pageSize})
		keys := make([]record.Row, 2000)
		for i := range keys {
			keys[i] = textRow(fmt.Sprint("Name ", i, c.padding))
			fx.insertRecord("Account", mock.Record{"Name": keys[i][0].Text})
		}
		accounts := fx.describe("Account")
		fx.mock.ResetStats()
		for i, found := range accounts.Find([]string{"Name"}, []string{"Name"}, keys...) {
			if len(found) != 1 || !slices.Equal(found[0], keys[i]) {
				t.Fatalf("%s: key %d found %v", name, i, found)
			}
		}
		count := fx.mock.Stats().APICalls
		if count != c.calls {
			t.Errorf("%s: %d calls, expected %d", name, count, c.calls)
		}
	}
}

func TestLookupComparesAsSalesforceDoes(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	id := fx.insertRecord("Account", mock.Record{
		"Name": "Acme", "Code__c": "Ab", "Number__c": "912260031", "Since__c": "2024-01-31",
	})
	fx.insertRecord("Account", mock.Record{"Name": "Bolt\u00a0"})
	accounts := fx.describe("Account")
	for field, expected := range map[string]map[string]int{
		"Name":      {"ACME": 1, "\t acme \n": 1, "Bolt\u00a0": 1, "": 0, strings.Repeat("x", 5000): 0},
		"Code__c":   {"Ab": 1, "ab": 0},
		"Number__c": {"912260031": 1, "912260031.0": 1, "1": 0},
		"Since__c":  {"2024-01-31": 1, "0001-01-01": 0, "9999-12-31": 0},
		"Id":        {id: 1, id[:15]: 1, strings.ToLower(id): 0, "nonsense": 0, "001'00000000000": 0},
	} {
		var keys []record.Row
		for value := range expected {
			keys = append(keys, textRow(value))
		}
		found, err := accounts.NewFinder([]string{field}, []string{"Id"}).Find(t.Context(), keys)
		if err != nil {
			t.Fatalf("%s: %v", field, err)
		}
		for i, key := range keys {
			if len(found[i]) != expected[key[0].Text] {
				t.Errorf("%s %.20q found %v", field, key[0].Text, found[i])
			}
		}
	}
}

func TestLookupThroughAParent(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	accountID := fx.insertRecord("Account", mock.Record{"Name": "Acme"})
	fx.insertRecord("Contact", mock.Record{"LastName": "Ng", "AccountId": accountID})
	fx.insertRecord("Contact", mock.Record{"LastName": "Alone"})
	contacts := fx.describe("Contact")
	found := contacts.Find([]string{"LastName"}, []string{"account.name"}, textRow("Ng"), textRow("Alone"))
	if found[0][0][0].Text != "Acme" || !found[1][0][0].IsNull() {
		t.Errorf("selected %v", found)
	}
	actual := countMatches(contacts.Find([]string{"Account.Name"}, nil, textRow("Bolt"), textRow("acme")))
	if !slices.Equal(actual, []int{0, 1}) {
		t.Errorf("matched %v", actual)
	}
}

func TestUnfilterableFieldCannotBeMatched(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	lookup := targets.Lookup{Object: accounts.Object, Match: accounts.ResolveFields("Description")}
	_, err := accounts.Target.NewFinder(t.Context(), lookup)
	assertFault(t, err, fault.Config, "cannot match on Account.Description")
}

func TestLookupEscapesAnyText(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	finder := fx.describe("Account").NewFinder([]string{"Name"}, []string{"Id"})
	runes := rapid.RuneFrom([]rune("aU0 '\"\\%_@{}.()+&#,\n\r\t\b\f\x01é🚀"))
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := "<" + rapid.StringOfN(runes, 0, 12, -1).Draw(t, "name") + ">"
		id := fx.insertRecord("Account", mock.Record{"Name": name})
		found, err := finder.Find(t.Context(), []record.Row{textRow(name)})
		if err != nil || !slices.ContainsFunc(found[0], func(row record.Row) bool { return row[0].Text == id }) {
			t.Fatalf("found %v, %v", found, err)
		}
	})
}

func TestIncompleteQueryResultIsAnError(t *testing.T) {
	buildResponse := func(status int, body string) string {
		return fmt.Sprintf(`{"compositeResponse":[{"referenceId":"q0","httpStatusCode":%d,"body":%s}]}`, status, body)
	}
	for response, class := range map[string]fault.Class{
		`{}`:                     fault.Transient,
		buildResponse(200, `{}`): fault.Transient,
		buildResponse(200, `{"totalSize":5,"done":false,"records":[]}`):                      fault.Transient,
		buildResponse(200, `{"totalSize":1,"done":true,"records":[{"Id":"x"}]}`):             fault.Fatal,
		buildResponse(200, `{"totalSize":60000,"done":false,"records":[]}`):                  fault.SplitBatch,
		buildResponse(400, `[{"errorCode":"QUERY_TIMEOUT","message":"too long"}]`):           fault.SplitBatch,
		buildResponse(400, `[{"errorCode":"INVALID_FIELD","message":"cannot be filtered"}]`): fault.Config,
		buildResponse(500, `"<html>"`):                                                       fault.Transient,
	} {
		fx := newFixture(t, mock.Options{})
		fx.stubResponse("/composite", http.StatusOK, response)
		finder := fx.describe("Account").NewFinder([]string{"Name"}, nil)
		if _, err := finder.Find(t.Context(), []record.Row{textRow("Acme")}); !fault.Is(err, class) {
			t.Errorf("%s: %#v", response, err)
		}
	}
}

func FuzzDecodeRow(f *testing.F) {
	f.Add(`{"records":[{"N":9.12260031E8,"T":"2024-01-31T10:00:00.000+0000","P":{"S":"\ud83d"}}]}`)
	fields := []*targets.Field{
		{Name: "N", Type: targets.Number}, {Name: "T", Type: targets.Timestamp}, {Name: "P.S", Type: targets.Text},
	}
	kinds := [][]record.Kind{{record.Int, record.Decimal}, {record.Timestamp}, {record.Text}}
	f.Fuzz(func(t *testing.T, response string) {
		var p queryPage
		if json.Unmarshal([]byte(response), &p, lenientJSON) != nil {
			return
		}
		rows, _ := p.decodeRows(fields)
		for _, row := range rows {
			for i, v := range row {
				if !v.IsNull() && !slices.Contains(kinds[i], v.Kind) {
					t.Errorf("%s is %v", fields[i].Name, v)
				}
			}
		}
	})
}

func TestLookupOfLongNumbers(t *testing.T) {
	// The last three share one double.
	numbers := []string{
		"2147483647", "2147483648", "-2147483649", "123456789012345677", "123456789012345678", "123456789012345679",
	}
	for _, doubles := range []bool{false, true} {
		fx := newFixture(t, mock.Options{Quirks: mock.Quirks{NumbersAsDoubles: doubles}})
		var keys []record.Row
		var expected [][]record.Row
		for _, number := range numbers {
			fx.insertRecord("Account", mock.Record{"Name": number, "Number__c": number})
			keys, expected = append(keys, textRow(number)), append(expected, []record.Row{textRow(number)})
		}
		keys, expected = append(keys, textRow("123456789012345680")), append(expected, nil)
		actual := fx.describe("Account").Find([]string{"Number__c"}, []string{"Name"}, keys...)
		if !isEqualMatches(actual, expected) {
			t.Errorf("numbers as doubles %v: found %v", doubles, actual)
		}
	}
}

func TestLookupFindsArchivedTasksButNotDeletedOnes(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	fx.insertRecord("Task", mock.Record{"Subject": "current"})
	fx.insertRecord("Task", mock.Record{"Subject": "archived", "IsArchived": "true"})
	if err := fx.mock.Delete("Task", fx.insertRecord("Task", mock.Record{"Subject": "deleted"})); err != nil {
		t.Fatal(err)
	}
	tasks := fx.describe("Task")
	for _, found := range [][][]record.Row{
		tasks.Find([]string{"Subject"}, []string{"Id"}, textRow("current"), textRow("archived"), textRow("deleted")),
		tasks.Find([]string{"Subject", "Priority"}, []string{"Id"},
			textRow("current", "Normal"), textRow("archived", "Normal"), textRow("deleted", "Normal")),
	} {
		actual := countMatches(found)
		if !slices.Equal(actual, []int{1, 1, 0}) {
			t.Errorf("matches of a current, an archived and a deleted task: %v", actual)
		}
	}
}

func TestLookupSkipsArchivedProducts(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	for _, object := range []string{"Product2", "Pricebook2"} {
		fx.insertRecord(object, mock.Record{"Name": "current"})
		fx.insertRecord(object, mock.Record{"Name": "archived", "IsArchived": "true"})
		found := fx.describe(object).Find([]string{"Name"}, []string{"Id"}, textRow("current"), textRow("archived"))
		actual := countMatches(found)
		if !slices.Equal(actual, []int{1, 0}) {
			t.Errorf("matches of a current and an archived %s: %v", object, actual)
		}
	}
}

func TestLookupMatchesADeactivatedPicklistValue(t *testing.T) {
	f := newFixture(t, mock.Options{}).describe("Account").ResolveFields("Tags__c")[0]
	if _, err := f.Convert(record.TextValue("retired")); !fault.Is(err, fault.Reject) {
		t.Errorf("as a value to write: actual %v, expected a reject", err)
	}
	if v, err := f.ConvertMatch(record.TextValue("retired")); err != nil || v.Text != "retired" {
		t.Errorf("as a value to match: actual %v, %v", v, err)
	}
}

func TestMalformedQueryIsSplitOnlyIfItIsLong(t *testing.T) {
	fx := newFixture(t, mock.Options{})
	const response = `{"compositeResponse":[{"httpStatusCode":400,"body":[{"errorCode":"MALFORMED_QUERY"}]}]}`
	fx.stubResponse("/composite", http.StatusOK, response)
	finder := fx.describe("Account").NewFinder([]string{"Name"}, nil)
	for keyCount, expected := range map[int]fault.Class{10: fault.Config, 200: fault.SplitBatch} {
		keys := make([]record.Row, keyCount)
		for i := range keys {
			keys[i] = textRow(fmt.Sprintf("%0100d", i))
		}
		_, err := finder.Find(t.Context(), keys)
		assertFault(t, err, expected, "MALFORMED_QUERY")
	}
}

func TestPicklistKeepsTheOrgsLetterCase(t *testing.T) {
	accounts := newFixture(t, mock.Options{}).describe("Account")
	// Its length in bytes exceeds the field's length in characters.
	newOption := strings.Repeat("É", accounts.ResolveFields("Rating")[0].Length)
	accounts.NewWriter(targets.Upsert, legacyID, "Name", "Rating").
		MustWrite(textRow("1", "A", "HOT"), textRow("2", "B", newOption))
	found := accounts.Find([]string{legacyID}, []string{"Rating"}, textRow("1"), textRow("2"))
	f, stored := accounts.ResolveFields("Rating")[0], found[0][0][0].Text
	if stored != "Hot" || f.NormalizeForStorage(stored) != f.NormalizeForStorage("HOT") {
		t.Errorf("HOT is stored as %q, and compared as %q", stored, f.NormalizeForStorage("HOT"))
	}
	stored = found[1][0][0].Text
	if stored != newOption {
		t.Errorf("a new value is stored as %q", stored)
	}
}
