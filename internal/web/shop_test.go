package web_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"syncd/internal/config"
	"syncd/internal/connector"
	"syncd/internal/daemon"
	"syncd/internal/job"
	"syncd/internal/state"
	"syncd/internal/targets/salesforce/mock"
)

const shopConfig = `
state: %q
http: {listen: "127.0.0.1:0", token: %s, read_token: reader-token}
connections:
  shop: {url: "sqlite:shop.db"}
  crm: {type: salesforce, url: %q, client_id: syncd, client_secret: secret}
jobs:
  customers:
    max_failed_records: -1
    poll: {from: shop, table: customers}
    steps:
      - name: send
        commit: {to: crm, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: id, Name: name, Phone: phone}}
  contacts:
    max_failed_records: -1
    poll: {from: shop, table: contacts}
    steps:
      - name: send
        commit:
          to: crm
          object: Contact
          key: Legacy_Id__c
          fields:
            Legacy_Id__c: id
            Account.Legacy_Id__c: customer_id
            ReportsTo.Legacy_Id__c: manager_id
            LastName: name
            Email: email
  leads:
    poll: {from: shop, table: leads}
    steps:
      - commit: {to: crm, object: Lead, key: Email, fields: {Email: email, LastName: name, Company: name}}
`

const shopSchema = `
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, phone TEXT);
CREATE TABLE contacts (id INTEGER PRIMARY KEY, customer_id INT, manager_id INT, name TEXT, email TEXT);
CREATE TABLE leads (id INTEGER PRIMARY KEY, name TEXT, email TEXT);`

// A shop is a SQLite source, a mock org and a daemon. Its jobs run only on request.
type shop struct {
	testing.TB
	directory, stateLocation string
	source                   *sql.DB
	org                      *mock.Org
	orgURL                   string
	// extraJobs is YAML that writeConfig appends to the jobs.
	extraJobs string
	// orgGate blocks the reads and writes of records while it is locked.
	orgGate sync.RWMutex
	// runner has its own connections to the state and the org, like `syncd --once` on another host.
	runner *job.Runner
	reload chan os.Signal
}

func newShop(t testing.TB, stateLocation string) *shop {
	s := &shop{TB: t, directory: t.TempDir(), stateLocation: stateLocation, reload: make(chan os.Signal, 1)}
	t.Chdir(s.directory) // Messages then name the config by a short path.
	var err error
	s.org, err = mock.New(mock.Options{APILimit: 100_000})
	s.requireNoError(err)
	t.Cleanup(s.org.Close)
	orgServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/composite") {
			s.orgGate.RLock()
			defer s.orgGate.RUnlock()
		}
		s.org.ServeHTTP(w, r)
	}))
	t.Cleanup(orgServer.Close)
	s.orgURL = orgServer.URL
	s.source, err = sql.Open("sqlite", filepath.Join(s.directory, "shop.db")+"?_pragma=busy_timeout(10000)")
	s.requireNoError(err)
	t.Cleanup(func() { s.source.Close() })
	s.executeSQL(shopSchema)
	s.writeConfig("operator-token")
	s.reopenRunner()
	return s
}

// reopenRunner sets runner from the config file.
func (s *shop) reopenRunner() {
	runner, release, err := s.openRunner(s.Context(), slog.New(slog.DiscardHandler))
	s.requireNoError(err)
	s.Cleanup(release)
	s.runner = runner
}

func (s *shop) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) writeConfig(token string) {
	text := fmt.Sprintf(shopConfig, s.stateLocation, token, s.orgURL) + s.extraJobs
	s.requireNoError(os.WriteFile(filepath.Join(s.directory, "syncd.yaml"), []byte(text), 0o600))
}

func (s *shop) changeToken(token string) {
	s.writeConfig(token)
	s.reload <- syscall.SIGHUP
}

func (s *shop) openRunner(ctx context.Context, log *slog.Logger) (*job.Runner, func(), error) {
	cfg, err := config.Load("syncd.yaml", config.Options{})
	if err != nil {
		return nil, nil, err
	}
	location, err := cfg.State.Reveal()
	if err != nil {
		return nil, nil, err
	}
	store, err := state.Open(ctx, location)
	if err != nil {
		return nil, nil, err
	}
	pool := connector.NewPool(store, log)
	release := func() {
		pool.Close()
		store.Close()
	}
	return &job.Runner{Config: cfg, Store: store, Connections: pool, Log: log}, release, nil
}

// startDaemon returns the URL of the daemon's console.
func (s *shop) startDaemon() string {
	urls, errs, drain := make(chan string, 1), make(chan error, 1), make(chan struct{})
	captureURL := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "url" {
			urls <- attribute.Value.String()
		}
		return attribute
	}
	log := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: captureURL}))
	d := &daemon.Daemon{Reload: s.reload, Log: log}
	d.Open = func(ctx context.Context) (*job.Runner, func(), error) { return s.openRunner(ctx, log) }
	go func() { errs <- d.Run(context.Background(), drain) }()
	select {
	case err := <-errs:
		s.Fatal(err)
		return ""
	case url := <-urls:
		s.Cleanup(func() {
			close(drain)
			s.requireNoError(<-errs)
		})
		return url
	}
}

func (s *shop) executeSQL(statements string, args ...any) {
	s.Helper()
	_, err := s.source.ExecContext(s.Context(), statements, args...)
	s.requireNoError(err)
}

// insertRows inserts into table the values of selectList for each i from 1 to rowCount.
func (s *shop) insertRows(table, selectList string, rowCount int) {
	s.Helper()
	s.executeSQL(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO `+table+` SELECT `+selectList+` FROM n`, rowCount)
}

func (s *shop) runJob(name string) *job.Report {
	for _, spec := range s.runner.Config.Jobs {
		if spec.Name == name {
			return s.runner.Run(s.Context(), spec, job.Options{})
		}
	}
	panic("the config has no job " + name)
}

// getAccountField returns a field of the account of a customer, or "" if there is none.
func (s *shop) getAccountField(customerID, field string) string {
	for _, account := range s.org.Find("Account", "Legacy_Id__c", customerID) {
		return account[field]
	}
	return ""
}
