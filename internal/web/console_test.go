package web

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"syncd/internal/job"
	"syncd/internal/state"
)

// The compiler does not check the field names in templates, so these tests execute the branches that
// TestConsoleInBrowser does not.

const getJobPage = "GET /jobs/signups"

func TestPageShowsActivity(t *testing.T) {
	f := newFixture(t, "")
	f.expectResponse(getJobPage, `badge success">Healthy<`, `No runs`, `<dd>never</dd>`, `<dd>on a push</dd>`)
	f.pushCSV("1,Acme\n")
	f.expectResponse(getJobPage, `1 open push<`)

	f.setActivity(Activity{NextRun: time.Now().Add(3 * time.Hour)})
	f.expectResponse(getJobPage, `>in 3 h</dd>`)

	progress := &job.Progress{}
	progress.Read.Store(5000)
	f.setActivity(Activity{Progress: progress, StartedAt: time.Now()})
	f.expectResponse(getJobPage, `badge active">Running<`, `5,000 rows read`)
	progress.Queued.Store(1)
	f.expectResponse(getJobPage, `<strong>0</strong> of 1 record completed`)

	progress.Queued.Store(5000)
	progress.CompletedCount.Store(1200)
	f.expectResponse(getJobPage, `<strong>1,200</strong> of 5,000 records`, `<progress [^>]+ value="1200" max="5000">`)
	f.expectResponse("GET /api/jobs/signups",
		`"running":\{"started":"[^"]+","read":5000,"queued":5000,"settled":1200\}`)

	f.setActivity(Activity{RemoteHost: "second:42", StartedAt: time.Now()})
	f.expectResponse("GET /", `on second:42`)
	f.expectResponse("GET /api/jobs/signups", `"elsewhere":"second:42"`)
}

func TestPageAPIAndMetricsShowTheSameHealth(t *testing.T) {
	f := newFixture(t, "")
	f.spec.MaxFailedRecords = 0
	f.pushCSV("0,<bad>\n" + generateRows(500))
	f.runJob()
	f.setActivity(Activity{Progress: &job.Progress{}, StartedAt: time.Now()})
	f.expectResponse("GET /", `signups is failing`, `badge error">Retrying<`, `max_failed_records`, `calls left today`)
	f.expectResponse("GET /api/jobs/signups", `"health":"failing","problems":\[\{"code":"RUN_FAILED"`)
	f.expectResponse("GET /metrics", `syncd_health\{health="failing",sync_job="signups"\} 1`,
		`syncd_health\{health="healthy",sync_job="signups"\} 0`, `syncd_failing\{sync_job="signups"\} 1`,
		`syncd_problem\{code="RUN_FAILED",sync_job="signups"\} 1`)
}

func TestOverviewShowsConnectionThatRefusesTheRun(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV("1,Acme\n")
	f.runJob()
	f.expectResponse("GET /", `<strong>crm</strong> <span class="badge success">`)
	f.requireNoError(f.openState().SetProblem(t.Context(), job.CodeConnectionFailing,
		`a call to connection "crm" has had no response for over 15s`))
	f.expectResponse("GET /", `<strong>crm</strong> <span class="badge error">`)
}

// collectPages follows the links to next pages from path, and returns the first submatch of each match of pattern.
func (f *fixture) collectPages(path, pattern string) (values []string) {
	nextPattern := regexp.MustCompile(`rel="next" href="([^"]+)"`)
	for {
		text := f.sendRequest("GET /"+path, nil)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			values = append(values, match[1])
		}
		next := nextPattern.FindStringSubmatch(text)
		if next == nil {
			return values
		}
		path = strings.ReplaceAll(next[1], "&amp;", "&")
	}
}

func (f *fixture) expectDistinct(values []string, expectedCount int) {
	f.Helper()
	distinct := map[string]bool{}
	for _, value := range values {
		distinct[value] = true
	}
	if len(values) != expectedCount || len(distinct) != expectedCount {
		f.Errorf("expected %d distinct values, actual %d of %d", expectedCount, len(distinct), len(values))
	}
}

func TestPagingListsEachRunAndChangeOnce(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV(generateRows(450))
	f.expectDistinct(f.collectPages("jobs/signups/runs/"+f.runJob().Run, `record\?key=(\d+)`), 450)

	startedAt := time.Now().Add(-time.Hour)
	for i := range pageSize + 5 {
		id := fmt.Sprint("same-start-", i)
		report := fmt.Appendf(nil, `{"job":"signups","run":%q,"status":"ok","started":%q}`,
			id, startedAt.Format(time.RFC3339Nano))
		run := state.Run{ID: id, StartedAt: startedAt, Report: report}
		f.requireNoError(f.openState().RecordRun(t.Context(), run, time.Hour))
	}
	f.expectDistinct(f.collectPages("jobs/signups/runs?complete=1", `id="run-([^"]+)"`), pageSize+6)
	until := startedAt.Format(inputTimeLayout)
	f.expectDistinct(f.collectPages("jobs/signups/runs?until="+until, `id="run-([^"]+)"`), pageSize+5)
}

