package soak

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	salesforce "syncd/internal/targets/salesforce/mock"
)

// A departureLog finds the writes that were sent after their row left the source. Revalidation forbids:
//
//   - a write of a row that where excludes, once its record has been queued for longer than overlap;
//   - a retry of a reject whose row has been deleted.
//
// It allows a write of a deleted row that has never failed. The zero value forbids no write.
type departureLog struct {
	mu sync.Mutex
	// reasons maps the id of each row that must not be written to how it left the source.
	reasons    map[string]string
	violations []string
}

func (l *departureLog) forbidWrites(reason string, rowIDs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reasons == nil {
		l.reasons = map[string]string{}
	}
	for _, id := range rowIDs {
		l.reasons[id] = reason
	}
}

func (l *departureLog) allowWrites(rowIDs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range rowIDs {
		delete(l.reasons, id)
	}
}

func (l *departureLog) checkWrite(rowID string, sent salesforce.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reason, ok := l.reasons[rowID]; ok {
		l.violations = append(l.violations, fmt.Sprintf("%v was sent after row %s was %s", sent, rowID, reason))
	}
}

func (l *departureLog) listViolations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations)
}

func TestDepartureLogDetectsViolations(t *testing.T) {
	org := newSalesforce(t, 1).(*salesforceOrg)
	recordID, err := org.Insert("Account", salesforce.Record{"Legacy_Id__c": "1", "Name": "Acme"})
	if err != nil {
		t.Fatal(err)
	}
	org.departures.forbidWrites("excluded", []string{"1", "2"})
	org.departures.allowWrites([]string{"2"})
	for name, c := range map[string]struct {
		sent          salesforce.Record
		expectedCount int
	}{
		"upsert":       {salesforce.Record{"Legacy_Id__c": "1", "Name": "Bolt"}, 1},
		"update by ID": {salesforce.Record{"Id": recordID, "Name": "Bolt"}, 1},
		"delete":       {salesforce.Record{"Id": recordID}, 0},
		"restored row": {salesforce.Record{"Legacy_Id__c": "2", "Name": "Bolt"}, 0},
	} {
		previousCount := len(org.departures.listViolations())
		_ = org.logWrite("Account", c.sent)
		count := len(org.departures.listViolations()) - previousCount
		if count != c.expectedCount {
			t.Errorf("%s: found %d violations, expected %d", name, count, c.expectedCount)
		}
	}
}
