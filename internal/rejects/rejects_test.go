package rejects

import (
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/record"
	"syncd/internal/state"
)

func newContactReject(message string) Reject {
	commit := &config.Commit{Object: config.Text{Value: "Contact"}}
	for _, pair := range [][2]string{
		{"Legacy_Id__c", "id"}, {"Account.Legacy_Id__c", "account_id"}, {"ReportsTo.Legacy_Id__c", "manager_id"},
		{"LastName", "name"}, {"Email", "email"},
	} {
		commit.Fields = append(commit.Fields,
			config.Field{Name: config.Text{Value: pair[0]}, Value: config.Text{Value: pair[1]}})
	}
	failedAt := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	return Reject{
		Job: &config.Job{Name: "contacts", Steps: []*config.Step{{Name: "send", Commit: commit}}},
		Reject: &state.Reject{
			Key: record.NewKey("=1"), Step: "send", Code: "BAD", Message: message, Attempts: 2,
			FirstAt: failedAt, LastAt: failedAt, Columns: []string{"account_id", "manager_id"},
			Row: record.Row{record.TextValue("A7"), {}},
		},
	}
}

func TestFindField(t *testing.T) {
	for message, expected := range map[string]string{
		`Email: "LastName" is not an email address`:                                      "Email",
		"Required fields are missing: [LastName, Email]":                                 "LastName, Email",
		"NOT NULL constraint failed: Contact.Email":                                      "Email",
		"No test contacts":                                                               "",
		"Foreign key external ID: a7 not found for field Legacy_Id__c in entity Account": "Account.Legacy_Id__c",
		`Account has no record with Legacy_Id__c "A7"; write the parent first`:           "Account.Legacy_Id__c",
	} {
		actual := newContactReject(message).FindField()
		if actual != expected {
			t.Errorf("%s: expected %q, actual %q", message, expected, actual)
		}
	}
}

func TestWriteCSVHasEveryColumnAndNoFormula(t *testing.T) {
	first, second := newContactReject("Email: <a>\n\xff"), newContactReject("@x")
	second.Columns, second.Row = []string{"=code"}, record.Row{record.TextValue("=cmd|x")}
	var out strings.Builder
	err := WriteCSV(&out, func(yield func(Reject, error) bool) { _ = yield(first, nil) && yield(second, nil) })
	const times = "2,2027-01-04T09:00:00Z,2027-01-04T09:00:00Z,next run,"
	expected := "job,key,step,code,message,attempts,first_failed,last_failed,retry,row," +
		"field,row.account_id,row.manager_id,row.=code\n" +
		"contacts,'=1,send,BAD,\"Email: <a>\n\xff\"," + times +
		`"{""account_id"":""A7"",""manager_id"":null}",Email,A7,,` + "\n" +
		"contacts,'=1,send,BAD,'@x," + times + `"{""=code"":""=cmd|x""}",,,,'=cmd|x` + "\n"
	if err != nil || out.String() != expected {
		t.Errorf("error %v\n  actual %q\nexpected %q", err, out.String(), expected)
	}
}
