package soak

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A daemon is a host whose syncd process runs until the test stops it.
type daemon struct {
	host
	cmd *exec.Cmd
	log *os.File
	// isPartitioned blocks all traffic between the daemon and the state.
	isPartitioned atomic.Bool
}

// newDaemon returns a daemon that has no config yet, and is killed when the test ends.
func newDaemon(t *testing.T, counters *counters) *daemon {
	if err := buildSyncd(); err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	log, err := os.Create(filepath.Join(directory, "log"))
	if err != nil {
		t.Fatal(err)
	}
	d := &daemon{configPath: filepath.Join(directory, "syncd.yaml"), counters: counters, log: log}
	d.process.Store(newProcess(killPlan{}))
	t.Cleanup(func() {
		if t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("a daemon's last output:\n%s", output[max(0, len(output)-4000):])
		}
		log.Close()
	})
	return d
}

// start returns when the daemon is ready. One that cannot reach the state before then
// exits with status 1, for a service manager to restart it, and this test has none.
func (d *daemon) start(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), binaryPath, "--config", d.configPath)
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of t.Context has killed it, unless stop was called.
	d.cmd = cmd
	d.cmd.Stderr = d.log
	previousReadyCount := d.countReadyLines(t)
	if err := d.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(time.Minute)
	for d.countReadyLines(t) == previousReadyCount {
		if time.Now().After(deadline) {
			t.Fatal("a daemon was not ready within a minute")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (d *daemon) countReadyLines(t *testing.T) int {
	output, err := os.ReadFile(d.log.Name())
	if err != nil {
		t.Fatal(err)
	}
	return strings.Count(string(output), "msg=ready")
}

func (d *daemon) sendSignal(t *testing.T, signal syscall.Signal) {
	if err := d.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// stop sends signal and waits for the process to exit.
func (d *daemon) stop(signal syscall.Signal) error {
	_ = d.cmd.Process.Signal(signal) // Wait reports a process that has already exited.
	return d.cmd.Wait()
}
