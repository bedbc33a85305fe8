//go:build !race

package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

const markup = `<img src=x onerror=alert(1)><script>alert(1)</script>`

// A proxy serves a console under the path /syncd. While isFrozen, it responds to no request.
type proxy struct {
	url      string
	isFrozen atomic.Bool
}

func startProxy(t *testing.T, consoleURL string) *proxy {
	target, err := url.Parse(consoleURL)
	if err != nil {
		t.Fatal(err)
	}
	p, forward := &proxy{}, httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusBadGateway)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.isFrozen.Load() {
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	})
	server := httptest.NewServer(http.StripPrefix("/syncd", handler))
	t.Cleanup(server.Close)
	p.url = server.URL + "/syncd"
	return p
}

// The subtests share one browser and one shop, and each depends on those before it.
func TestConsoleInBrowser(t *testing.T) {
	b, s := newBrowser(t), newShop(t, "state")
	// Customers 1 and 2 have no name. Contacts 1 to 60 belong to them, and contact 61 reports to contact 1.
	s.insertRows("customers", `i, iif(i > 2, 'Firm ' || i, NULL), '555-' || (1000 + i)`, 120)
	s.insertRows("contacts", `i, 1 + i % 2, NULL, 'Person ' || i, 'p' || i || '@example.com'`, 60)
	s.executeSQL(`INSERT INTO contacts VALUES (61, 3, 1, 'Lovelace', 'ada@example.com'), (62, 3, NULL, ?, 'n/a')`,
		markup)
	s.runJob("customers")
	s.runJob("contacts")
	s.executeSQL(`DROP TABLE leads`)
	s.runJob("leads")
	consoleURL := s.startDaemon()
	p := startProxy(t, consoleURL)
	messages := chromedp.Console(b.ctx)
	b.logIn(p.url, "operator-token")

	runStep := func(name string, step func()) {
		isPassed := t.Run(name, func(stepT *testing.T) {
			b.T, s.TB = stepT, stepT
			defer func() { b.T, s.TB = t, t }()
			step()
		})
		if !isPassed {
			t.FailNow()
		}
	}
	runStep("overview", func() { checkOverview(b) })
	runStep("rejects", func() { checkRejectPages(b) })
	runStep("search", func() { checkSearch(b, s) })
	runStep("retry and drop", func() { checkRejectActions(b, s) })
	runStep("pause, resume, run and sweep", func() { checkJobActions(b, s) })
	runStep("approve and undo", func() { checkApprovalAndUndo(b, s) })
	runStep("no script error or policy violation", func() {
		b.waitUntil(`console.log("end"), true`)
		for message, err := range messages {
			b.requireNoError(err)
			if message.Text == "end" {
				break
			}
			b.Errorf("console: %s", message.Text)
		}
	})
	runStep("read-only token", func() { checkReadOnlyToken(b, consoleURL) })
	runStep("frozen daemon and changed token", func() { checkStalePage(b, s, p) })
	runStep("run on another host", func() { checkRemoteRun(b) })
}

func checkOverview(b *browser) {
	b.checkPage("overview", "leads is failing", "62 rejects waiting", "Connections")
	b.waitUntil(`document.querySelector("tbody tr").id == "job-leads"`)
	b.waitUntil(`document.querySelector("#job-leads .badge.error")`)
	b.waitUntil(`getComputedStyle(document.querySelector(".card")).borderRadius != "0px"`)
	b.clickText("See the run")
	b.checkPage("run-error", "Run of", "leads")
	b.openPage("")
	b.submitText(`[name=filter]`, "cont")
	b.waitUntil(`document.querySelectorAll("tbody tr").length == 1`)
	b.clickText("contacts")
	b.checkPage("job", "Degraded", "INVALID_FIELD", "Recent runs")
}

func checkRejectPages(b *browser) {
	b.clickText("By root cause")
	b.checkPage("causes", "64 rejects with 2 causes", "2 records of customers", "61 records of contacts blocked")
	b.clickText("61 records of contacts")
	b.checkPage("rejects", "61 rejects", "Account.Legacy_Id__c")
	b.clickText("Next page")
	b.waitUntil(`document.querySelectorAll("tbody tr").length == 11`)
	b.submitText(`main [name=q]`, "lovelace")
	b.waitUntil(`document.querySelectorAll("tbody tr").length == 1`)
	b.clickText("61")
	b.checkPage("record-rejected", "ReportsTo.Legacy_Id__c", "contacts, key 1", "Root cause")
	b.clickText("customers, key 2")
	b.waitForText("Key 2", "REQUIRED_FIELD_MISSING")
	b.openPage("jobs/contacts/rejects?q=62")
	b.checkPage("rejects-markup", markup)
}

func checkSearch(b *browser, s *shop) {
	b.submitText(`.navbar [name=q]`, markup)
	b.checkPage("search", "name: "+markup)
	b.clickText("contacts, key 62")
	b.checkPage("record-markup", "Source row", markup)
	accountID := s.getAccountField("7", "Id")
	b.submitText(`.navbar [name=q]`, accountID[:15])
	b.clickText("customers, key 7")
	b.checkPage("record", "and the target agrees", "create Account")
	b.waitUntil(`document.querySelector("a.button").href == "` + s.orgURL + "/" + accountID + `"`)
}

