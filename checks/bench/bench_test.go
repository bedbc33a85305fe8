//go:build linux && soak

package main

import (
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/targets/salesforce/mock"
)

func TestVerifyDeliveryDetectsEveryDifference(t *testing.T) {
	w := workload{table: newAccountsTable(1)}
	db := dbtest.New(t, config.MySQL)
	var version string
	requireNoError(t, db.Get(&version, "SELECT VERSION()"))
	statements := w.table.buildStatements(1)
	if !strings.Contains(version, "MariaDB") {
		// MySQL has no sequence tables.
		statements = append([]string{"CREATE VIEW seq_1_to_1 AS SELECT 1 AS seq"}, statements...)
	}
	for _, statement := range statements {
		db.MustExec(statement)
	}
	correct := mock.Record{
		keyField: "1", "Name": "O'Brien & Sons 1", "BillingStreet": "1 Market Street", "BillingCity": "Leeds",
		"BillingPostalCode": "00037", "Phone": "+1 415 0007919", "Email__c": "c4ca4238a0@example.com",
		"NumberOfEmployees": "31", "AnnualRevenue": "-3952.71", "Active__c": "true", "Since__c": "1995-01-02",
		"Last_Order__c": "2020-01-01T00:01:01Z",
	}
	verifyWith := func(change mock.Record, extra ...mock.Record) error {
		org, err := mock.New(w.table.buildOrgOptions())
		requireNoError(t, err)
		defer org.Close()
		id, err := org.Insert(objectName, correct)
		requireNoError(t, err)
		requireNoError(t, org.Update(objectName, id, change))
		for _, record := range extra {
			_, err := org.Insert(objectName, record)
			requireNoError(t, err)
		}
		return verifyDelivery(t.Context(), db, sourceTable, org, w)
	}

	requireNoError(t, verifyWith(nil))
	if verifyWith(nil, mock.Record{"Name": correct["Name"]}) == nil {
		t.Error("a duplicate passed")
	}
	for field, wrong := range map[string]string{
		keyField: "2", "Name": "OBrien & Sons 1", "BillingStreet": "", "BillingCity": "leeds",
		"BillingPostalCode": "37", "Phone": "", "Email__c": "a@example.com", "NumberOfEmployees": "310",
		"AnnualRevenue": "-3952.7", "Active__c": "false", "Since__c": "1995-01-01",
		"Last_Order__c": "2020-01-01T01:01:01Z",
	} {
		if verifyWith(mock.Record{field: wrong}) == nil {
			t.Errorf("%s = %q passed", field, wrong)
		}
	}
}

func TestGoalVerdicts(t *testing.T) {
	newResult := func(counts ...int) (r result) {
		for _, n := range counts {
			r = append(r, sample{callCount: n})
		}
		return r
	}
	median10 := newResult(90, 10, 1)
	for i, test := range []struct {
		goal     goal
		expected string
	}{
		{apiCalls.atMost(median10, 10), "met"},
		{apiCalls.atMost(median10, 9), "**missed**"},
		{apiCalls.atLeast(median10, 10), "met"},
		{apiCalls.atLeast(median10, 11), "**missed**"},
		{apiCalls.ratioAtMost(median10, newResult(10, 30), "", 0.5), "met"},
		{apiCalls.ratioAtMost(median10, newResult(19), "", 0.5), "**missed**"},
		{apiCalls.ratioAtMost(median10, nil, "", 0.5), "not judged"},
	} {
		actual := test.goal.formatRow("", true)[3]
		if actual != test.expected {
			t.Errorf("%d: verdict of %s is %s, expected %s", i, test.goal.bound, actual, test.expected)
		}
	}
}

func TestReportGoalNeedsAnExpectedProblemInTime(t *testing.T) {
	startedAt := time.Now()
	observe := func(seconds time.Duration, health, code string) observation {
		receivedAt := startedAt.Add(seconds * time.Second)
		return observation{receivedAt: receivedAt, Health: health, Problems: []problem{{code}}}
	}
	notRun := observe(1, "degraded", "NOT_RUN")
	for name, test := range map[string]struct {
		observations []observation
		isMet        bool
	}{
		"in time":          {[]observation{notRun, observe(30, "degraded", "BACKLOG")}, true},
		"late":             {[]observation{notRun, observe(31, "degraded", "BACKLOG")}, false},
		"another problem":  {[]observation{observe(1, "failing", "RUN_FAILED")}, false},
		"called healthy":   {[]observation{observe(1, "healthy", "BACKLOG")}, false},
		"nothing received": {nil, false},
	} {
		g := newReportGoal("", test.observations, []string{"BACKLOG"}, startedAt)
		if g.isMet != test.isMet || g.measured == "" {
			t.Errorf("%s: the goal is %+v, expected isMet=%t", name, g, test.isMet)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
