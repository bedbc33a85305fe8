package web

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"syncd/internal/push"
)

func TestPushesProcessedByOneRunShareItsReport(t *testing.T) {
	f := newFixture(t, "")
	first, second := f.pushCSV("1,Old\n2,Bolt\n"), f.pushCSV("1,New\n")
	f.expectResponse(first, `^202`, `"status":"pending"`)
	f.expectResponse("GET /api/jobs/signups", `"open_pushes":2`, `"lag_seconds":null`)
	runID := f.runJob().Run
	later := f.pushCSV("2,Bolt\n")
	for _, request := range []string{first, second, "GET /api/jobs/signups/runs/" + runID} {
		f.expectResponse(request, `^200`, `"run":"`+runID, `"read":3,`, `"created":2,`)
	}
	name := f.org.Find("Account", "Legacy_Id__c", "1")[0]["Name"]
	if name != "New" {
		t.Errorf(`Name of account 1: expected "New", actual %q`, name)
	}

	// The history keeps only the last of several idle runs, unless one processed a push.
	f.expectResponse(later, `^202`)
	f.runJob()
	f.runJob()
	f.expectResponse(later, `^200`, `"read":1,"unchanged":1,`, `"api_calls":0`)

	f.runner.Config.History = time.Millisecond
	time.Sleep(5 * time.Millisecond)
	f.runJob()
	f.expectResponse(first, `^404`)
}

// generateRows returns valid CSV rows with the IDs 1 to rowCount.
func generateRows(rowCount int) string {
	var rows strings.Builder
	for i := range rowCount {
		fmt.Fprintf(&rows, "%d,Company\n", i+1)
	}
	return rows.String()
}

func TestPushIsOpenUntilRunFinishesIt(t *testing.T) {
	f := newFixture(t, "")
	f.spec.MaxFailedRecords = 0
	getReport := f.pushCSV("0,<bad>\n" + generateRows(500))
	f.runJob()
	f.expectResponse(getReport, `^202`, `"status":"stopped"`)
	_, err := f.openState().DropRejects(t.Context())
	f.requireNoError(err)
	f.runJob()
	f.expectResponse(getReport, `^200`, `"status":"failed_records"`, `"failed":0,`, `"queued":0,`)
}

func TestInvalidPushStoresNothing(t *testing.T) {
	f := newFixture(t, "")
	const valid = "id,name\n1,Acme\n"
	oversized := "id,name\n" + strings.Repeat("1,Acme\n", push.MaxBodyBytes/7)
	f.expectMatches(f.sendRequest(postRecords, strings.NewReader(oversized), csvContentType, "Expect: 100-continue"),
		`^413`, `10 MiB`)
	f.expectMatches(f.sendRequest(postRecords, io.MultiReader(strings.NewReader(oversized)), csvContentType), `^413`)
	f.expectMatches(f.sendRequest(postRecords, strings.NewReader("id,name\n1,Acme\n2,\"Bolt\n"), csvContentType),
		`^400`, `line 3`)
	f.expectMatches(f.sendRequest(postRecords, strings.NewReader(valid)), `^415`)
	f.expectMatches(f.sendRequest(postRecords, strings.NewReader(valid), csvContentType, "Content-Encoding: gzip"),
		`^415`, `gzip`)
	f.expectMatches(f.sendRequest("POST /api/jobs/signup/records", nil, csvContentType), `^404`, `did you mean`)
	report := f.runJob()
	if report.Read != 0 || len(f.triggers) != 0 {
		t.Errorf("expected no records and no triggers, actual %d and %d", report.Read, len(f.triggers))
	}
}

func TestMetricsAndAPIReflectRun(t *testing.T) {
	f := newFixture(t, "")
	f.spec.MaxFailedRecords = -1
	f.expectResponse("GET /metrics", `syncd_runs_total\{status="error",sync_job="signups"\} 0\n`,
		`syncd_last_success_timestamp_seconds\S+ 0\n`)
	f.pushCSV("1,Acme\n2,<b>\n3,<i>\n4,\n")
	report := f.runJob()
	f.expectResponse("GET /metrics",
		`syncd_rejects\S+ 3\n`, `syncd_queued_records\S+ 0\n`, `syncd_lag_seconds\S+ 0\n`,
		`syncd_last_success_timestamp_seconds\S+ [1-9]`,
		`syncd_records_total\{outcome="created",\S+ 1\n`, `syncd_runs_total\{status="failed_records",\S+ 1\n`,
		fmt.Sprintf(`syncd_api_calls_total\S+ %d\n`, report.APICalls),
		`syncd_api_allowance_left\{connection="crm"\} 89\d\n`)
	f.expectResponse("GET /api/jobs", `"name":"signups"`, `"rejects":3`,
		`"budgets":\[\{"connection":"crm","max":1000,"used":\d+,"reserve":100,"left":89\d\}`)
	f.expectResponse("GET /api/jobs/signups/runs", `\[\{"job":"signups","run":"`+report.Run)
	f.expectResponse("GET /api/jobs/signups/rejects",
		`\[\{"step":"validate","code":"FAILED","count":2,.*\{"step":"\w+","code":"\w+","count":1,`,
		`"attempts":1,"held":false,"row":\[\{"column":"id","value":"4"\},\{"column":"name","value":null\}\]`)
}

func TestRetryPauseAndResume(t *testing.T) {
	f := newFixture(t, "")
	f.pushCSV("1,<b>\n2,Acme\n2,Twin\n")
	for range 3 {
		f.runJob()
	}
	f.expectResponse("POST /api/jobs/signups/retry", `^202`)
	report := f.runJob()
	if report.Retried != 1 || report.Rejects != 2 || len(f.triggers) != 1 {
		t.Errorf("retried, rejects, triggers: expected 1, 2, 1 (ManualRetryOnly is skipped), actual %d, %d, %d",
			report.Retried, report.Rejects, len(f.triggers))
	}
	f.expectResponse("POST /api/jobs/signups/pause", `^200`, `"paused":true`)
	f.expectResponse("POST /api/jobs/signups/run", `^409`, `paused`)
	f.expectResponse("POST /api/jobs/signups/resume", `^200`, `"paused":false`)
}