func TestSearchOfManyRejectsIsCompletedBySecondRequest(t *testing.T) {
	f := newFixture(t, "")
	f.spec.MaxFailedRecords = -1
	f.pushCSV(strings.ReplaceAll(generateRows(quickReadLimit), "Company", "<a>") + "9999,<needle>\n")
	f.runJob()
	f.expectResponse("GET /jobs/signups/rejects?q=9999", `record\?key=9999`)
	f.expectResponse("GET /jobs/signups/rejects?q=NEEDLE", `Searching the remaining`,
		`rejects\?complete=1&amp;q=NEEDLE`)
	f.expectResponse("GET /jobs/signups/rejects?q=NEEDLE&complete=1", `record\?key=9999`)
	f.expectResponse("GET /jobs/signups/rejects?q=%229999+needle%22&complete=1", `record\?key=9999`)
	f.expectResponse("GET /search?q=NEEDLE&complete=1", `signups, key 9999`)
	f.expectResponse("GET /jobs/signups/rejects.csv?q=needle",
		`,field,row.id,row.name\nsignups,9999,.*,9999,<needle>\n$`)
}

func TestDropIsLimitedToConfirmedRejectsOfOneCause(t *testing.T) {
	f := newFixture(t, "")
	f.spec.MaxFailedRecords = -1
	f.pushCSV("1,<a>\n2,<b>\n3,\n")
	f.runJob()
	const drop = "POST /jobs/signups/drop?code=FAILED"
	f.expectResponse(drop+"&step=validate&count=1", `^409`, `there are now 2`)
	f.expectResponse(drop+"&step=send&count=2", `^200`)
	f.expectResponse("GET /api/jobs/signups", `"rejects":3,"last_run"`)
	f.expectResponse(drop+"&step=validate&count=2", `^200`, `0 rejects`)
	f.expectResponse("GET /api/jobs/signups", `"rejects":1,"last_run"`)
}

func TestTraceAPIAndErrorPages(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV("a/b ?,Acme\n")
	f.runJob()
	f.expectResponse("GET /api/jobs/signups/trace/a%2Fb%20%3F", `^200`, `"key":"a/b \?","verdict":"delivered`)
	f.expectResponse("GET /jobs/signups/record?complete=1&key=a%2Fb+%3F", `^200`, `Delivered`, `cannot be read again`)
	f.expectResponse("GET /jobs/signup", `^404`, `did you mean`)
	f.expectResponse("GET /jobs/signups/runs/x", `^404`, `has no run`)
	for _, path := range []string{"runs?before=x", "runs?until=x", "rejects?after=x", "record"} {
		f.expectResponse("GET /jobs/signups/"+path, `^400`)
	}
	f.expectResponse("GET /search?q=%00", `^400`)
	f.expectResponse("POST /jobs/signups/approve", `^400`, `held_by`)
}

func TestUndoDeletesCreatedRecordsOnlyOnRequest(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV("1,Acme\n")
	undoPath := "/jobs/signups/runs/" + f.runJob().Run + "/undo"
	f.expectResponse("GET "+undoPath+"?complete=1", `Kept: 1 record`)
	f.expectResponse("GET "+undoPath+"?complete=1&delete_created=1", `To delete</dt><dd>1<`, `name="delete_created"`)
	for _, c := range []struct {
		query         string
		expectedCount int
	}{{"", 1}, {"?delete_created=1", 0}} {
		f.expectResponse("POST "+undoPath+c.query, `^200`)
		f.server.withBackend(func(b backend) { b.undos.wait() })
		if f.org.Count("Account") != c.expectedCount {
			t.Errorf("%q: expected %d accounts, actual %d", c.query, c.expectedCount, f.org.Count("Account"))
		}
	}
}

func TestReloadDrainsUndoThatWaitsForLock(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV("1,Acme\n")
	undoPath := "/jobs/signups/runs/" + f.runJob().Run + "/undo"
	lock, err := f.openState().Lock(t.Context())
	f.requireNoError(err)
	defer lock.Release()
	f.expectResponse("POST "+undoPath, `An undo waits`, `data-live`)
	f.server.SwitchConfig(f.runner, f)
	f.expectResponse("GET "+undoPath+"/result", `^404`, `can be repeated`)
}
