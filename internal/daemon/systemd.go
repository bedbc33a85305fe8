package daemon

import (
	"context"
	"os"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"syncd/internal/health"
	"syncd/internal/render"
)

// maxUnresponsivePeriods is for how many watchdog periods an unresponsive daemon still
// sends WATCHDOG=1. One transaction over a large ledger can exceed a period, and a
// restart would only begin it again.
const maxUnresponsivePeriods = 10

// notifySystemd does nothing unless NOTIFY_SOCKET is set.
func (d *Daemon) notifySystemd(lines ...string) {
	if _, err := systemd.SdNotify(false, strings.Join(lines, "\n")); err != nil {
		d.Log.Debug("could not notify systemd", "error", err)
	}
}

func (d *Daemon) notifyReady()     { d.notifySystemd("READY=1", d.formatStatusLine()) }
func (d *Daemon) notifyReloading() { d.notifySystemd("RELOADING=1", systemd.SdNotifyMonotonicUsec()) }

// reportToSystemd sends each change of the status line, and the watchdog's keepalives, until ctx ends.
func (d *Daemon) reportToSystemd(ctx context.Context) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	watchdogPeriod, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		d.Log.Warn("the systemd watchdog is disabled", "error", err)
	}
	interval := time.Second
	if watchdogPeriod > 0 {
		interval = min(interval, watchdogPeriod/4)
	}
	ticks := time.Tick(interval)
	respondedAt, sentLine := time.Now(), ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		line := d.formatStatusLine()
		if watchdogPeriod > 0 {
			if d.current.Load().isResponsive(ctx, interval) {
				respondedAt = time.Now()
			}
			if time.Since(respondedAt) < maxUnresponsivePeriods*watchdogPeriod {
				d.notifySystemd("WATCHDOG=1")
			} else {
				line = "STATUS=stuck: the state or the scheduler does not respond"
			}
		}
		if line != sentLine {
			sentLine = line
			d.notifySystemd(line)
		}
	}
}

func (d *Daemon) formatStatusLine() string {
	g := d.current.Load()
	var line strings.Builder
	line.WriteString("STATUS=" + render.FormatCount(len(g.supervisor.workers), "job"))
	line.WriteString(formatJobList("running", g.supervisor.listRunningJobs()))
	for _, level := range []health.Level{health.Failing, health.Degraded, health.Paused} {
		line.WriteString(formatJobList(string(level), g.monitor.listJobNames(level)))
	}
	if g.monitor.reloadProblem.Load() != nil {
		line.WriteString("; the last reload was refused")
	}
	return line.String()
}

// formatJobList returns "; label: a, b, c, …", or "" if there are no names.
func formatJobList(label string, names []string) string {
	const maxNames = 3
	if len(names) == 0 {
		return ""
	}
	if len(names) > maxNames {
		names = append(names[:maxNames:maxNames], "…")
	}
	return "; " + label + ": " + strings.Join(names, ", ")
}
