//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"syncd/internal/targets/salesforce/mock"
)

// listDelayScenarios returns the scenarios that measure how long a new change takes during a fault.
func listDelayScenarios() []scenario {
	const delayLimit = 10 * time.Second
	newScenario := func(name string, w workload, ft fault) scenario {
		w.latency = mock.WAN
		return scenario{name: "delay/" + name, workload: w, isLong: ft.leavesUnconfirmedWrite, run: ft.run}
	}
	small := workload{table: newAccountsTable(2000), isPreloaded: true}
	twoTargets, twoJobs := small, small
	twoTargets.hasSecondTarget, twoJobs.hasOtherJob = true, true
	backlog := fault{delayLimit: delayLimit, codes: []string{"BACKLOG"}}
	return []scenario{
		newScenario("error-500", small, fault{
			leavesUnconfirmedWrite: true, delayLimit: delayLimit, inject: crashOnOneRecord,
			codes: []string{"REJECTS", "UNCONFIRMED_WRITES", "BACKLOG"},
		}),
		newScenario("no-response", small, fault{
			leavesUnconfirmedWrite: true, delayLimit: time.Minute, inject: withholdOneResponse,
			codes: []string{"CONNECTION_FAILING"},
		}),
		newScenario("backfill-collections", workload{table: newAccountsTable(1_000_000), commitSize: "200"}, backlog),
		newScenario("backfill-bulk", workload{table: newAccountsTable(1_000_000)}, backlog),
		newScenario("retries", workload{table: newInvalidTable(500_000, 1)}, fault{
			delayLimit: delayLimit, codes: []string{"REJECTS"}, prepare: rejectEveryRow,
		}),
		newScenario("target-down", twoTargets, fault{
			delayLimit: delayLimit, inject: stopSecondOrg, codes: []string{"CONNECTION_FAILING", "RUN_FAILED"},
		}),
		newScenario("table-locked", twoJobs, fault{
			delayLimit: delayLimit, inject: lockOtherTable, job: otherTable,
			codes: []string{"CONNECTION_FAILING", "RUN_FAILED", "STALLED"},
		}),
		newScenario("table-broken", twoJobs, fault{
			delayLimit: delayLimit, inject: breakOtherTable, job: otherTable, codes: []string{"RUN_FAILED"},
		}),
		newScenario("database-silent", small, fault{
			delayLimit: 90 * time.Second, inject: silenceDatabase,
			codes: []string{"CONNECTION_FAILING", "RUN_FAILED", "POLL_FAILED", "STALLED"},
		}),
	}
}

// crashOnOneRecord makes the org respond with 500 to each request that has the row contendedID, until it is corrected.
func crashOnOneRecord(ctx context.Context, d *daemon) (end func() error, err error) {
	rule := invalidCityRule
	rule.Crash = true
	if err := d.org.SetFaults(mock.Faults{Rules: []mock.Rule{rule}}); err != nil {
		return nil, err
	}
	setCity := func(city string) error { return d.execSQL(ctx, d.table.buildUpsert(contendedID, city, "NOW()")) }
	return func() error { return setCity("Corrected") }, setCity(invalidCity)
}

func stopSecondOrg(_ context.Context, d *daemon) (end func() error, err error) {
	end = func() error { return d.secondOrg.SetFaults(mock.Faults{}) }
	return end, d.secondOrg.SetFaults(mock.Faults{Outage: true})
}

func lockOtherTable(ctx context.Context, d *daemon) (end func() error, err error) {
	session, err := d.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	_, err = session.ExecContext(ctx, "LOCK TABLES "+otherTable+" WRITE; "+buildContendedUpdate(otherTable))
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return func() error {
		_, err := session.ExecContext(ctx, "UNLOCK TABLES")
		return errors.Join(err, session.Close())
	}, nil
}

// breakOtherTable renames a column that the other job maps.
func breakOtherTable(ctx context.Context, d *daemon) (end func() error, err error) {
	renameColumn := func(from, to string) error {
		return d.execSQL(ctx, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", otherTable, from, to))
	}
	end = func() error { return renameColumn("town", "city") }
	return end, errors.Join(renameColumn("city", "town"), d.execSQL(ctx, buildContendedUpdate(otherTable)))
}

// withholdOneResponse blocks a write of the row contendedID. At the end, when that
// version is outdated, the org applies it and closes the connection with no response.
func withholdOneResponse(ctx context.Context, d *daemon) (end func() error, err error) {
	blockCtx, unblock := context.WithCancel(ctx)
	end = func() error {
		unblock()
		return nil
	}
	var isBlocked atomic.Bool
	blockFirstWrite := func(r mock.Request) mock.Fault {
		if r.Kind != mock.KindWrite || isBlocked.Swap(true) {
			return ""
		}
		<-blockCtx.Done()
		return mock.DropAfter
	}
	err = errors.Join(
		d.org.SetFaults(mock.Faults{OnRequest: blockFirstWrite}),
		d.execSQL(ctx, buildContendedUpdate(sourceTable)),
		waitUntil(ctx, time.Minute, "a write is blocked", isBlocked.Load))
	if err != nil {
		unblock()
	}
	return end, err
}

// silenceDatabase makes the daemon's open connections silent for good. New connections work.
func silenceDatabase(_ context.Context, d *daemon) (end func() error, err error) {
	d.proxy.Silence()
	return func() error { return nil }, nil
}
