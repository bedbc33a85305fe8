package soak

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	hubspot "syncd/internal/targets/hubspot/mock"
)

const slowWriteDelay = 3 * time.Second

// An outageTarget forwards remainingWrites writes to its target, and then responds
// 503 to every request until restore is called.
type outageTarget struct {
	target
	remainingWrites, rejectedCount atomic.Int64
	isDown                         atomic.Bool
	// ignoresNextWrite leaves one write without a response, until the client disconnects.
	// isIgnoringWrite is true for that long.
	ignoresNextWrite, isIgnoringWrite atomic.Bool
	// isSlow delays each write by slowWriteDelay.
	isSlow atomic.Bool
}

func (o *outageTarget) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	isWrite := bytes.Contains(body, []byte(rowMarker))
	if bytes.Contains(body, []byte(crashingNote)) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, `[{"errorCode":"UNKNOWN_EXCEPTION","message":"An unexpected error occurred."}]`)
		return
	}
	if isWrite && o.ignoresNextWrite.Swap(false) {
		o.isIgnoringWrite.Store(true)
		defer o.isIgnoringWrite.Store(false)
		<-r.Context().Done()
		return
	}
	if isWrite && o.remainingWrites.Add(-1) < 0 {
		o.isDown.Store(true)
	}
	if o.isDown.Load() {
		o.rejectedCount.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if isWrite && o.isSlow.Load() {
		time.Sleep(slowWriteDelay)
	}
	o.target.ServeHTTP(w, r)
}

func (o *outageTarget) restore() {
	o.remainingWrites.Store(1 << 30)
	o.isDown.Store(false)
}

// afterRejections calls action once n requests have been rejected.
func (o *outageTarget) afterRejections(t *testing.T, n int64, action func()) {
	go func() {
		for sleepUnlessDone(t.Context(), time.Millisecond) {
			if o.rejectedCount.Load() >= n {
				action()
				return
			}
		}
	}()
}

// A record that was inserted into Salesforce now exists there, and must still be sent to HubSpot.
func TestEachRecordReachesBothTargetsOnce(t *testing.T) {
	const rowCount = 150
	const steps = guardedInsert + `
      - accept: "!exists"
        commit: {to: hubspot, object: companies, key: legacy_id, size: 1, ` + hubspotFields + `}`
	noKill := killPlan{timeout: time.Minute}

	failures := map[string]func(*testing.T, *host, *outageTarget){
		"killed between the two": func(t *testing.T, h *host, outage *outageTarget) {
			outage.afterRejections(t, 1, func() { h.process.Load().kill() })
			h.runProcess(t, noKill)
		},
		"HubSpot down from the start": func(t *testing.T, h *host, outage *outageTarget) {
			outage.isDown.Store(true)
			h.runProcess(t, noKill)
		},
		"HubSpot down midway, then killed": func(t *testing.T, h *host, outage *outageTarget) {
			outage.remainingWrites.Store(70)
			outage.afterRejections(t, 30, func() { h.process.Load().kill() })
			h.runProcess(t, noKill)
		},
		"HubSpot down midway, then back": func(t *testing.T, h *host, outage *outageTarget) {
			outage.remainingWrites.Store(70)
			outage.afterRejections(t, 30, outage.restore)
			h.runProcess(t, noKill)
		},
	}
	server := dbtest.StartPrivate(t, config.MySQL, dbtest.Options{})
	for name, injectFailure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outage := &outageTarget{}
			newOutageTarget := func(t *testing.T, seed uint64) target {
				outage.target = newHubSpot(t, seed)
				return outage
			}
			seed := readSeed(t)
			s := scenario{steps: steps, targets: []targetFactory{newSalesforce, newOutageTarget}}
			f := newFixture(t, s, server, seed)
			f.table.populate(t, rowCount, newRand(seed, "fill"))

			injectFailure(t, f.hosts[0], outage)
			if outage.rejectedCount.Load() == 0 {
				t.Fatal("syncd sent no request during the outage")
			}
			t.Logf("after the failure Salesforce holds %d records and HubSpot %d",
				len(f.targets[0].listAccounts()), len(outage.listAccounts()))
			// Requests of a killed process may still be in flight.
			time.Sleep(lateWriteDelay / 2)
			outage.restore()
			f.hosts[0].runUntilIdle(t, 0)

			f.verifyTargets(t, recordPerRow)
			orgStats := f.targets[0].(*salesforceOrg).Stats()
			if orgStats.Written != rowCount || slices.Max(orgStats.Batches) != 50 {
				t.Errorf("Salesforce wrote %d records in batches of %v, expected %d in batches of 50",
					orgStats.Written, orgStats.Batches, rowCount)
			}
			stats := outage.target.(hubspotAccount).Stats()
			if stats.Created != rowCount || stats.Updated != 0 || stats.Calls[hubspot.CallUpsert] != rowCount {
				t.Errorf("HubSpot created %d records and updated %d in calls %v, expected %d created in one call each",
					stats.Created, stats.Updated, stats.Calls, rowCount)
			}
		})
	}
}
