package soak

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

var binaryPath string

func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "syncd-soak-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	binaryPath = filepath.Join(directory, "syncd")
	_ = mysql.SetLogger(&mysql.NopLogger{}) // It would log every restart.
	m.Run()
}

var buildSyncd = sync.OnceValue(func() error {
	// Listing the sources makes go test's cached result depend on them.
	for _, directory := range []string{"../../cmd", "../../internal"} {
		err := filepath.WalkDir(directory, func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	cmd := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-o", binaryPath, "syncd/cmd/syncd")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("build syncd: %w\n%s", err, output)
	}
	return nil
})

// A host runs one syncd process at a time. All its traffic passes through its own
// proxies, which trigger the kills and record what each one interrupted.
type host struct {
	configPath string
	// connections is the part of the config that precedes the jobs.
	connections string
	counters    *counters
	process     atomic.Pointer[process]
	// inFlightRequestCount includes the requests of processes that have exited.
	inFlightRequestCount atomic.Int64
	// lastRowCount is the number of rows that the last uninterrupted load read.
	lastRowCount int64
	// output holds the last 4,000 bytes that its processes wrote.
	output []byte
}

func newHost(t *testing.T, f *fixture, s scenario, databaseAddress, state string) *host {
	if err := buildSyncd(); err != nil {
		t.Fatal(err)
	}
	h := &host{configPath: filepath.Join(t.TempDir(), "syncd.yaml"), counters: f.counters}
	// A job is bound to its source's address, so all hosts use the first one's proxy. Its kills
	// during a load hit the first host, whichever is loading.
	if f.sourceURL == "" {
		noTLS := "?tls=false"
		if f.table.db.Type == config.Postgres {
			noTLS = "?sslmode=disable"
		}
		f.sourceURL = strings.Replace(f.table.db.URL, databaseAddress, h.startRowProxy(t, databaseAddress), 1) + noTLS
	}

	h.connections = h.renderConnections(t, state, f.sourceURL, f.targets, callTimeout)
	h.writeConfig(t, h.connections+s.renderJobs(0))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("syncd's last output:\n%s", h.output)
		}
	})
	return h
}

// renderConnections starts a proxy for each target, and returns the state and connections keys of the config.
func (h *host) renderConnections(
	t *testing.T, state, sourceURL string, targets []target, callTimeout time.Duration,
) string {
	var text strings.Builder
	fmt.Fprintf(&text, "state: %q\nconnections:\n  legacy: {url: %q, password: %q}\n",
		state, sourceURL, dbtest.Password)
	for _, target := range targets {
		server := httptest.NewServer(h.newTargetProxy(target))
		t.Cleanup(server.Close)
		fmt.Fprintf(&text, "  %s: {type: %[1]s, url: %q, call_timeout: %v, %s}\n",
			target.name(), server.URL, callTimeout, target.credentials())
	}
	return text.String()
}

func (h *host) writeConfig(t *testing.T, text string) {
	if err := os.WriteFile(h.configPath, []byte(text), 0o600); err != nil {
		t.Error(err)
	}
}

// killRepeatedly runs syncd with one random killPlan after another until ctx ends.
// It calls afterExit while no process is running.
func (h *host) killRepeatedly(ctx context.Context, t *testing.T, random *rand.Rand, afterExit func()) {
	// extraTimeout grows while processes are killed before their first write, as on a loaded machine.
	var extraTimeout time.Duration
	for ctx.Err() == nil && !t.Failed() {
		plan := generateKillPlan(random, extraTimeout, h.lastRowCount)
		_, wasKilled := h.runProcess(t, plan)
		switch {
		case h.process.Load().writeCount.Load() > 0:
			extraTimeout /= 2
		case wasKilled && plan.writeNumber > 0:
			extraTimeout = min(extraTimeout+200*time.Millisecond, callTimeout)
		}
		afterExit()
	}
}

// A runReport is the output of syncd --once --json.
type runReport struct {
	Status         string `json:"status"`
	Message        string `json:"message"`
	Read           int    `json:"read"`
	Loaded         int    `json:"loaded"`
	Successful     int    `json:"successful"`
	Queued         int    `json:"queued"`
	Rejects        int    `json:"rejects"`
	PendingDeletes int    `json:"pending_deletes"`
}

// runProcess runs one syncd process under plan. The report is empty if the process was killed.
func (h *host) runProcess(t *testing.T, plan killPlan) (report runReport, wasKilled bool) {
	p := newProcess(plan)
	h.process.Store(p)
	defer close(p.exited)
	defer time.AfterFunc(plan.timeout, p.kill).Stop()

	args := []string{"--config", h.configPath, "--json"}
	if !plan.isDaemon {
		args = append(args, "--once")
	}
	args = append(args, plan.flags...)
	// Cancelling p.ctx sends SIGKILL.
	cmd := exec.CommandContext(p.ctx, binaryPath, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	h.output = slices.Concat(h.output, stderr.Bytes(), stdout.Bytes())
	h.output = h.output[max(0, len(h.output)-4000):]
	rowCount := p.rowCount.Load()
	switch {
	case p.wasDisconnected.Load():
		h.counters.add(interruptedReads, 1)
	case rowCount > 0 && (plan.rowNumber == 0 || rowCount < plan.rowNumber):
		h.lastRowCount = rowCount
	}

	exitCode := cmd.ProcessState.ExitCode()
	switch {
	case cmd.ProcessState == nil && p.ctx.Err() != nil:
		return report, true // The kill preceded the start.
	case exitCode == -1 && p.ctx.Err() != nil:
		h.counters.add(kills, 1)
		if cause, ok := errors.AsType[killCause](context.Cause(p.ctx)); ok {
			h.counters.add(string(cause), 1)
		}
		return report, true
	case exitCode != 0 && exitCode != 1 && exitCode != 3:
		t.Errorf("syncd ended with %v:\n%s", err, &stderr)
	case stdout.Len() > 0:
		if err := json.Unmarshal(stdout.Bytes(), &report); err != nil {
			t.Errorf("syncd printed %q: %v", &stdout, err)
		}
	}
	return report, false
}

// anyRejectCount is the rejectCount of runUntilIdle that accepts any number.
const anyRejectCount = -1

// runUntilIdle runs syncd --once with flags, without operator intervention, until a run finds
// no work and leaves rejectCount rejects. It returns the report of the first run.
func (h *host) runUntilIdle(t *testing.T, rejectCount int, flags ...string) (first runReport) {
	t.Helper()
	const maxRunCount = 8
	var last runReport
	for i := range maxRunCount {
		var timedOut bool
		last, timedOut = h.runProcess(t, killPlan{timeout: 2 * time.Minute, flags: flags})
		if timedOut {
			t.Fatal("a run without faults did not end within 2 minutes")
		}
		if i == 0 {
			first = last
		}
		workCount := last.Loaded + last.Successful + last.Queued + last.PendingDeletes
		hasExpectedRejects := last.Rejects == rejectCount || rejectCount == anyRejectCount
		if last.Status == "ok" && workCount == 0 && hasExpectedRejects {
			return first
		}
		if last.PendingDeletes > 0 {
			time.Sleep(deleteDelay)
		}
	}
	t.Errorf("syncd is not idle with %d rejects after %d runs: %+v\n%.2000s",
		rejectCount, maxRunCount, last, fmt.Sprint(h.listRejects(t)))
	return first
}
