package web_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestRootCauseIsFoundByColumnThatIsNotTheKey(t *testing.T) {
	s := newShop(t, "state")
	s.extraJobs = `  branches:
    max_failed_records: -1
    poll: {from: shop, table: leads}
    steps:
      - commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: email, Name: name}}
`
	s.writeConfig("operator-token")
	s.executeSQL(`INSERT INTO leads VALUES (1, NULL, 'B7');
		INSERT INTO contacts VALUES (1, 'b7', NULL, 'A', NULL), (2, 1, NULL, 'B', NULL)`)
	s.reopenRunner()
	s.runJob("branches")
	s.runJob("contacts")
	expectPage(t, s.startDaemon()+"/rejects?complete=1", "1 record of contacts</a> blocked", "external ID: 1 not found")
}

func TestApprovalPageShowsHeldDeletes(t *testing.T) {
	s := newShop(t, "state")
	s.extraJobs = `  branches:
    poll: {from: shop, table: customers}
    steps:
      - commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: id, Name: name}}
    on_delete:
      max: 1
      steps:
        - commit: {to: crm, object: Account, operation: delete, key: Legacy_Id__c, fields: {Legacy_Id__c: id}}
`
	s.writeConfig("operator-token")
	s.reopenRunner()
	s.insertRows("customers", `i, 'Firm', NULL`, 10)
	s.runJob("branches")
	s.executeSQL(`DELETE FROM customers WHERE id > 3`)
	s.runJob("branches")
	expectPage(t, s.startDaemon()+"/jobs/branches/approve",
		"Key 4</a>", "for record "+s.getAccountField("4", "Id"), "5 of 7 missing rows")
}

// expectPage fetches url with the operator's token, and stops the test unless the response has each of expectedTexts.
func expectPage(t testing.TB, url string, expectedTexts ...string) {
	t.Helper()
	text := fetchPage(t, url)
	for _, expected := range expectedTexts {
		if !strings.Contains(text, expected) {
			t.Fatalf("%s: expected %q in:\n%.5000s", url, expected, text)
		}
	}
}

func fetchPage(t testing.TB, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.SetBasicAuth("", "operator-token")
	resp, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
