package web

import (
	"context"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/poll"
	"syncd/internal/poll/inbox"
	"syncd/internal/push"
	"syncd/internal/state"
	"syncd/internal/targets"
	"syncd/internal/targets/salesforce"
	"syncd/internal/targets/salesforce/mock"
)

const fixtureConfig = `
connections:
  crm: {type: salesforce, url: "MOCK", client_id: syncd, client_secret: secret}
jobs:
  signups:
    push: {key: id}
    block_size: 10
    steps:
      - name: validate
        accept: 'name contains "<"'
        fail: '"bad name " + name'
      - name: send
        commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: id, Name: name}}
http:
  listen: 127.0.0.1:0
`

const (
	postRecords    = "POST /api/jobs/signups/records"
	csvContentType = "Content-Type: text/csv"
)

// A fixture serves one push job that writes to a mock org. It is the server's Scheduler and the
// runner's Connections. The job runs only when the test calls runJob.
type fixture struct {
	testing.TB
	server *Server
	org    *mock.Org
	target targets.Target
	runner *job.Runner
	spec   *config.Job
	// triggers receives a value for each call of Trigger.
	triggers chan struct{}

	mu       sync.Mutex
	activity Activity
}

// newFixture starts a server. Unless token is "", it is http.token, and http.read_token has the suffix "-reader".
func newFixture(t testing.TB, token string) *fixture {
	f := &fixture{TB: t, triggers: make(chan struct{}, 100)}
	var err error
	f.org, err = mock.New(mock.Options{APILimit: 1000})
	f.requireNoError(err)
	t.Cleanup(f.org.Close)
	orgServer := httptest.NewServer(f.org)
	t.Cleanup(orgServer.Close)

	configText := strings.Replace(fixtureConfig, "MOCK", orgServer.URL, 1)
	if token != "" {
		configText += "  token: " + token + "\n  read_token: " + token + "-reader"
	}
	directory := t.TempDir()
	configPath := filepath.Join(directory, "syncd.yaml")
	f.requireNoError(os.WriteFile(configPath, []byte(configText), 0o600))
	cfg, err := config.Load(configPath, config.Options{})
	f.requireNoError(err)
	f.spec = cfg.Jobs[0]

	store, err := state.Open(t.Context(), directory)
	f.requireNoError(err)
	t.Cleanup(func() { store.Close() })
	f.target, err = salesforce.New(cfg.Connections["crm"], store)
	f.requireNoError(err)
	f.runner = &job.Runner{Config: cfg, Store: store, Connections: f, Log: slog.New(slog.DiscardHandler)}
	f.server, err = Listen(t.Context(), cfg.HTTP.Listen, f.runner, f)
	f.requireNoError(err)
	t.Cleanup(f.server.Close)
	return f
}

func (f *fixture) OpenTarget(*config.Connection) (targets.Target, error) { return f.target, nil }

func (f *fixture) DescribeSource(_ context.Context, spec *config.Job) poll.Metadata {
	return inbox.DescribeColumns(spec.Push)
}

func (f *fixture) OpenSource(ctx context.Context, spec *config.Job, _ *state.Store) (poll.Source, error) {
	return inbox.Open(ctx, f.runner.Store, spec)
}

func (f *fixture) Trigger(string) { f.triggers <- struct{}{} }

func (f *fixture) Activity(string) Activity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.activity
}

func (f *fixture) setActivity(activity Activity) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.activity = activity
}

func (f *fixture) openState() *state.Job {
	jobState, err := f.runner.OpenState(f.Context(), f.spec)
	f.requireNoError(err)
	return jobState
}

// runJob runs the job once, with the completion hooks that the daemon calls.
func (f *fixture) runJob() *job.Report {
	report := f.runner.Run(f.Context(), f.spec, job.Options{})
	push.CompleteRun(f.Context(), f.runner, f.spec, report)
	f.server.ObserveRun(report)
	return report
}

// sendRequest sends a request such as "GET /", and returns the response's status line and body.
func (f *fixture) sendRequest(requestLine string, body io.Reader, headers ...string) string {
	f.Helper()
	method, path, _ := strings.Cut(requestLine, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, f.server.URL()+path, body)
	f.requireNoError(err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	resp, err := http.DefaultClient.Do(request)
	f.requireNoError(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	f.requireNoError(err)
	return resp.Status + "\n" + string(text)
}

// pushCSV pushes rows with the columns id and name, and returns the request line that fetches the push's report.
func (f *fixture) pushCSV(rows string, headers ...string) string {
	f.Helper()
	text := f.sendRequest(postRecords, strings.NewReader("id,name\n"+rows), append(headers, csvContentType)...)
	var acknowledgement push.Acknowledgement
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "202 Accepted")), &acknowledgement); err != nil {
		f.Fatalf("the push was not accepted: %s", text)
	}
	<-f.triggers
	return "GET /api/jobs/signups/runs/" + acknowledgement.Run
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) expectMatches(text string, patterns ...string) {
	f.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			f.Errorf("expected a match of %s in:\n%.3000s", pattern, text)
		}
	}
}

// expectResponse sends a request without a body, and matches the response against each pattern.
func (f *fixture) expectResponse(requestLine string, patterns ...string) {
	f.Helper()
	f.expectMatches(f.sendRequest(requestLine, nil), patterns...)
}