func checkRejectActions(b *browser, s *shop) {
	b.openPage("jobs/contacts/record?key=62")
	b.clickText("Drop…")
	b.checkPage("confirm", "Drop key 62 of contacts?")
	b.clickText("Drop")
	b.waitForText("1 reject dropped.", "Dropped")

	s.executeSQL(`UPDATE customers SET name = 'Named' WHERE name IS NULL`)
	b.openPage("jobs/customers/rejects?step=send&code=REQUIRED_FIELD_MISSING")
	b.clickText("Retry all 2")
	b.clickText("Retry")
	b.waitForText("2 rejects due for a retry. A run starts now.")
	b.clickText("customers")
	b.waitForText("Healthy")
	if s.getAccountField("1", "Name") != "Named" {
		b.Error("the retry has not created the account of customer 1")
	}
}

func checkJobActions(b *browser, s *shop) {
	b.openPage("jobs/contacts")
	b.clickText("Pause")
	b.checkPage("job-paused", "contacts is paused")
	// A second tap hits the control that has replaced Pause, which only asks for confirmation.
	b.clickText("Resume…")
	b.openPage("jobs/contacts/retry?key=1")
	b.clickText("Retry")
	b.waitForText("1 reject due for a retry. The job is paused")
	b.openPage("jobs/contacts/resume")
	b.clickText("Resume")
	b.waitForText("contacts is resumed")
	b.clickText("Run now…")
	b.clickText("Run now")
	b.waitForText("Run requested.", "Healthy")
	if s.org.Count("Contact") != 61 {
		b.Errorf("expected 61 contacts, actual %d", s.org.Count("Contact"))
	}
	b.clickText("Sweep…")
	b.clickText("Sweep")
	b.waitForText("Sweep requested.", "Idle")
	b.waitUntil(`document.querySelector("rect.idle")`)
	b.clickText("All runs")
	b.checkPage("runs", "Idle", "With rejects")
}

func checkApprovalAndUndo(b *browser, s *shop) {
	s.executeSQL(`UPDATE customers SET phone = NULL`)
	s.runJob("customers")
	b.openPage("jobs/customers/record?key=5")
	b.checkPage("record-held", "Key 5 Held", "after approval")
	b.clickText("customers")
	b.waitUntil(`document.querySelectorAll(".callout").length == 1`) // CLEARS_HELD, without REJECTS.
	b.clickText("Review the hold")
	b.checkPage("approve", "Account.Phone", `Phone "555-1001" -> NULL`)
	b.clickText("Approve")
	b.waitForText("Approved.", "Healthy")
	b.waitUntil(`document.querySelector("tbody [data-label=Updated]").textContent == "120"`)
	b.clickText("20") // The start time of the latest run.
	b.checkPage("run", "Steps", "555-1050")
	b.clickText("Next page")
	b.clickText("Next page")
	b.waitUntil(`document.querySelectorAll("[data-label=Before]").length == 20`)
	b.clickText("Undo…")
	b.checkPage("undo-preview", "To restore\n120", "The first 100 of 120")
	if s.getAccountField("5", "Phone") != "" {
		b.Error("Phone of account 5: expected NULL between the approval and the undo")
	}
	b.clickText("Undo the run")
	b.checkPage("undo-result", "Restored\n120")
	if s.getAccountField("5", "Phone") != "555-1005" {
		b.Error("the undo has not restored Phone of account 5")
	}
}

func checkReadOnlyToken(b *browser, consoleURL string) {
	b.logIn(consoleURL, "reader-token")
	b.clickText("customers")
	b.waitForText("Read-only", "Recent runs")
	b.waitUntil(`!document.querySelector("main button, main .button")`)
	b.waitUntil(`fetch(location.origin + "/jobs/customers/pause", {method: "POST"})
		.then((response) => window.pauseStatus = response.status), window.pauseStatus == 403`)
}

func checkStalePage(b *browser, s *shop, p *proxy) {
	b.logIn(p.url, "operator-token")
	b.waitUntil(`window.originalTimeout = AbortSignal.timeout,
		AbortSignal.timeout = (ms) => originalTimeout.call(AbortSignal, ms / 100)`)
	p.isFrozen.Store(true)
	b.waitUntil(`document.title.startsWith("The daemon does not respond")`)
	b.checkPage("frozen", "This page is out of date")
	b.waitUntil(`AbortSignal.timeout = originalTimeout`)
	p.isFrozen.Store(false)
	b.waitUntil(`document.title.startsWith("leads is failing")`)
	s.changeToken("another-token")
	b.waitUntil(`document.title.startsWith("The token has changed")`)
}

func checkRemoteRun(b *browser) {
	s := newShop(b.T, dbtest.New(b.T, config.Postgres).URLWithPassword())
	s.insertRows("customers", `i, iif(i = 1, 'Firm', NULL), NULL`, 2)
	consoleURL := s.startDaemon()
	b.logIn(consoleURL, "operator-token")
	b.clickText("customers")
	hostName, err := os.Hostname()
	b.requireNoError(err)
	done := make(chan struct{})
	func() {
		s.orgGate.Lock()
		defer s.orgGate.Unlock()
		go func() {
			defer close(done)
			s.runJob("customers")
		}()
		b.checkPage("job-remote", "Running on "+hostName)
	}()
	<-done
	b.waitUntil(`document.querySelector("tbody [data-label=Created]")?.textContent == "1"`)
	expectPage(b, consoleURL+"/jobs/customers/record?complete=1&key=1", "create Account")
	expectPage(b, consoleURL+"/jobs/customers/rejects?q=required", "record?key=2")
	expectPage(b, consoleURL+"/rejects.csv?step=send&code=REQUIRED_FIELD_MISSING", "customers,2,send,")
}
