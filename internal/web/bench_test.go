package web_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const benchKeyCount, benchRejectCount, benchRunCount = 1_000_000, 100_000, 50_000

// buildLargeState loads benchKeyCount customers. Half of the rejects are customers, and half are their contacts. It
// returns the ID of the first run. The other runs are copies of one that has changed a low and a high key, which is
// the worst case for finding the changes of a key.
func buildLargeState(s *shop) (firstRunID string) {
	s.org.SetAPIUsage(0, 10_000_000)
	s.insertRows("customers", `i, iif(i % 20 = 0, NULL, 'Firm ' || i), '555-' || i`, benchKeyCount)
	s.insertRows("contacts", `i, 20 * i, NULL, 'Person ' || i, 'p' || i || '@example.com'`, benchRejectCount/2)
	first, contacts := s.runJob("customers"), s.runJob("contacts")
	if first.Read != benchKeyCount || first.Rejects+contacts.Rejects != benchRejectCount {
		s.Fatalf("unexpected reports: %+v, %+v", first, contacts)
	}
	s.executeSQL(`UPDATE customers SET phone = 'changed' WHERE id IN (1, ? - 1)`, benchKeyCount)
	second := s.runJob("customers")

	db, err := sql.Open("sqlite", filepath.Join(s.directory, "state", "state.db"))
	s.requireNoError(err)
	defer db.Close()
	const numbers = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2) `
	for _, statement := range []string{
		`INSERT INTO runs (job, started_at, id, idle, ok, report)
			SELECT job, started_at - 10000 * i, id || i, idle, ok, replace(report, id, id || i)
			FROM runs, n WHERE id = ?1`,
		`INSERT INTO changes SELECT job, 1000000 + i, run || i, sent_at, first_key, last_key, key_mask, data
			FROM (SELECT * FROM changes WHERE run = ?1 LIMIT 1), n`,
	} {
		_, err := db.ExecContext(s.Context(), numbers+statement, second.Run, benchRunCount)
		s.requireNoError(err)
	}
	return first.Run
}

func readCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPages requests each page of a large state. Its CPU time includes the client and the mock org.
func BenchmarkPages(b *testing.B) {
	s := newShop(b, "state")
	firstRunID := buildLargeState(s)
	accountID := s.getAccountField("999999", "Id")
	consoleURL := s.startDaemon()
	oldTime := time.Now().AddDate(0, 0, -5).Format("2006-01-02T15:04")
	const cause = "step=send&code=REQUIRED_FIELD_MISSING"
	for _, c := range []struct{ name, path, expectedText string }{
		{"overview", "/", "100,000"},
		{"job", "/jobs/customers", "50,000"},
		{"runs", "/jobs/customers/runs", "Next page"},
		{"old-runs", "/jobs/customers/runs?until=" + oldTime, "Next page"},
		{"run", "/jobs/customers/runs/" + firstRunID, "Next page"},
		{"root-causes", "/rejects", "100,000 rejects"},
		{"rejects", "/jobs/customers/rejects?" + cause, "Next page"},
		{"rejects-search", "/jobs/customers/rejects?q=999980", "key=999980"},
		{"record", "/jobs/customers/record?key=500001", "Delivered"},
		{"search", "/search?q=500001", "key 500001"},
		{"drop", "/jobs/customers/drop?" + cause, "Drop 50,000"},
		{"approve", "/jobs/customers/approve", "holds nothing"},
		{"undo", "/jobs/customers/runs/" + firstRunID + "/undo", "Comparing"},
		{"complete/runs", "/jobs/customers/runs?complete=1", "Next page"},
		{"complete/root-causes", "/rejects?complete=1", "50,000 records of contacts</a> blocked"},
		{"complete/rejects-search", "/jobs/customers/rejects?complete=1&q=555-999980", "key=999980"},
		{"complete/record", "/jobs/customers/record?complete=1&key=500001", "the target agrees"},
		{"complete/blocked-record", "/jobs/contacts/record?complete=1&key=50000", "customers, key 1000000"},
		{"complete/search-by-id", "/search?complete=1&q=" + accountID, "key 999999"},
		{"complete/search-by-name", "/search?complete=1&q=Firm+999999", "key 999999"},
	} {
		b.Run(c.name, func(b *testing.B) { measurePage(b, consoleURL+c.path, c.expectedText) })
	}
}

func BenchmarkPagesOf200Jobs(b *testing.B) {
	s := newShop(b, "state")
	for i := range 197 {
		s.extraJobs += fmt.Sprintf("  job-%d: {poll: {from: shop, table: leads}, steps: [{log: name}]}\n", i)
	}
	s.writeConfig("operator-token")
	consoleURL := s.startDaemon()
	b.Run("overview", func(b *testing.B) { measurePage(b, consoleURL+"/", "200 jobs") })
	b.Run("root-causes", func(b *testing.B) { measurePage(b, consoleURL+"/rejects", "No rejects") })
	b.Run("search", func(b *testing.B) { measurePage(b, consoleURL+"/search?q=1", "Searching") })
}

func measurePage(b *testing.B, url, expectedText string) {
	expectPage(b, url, expectedText)
	startCPUTime := readCPUTime(b)
	for b.Loop() {
		fetchPage(b, url)
	}
	b.ReportMetric((readCPUTime(b)-startCPUTime).Seconds()*1000/float64(b.N), "cpu-ms/op")
}
