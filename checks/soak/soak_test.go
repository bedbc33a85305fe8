package soak

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"syncd/internal/config"
)

// A scenario is one job, and the invariant that its targets must satisfy at the end.
type scenario struct {
	name string
	// runsByDefault includes the scenario when SYNCD_SOAK is not set.
	runsByDefault bool
	// engine defaults to MySQL, and watermark to updated_at.
	engine    config.ConnectionType
	watermark string
	// hasWholeSeconds truncates updated_at to seconds, so that many rows share a watermark value.
	hasWholeSeconds bool
	// allowsRenames lets writers change the names of recently inserted rows.
	allowsRenames bool
	// hasOperator adds rejects, rows that leave the source, on_delete and edits of the mapping. It needs one
	// host and a Salesforce target. Its sweeps would hide a row that a poll has missed, so few scenarios set it.
	hasOperator bool
	// hostCount is the number of syncd processes that share the state. Zero means one.
	hostCount int
	steps     string
	targets   []targetFactory
	invariant invariant
}

const (
	salesforceFields = `fields: {Legacy_Id__c: id, AccountNumber: id, Name: name, NumberOfEmployees: revision, ` +
		`BillingCity: city, Description: note}`
	// keylessFields has no unique field, so the org accepts duplicates.
	keylessFields = `fields: {AccountNumber: id, Name: name, NumberOfEmployees: revision, ` +
		`BillingCity: city, Description: note}`
	hubspotFields = `fields: {legacy_id: id, name: name, numberofemployees: revision, city: city, description: note}`

	// Small batches produce more calls, and so more interleavings.
	lookUpName = `
      - enrich: {from: salesforce, object: Account, match: {Name: name}}`
	upsert = `
      - commit: {to: salesforce, object: Account, key: Legacy_Id__c, size: 50, ` + salesforceFields + `}`
	bulkUpsert = `
      - commit: {to: salesforce, object: Account, key: Legacy_Id__c, size: streaming, ` + salesforceFields + `}`
	hubspotUpsert = `
      - commit: {to: hubspot, object: companies, key: legacy_id, size: 50, ` + hubspotFields + `}`
	guardedInsert = lookUpName + `
      - accept: "!exists"
        commit: {to: salesforce, object: Account, operation: insert, size: 50, ` + keylessFields + `}`
	guardedUpsert = lookUpName + `
      - accept: "!exists"
        commit: {to: salesforce, object: Account, key: Legacy_Id__c, size: 50, ` + salesforceFields + `}`
	guardedInsertThenHubSpot = guardedInsert + `
      - accept: "!exists"
        commit: {to: hubspot, object: companies, key: legacy_id, size: 50, ` + hubspotFields + `}`
)

var (
	toSalesforce = []targetFactory{newSalesforce}
	toHubSpot    = []targetFactory{newHubSpot}
	toBoth       = []targetFactory{newSalesforce, newHubSpot}
)

// The longest scenarios come first.
var scenarios = []scenario{
	{name: "upsert", hasOperator: true, steps: upsert, targets: toSalesforce, invariant: recordPerRow},
	{
		name: "bulk-deletes", engine: config.Postgres, hasOperator: true,
		steps: bulkUpsert, targets: toSalesforce, invariant: recordPerRow,
	},
	{
		name: "guarded-insert", runsByDefault: true,
		steps: guardedInsert, targets: toSalesforce, invariant: recordPerName,
	},
	{name: "guarded-upsert", steps: guardedUpsert, targets: toSalesforce, invariant: recordPerName},
	{
		name: "bulk", runsByDefault: true, hasWholeSeconds: true,
		steps: bulkUpsert, targets: toSalesforce, invariant: recordPerRow,
	},
	{name: "postgres", engine: config.Postgres, steps: upsert, targets: toSalesforce, invariant: recordPerRow},
	{name: "hubspot", steps: hubspotUpsert, targets: toHubSpot, invariant: recordPerRow},
	{name: "two-targets", watermark: "id", steps: guardedInsertThenHubSpot, targets: toBoth, invariant: recordPerName},
	{name: "renames", allowsRenames: true, steps: guardedInsert, targets: toSalesforce, invariant: recordPerName},
	{name: "two-hosts", hostCount: 2, steps: guardedInsert, targets: toSalesforce, invariant: recordPerName},
}

// renderJobs returns the jobs key of the config, after editCount edits of the mapping.
func (s scenario) renderJobs(editCount int) string {
	const jobs = `jobs:
  accounts:
    schedule: "@every 1s"
    max_cleared: "off"
    poll: {from: legacy, table: accounts, watermark: %s, overlap: %v, %s}
    steps:%s
`
	watermark := cmp.Or(s.watermark, "updated_at")
	if !s.hasOperator {
		return fmt.Sprintf(jobs, watermark, overlap, `sweep: "off"`, s.steps)
	}
	const onDelete = `
    on_delete:
      excluded: true
      delay: %v
      max: 100%%
      steps:
        - commit: {to: salesforce, object: Account, operation: delete, key: Legacy_Id__c, size: 20,
            fields: {Legacy_Id__c: id}}`
	steps := strings.Replace(s.steps, "fields: {", "fields: {Site: '"+renderSiteExpression(editCount)+"', ", 1)
	steps += fmt.Sprintf(onDelete, deleteDelay)
	return fmt.Sprintf(jobs, watermark, overlap, "where: active = 1, sweep: 5s", steps)
}

func TestSoak(t *testing.T) {
	intensityName := os.Getenv("SYNCD_SOAK")
	if intensityName != "full" {
		t.Parallel() // The full load needs all of two cores.
	}
	load, ok := intensities[cmp.Or(intensityName, "short")]
	if !ok {
		t.Fatalf("SYNCD_SOAK is %q; use short or full", intensityName)
	}
	// A scenario mostly sleeps, so more can run concurrently than t.Parallel would allow.
	semaphore := make(chan struct{}, load.parallelism)
	var running sync.WaitGroup
	for _, s := range scenarios {
		if intensityName == "" && !s.runsByDefault {
			continue
		}
		semaphore <- struct{}{}
		running.Go(func() {
			defer func() { <-semaphore }()
			t.Run(s.name, func(t *testing.T) { runScenario(t, s, load) })
		})
	}
	running.Wait()
}
