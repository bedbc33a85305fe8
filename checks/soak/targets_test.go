package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	hubspot "syncd/internal/targets/hubspot/mock"
	salesforce "syncd/internal/targets/salesforce/mock"
)

// A target is a mock CRM.
type target interface {
	http.Handler
	// name is both the type and the name of its connection.
	name() string
	// credentials returns the authentication keys of the connection, as YAML.
	credentials() string
	enableFaults(*testing.T)
	disableFaults(*testing.T)
	// injectedFaults counts the faults so far, and minimums those that a chaos phase must include.
	injectedFaults() counts
	minimums() counts
	// listAccounts returns the records after every delayed write has been applied.
	listAccounts() []account
}

// A targetFactory starts a target that is closed when the test ends.
type targetFactory func(t *testing.T, seed uint64) target

// latency keeps several calls in flight at once, as they are with a real CRM.
const latency = 4 * time.Millisecond

type salesforceOrg struct {
	*salesforce.Org
	faults     counters
	departures departureLog

	mu            sync.Mutex
	random        *rand.Rand
	writes, reads faultCycle
	recordCount   int
}

func newSalesforce(t *testing.T, seed uint64) target {
	org, err := salesforce.New(salesforce.Options{
		Latency: salesforce.Latency{PerRequest: latency},
		Bulk:    salesforce.Bulk{Delay: 10 * latency},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(org.Close)
	return &salesforceOrg{
		Org: org, random: newRand(seed, "salesforce"),
		writes: faultCycle{probability: 0.15, faults: []salesforce.Fault{
			salesforce.LateWrite, salesforce.DropAfter, salesforce.Unavailable, salesforce.ExpireToken,
			salesforce.LockRow, salesforce.ErrorAfter, salesforce.LateWrite, salesforce.Truncate,
			salesforce.LockInTrigger, salesforce.DropBefore, salesforce.Throttle, salesforce.Crash,
		}},
		reads: faultCycle{probability: 0.04, faults: []salesforce.Fault{
			salesforce.Unavailable, salesforce.ExpireToken, salesforce.Truncate, salesforce.DropBefore,
		}},
	}
}

// A faultCycle injects its faults round-robin, so that even a short run includes them all.
type faultCycle struct {
	probability   float64
	faults        []salesforce.Fault
	injectedCount int
}

func (c *faultCycle) pickFault(random *rand.Rand) salesforce.Fault {
	if random.Float64() >= c.probability {
		return ""
	}
	c.injectedCount++
	return c.faults[(c.injectedCount-1)%len(c.faults)]
}

const (
	readFaults    = "on reads"
	lockedRecords = "locked records"
)

func (*salesforceOrg) name() string { return "salesforce" }

func (*salesforceOrg) credentials() string {
	return fmt.Sprintf("client_id: %s, client_secret: %s", salesforce.ClientID, salesforce.ClientSecret)
}

func (o *salesforceOrg) enableFaults(t *testing.T) {
	o.setFaults(t, salesforce.Faults{LateWriteDelay: lateWriteDelay, OnRequest: o.onRequest, OnRecord: o.onRecord})
}

func (o *salesforceOrg) disableFaults(t *testing.T) {
	o.setFaults(t, salesforce.Faults{OnRecord: o.logWrite})
}

// setFaults adds to faults the rule for invalidNote, which is never disabled.
func (o *salesforceOrg) setFaults(t *testing.T, faults salesforce.Faults) {
	faults.Rules = []salesforce.Rule{{Object: "Account", Field: "Description", Equals: invalidNote}}
	if err := o.SetFaults(faults); err != nil {
		t.Error(err)
	}
}

func (o *salesforceOrg) onRequest(r salesforce.Request) salesforce.Fault {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r.Kind {
	case salesforce.KindLogin:
		return ""
	case salesforce.KindWrite, salesforce.KindBulkCreate, salesforce.KindBulkUpload, salesforce.KindBulkClose:
		fault := o.writes.pickFault(o.random)
		// Lock errors reach a Bulk job per record, through onRecord.
		if fault == "" || r.Kind != salesforce.KindWrite && strings.HasSuffix(string(fault), "lock") {
			return ""
		}
		o.faults.add(string(fault), 1)
		return fault
	}
	fault := o.reads.pickFault(o.random)
	if fault != "" {
		o.faults.add(readFaults, 1)
	}
	return fault
}

// logWrite passes every create and update to o.departures, whether or not the org then accepts it.
func (o *salesforceOrg) logWrite(object string, sent salesforce.Record) *salesforce.Error {
	rowID := sent["Legacy_Id__c"]
	// A delete has no field but Id.
	if rowID == "" && sent["Id"] != "" && len(sent) > 1 {
		for _, r := range o.Find(object, "Id", sent["Id"]) {
			rowID = r["Legacy_Id__c"]
		}
	}
	o.departures.checkWrite(rowID, sent)
	return nil
}

func (o *salesforceOrg) onRecord(object string, sent salesforce.Record) *salesforce.Error {
	_ = o.logWrite(object, sent)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recordCount++
	if o.recordCount%499 > 0 {
		return nil
	}
	o.faults.add(lockedRecords, 1)
	return &salesforce.Error{Code: "UNABLE_TO_LOCK_ROW", Message: "unable to obtain exclusive access to this record"}
}

func (o *salesforceOrg) injectedFaults() counts { return o.faults.snapshot() }

func (*salesforceOrg) minimums() counts {
	return counts{
		string(salesforce.LateWrite): 1, string(salesforce.DropAfter): 1, string(salesforce.Unavailable): 1,
		string(salesforce.ExpireToken): 1, lockedRecords: 1,
	}
}

func (o *salesforceOrg) listAccounts() (all []account) {
	o.Wait()
	for r := range o.All("Account") {
		all = append(all, account{
			r["AccountNumber"], r["Name"], r["BillingCity"], r["Description"], parseRevision(r["NumberOfEmployees"]),
			r["Site"],
		})
	}
	return all
}

type hubspotAccount struct{ *hubspot.Account }

var hubspotFaults = []hubspot.Fault{
	hubspot.LateWrite, hubspot.LostResponse, hubspot.ServerError, hubspot.ExpiredToken, hubspot.Locked,
}

func newHubSpot(t *testing.T, seed uint64) target {
	// The default burst limit is too low for the rate of changes.
	a, err := hubspot.New(hubspot.Options{Seed: seed, Latency: latency, Limits: hubspot.Limits{Burst: 10_000}})
	if err != nil {
		t.Fatal(err)
	}
	return hubspotAccount{a}
}

func (hubspotAccount) name() string { return "hubspot" }

func (hubspotAccount) credentials() string {
	return fmt.Sprintf("client_id: %s, client_secret: %s, refresh_token: %s",
		hubspot.DefaultClientID, hubspot.DefaultClientSecret, hubspot.DefaultRefreshToken)
}

func (a hubspotAccount) enableFaults(t *testing.T) {
	faults := hubspot.Faults{LateWriteDelay: lateWriteDelay, Rates: map[hubspot.Fault]float64{
		hubspot.LateWrite: 0.04, hubspot.LostResponse: 0.03, hubspot.ServerError: 0.02, hubspot.ExpiredToken: 0.01,
		hubspot.Locked: 0.01, hubspot.EmptyResponse: 0.01, hubspot.EmptyAfterWrite: 0.01,
	}}
	for _, fault := range hubspotFaults {
		faults.Script = append(faults.Script, hubspot.ScriptedFault{Fault: fault, Call: hubspot.CallUpsert, After: 4})
	}
	a.setFaults(t, faults)
}

func (a hubspotAccount) disableFaults(t *testing.T) { a.setFaults(t, hubspot.Faults{}) }

func (a hubspotAccount) setFaults(t *testing.T, faults hubspot.Faults) {
	if err := a.SetFaults(faults); err != nil {
		t.Error(err)
	}
}

func (a hubspotAccount) injectedFaults() counts {
	injected := counts{}
	for fault, n := range a.Stats().Faults {
		injected[string(fault)] = n
	}
	return injected
}

func (hubspotAccount) minimums() counts {
	minimums := counts{}
	for _, fault := range hubspotFaults {
		minimums[string(fault)] = 1
	}
	return minimums
}

func (a hubspotAccount) listAccounts() (all []account) {
	a.Flush()
	for _, r := range a.Records("companies") {
		p := r.Properties
		all = append(all, account{
			p["legacy_id"], p["name"], p["city"], p["description"], parseRevision(p["numberofemployees"]), "",
		})
	}
	return all
}

// parseRevision returns 0, which no row has, unless text is an integer.
func parseRevision(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
