package job_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/targets"
)

const twoTargetConfig = `
connections:
  db: {url: "sqlite:unused.db"}
  crm: {type: salesforce, url: "https://example.invalid", client_id: id, client_secret: secret}
  second: {type: salesforce, url: "https://second.example.invalid", client_id: id, client_secret: secret}
jobs:
  job:
    schedule: "@every 2s"
    poll: {from: db, table: t}
    steps:
      - commit: {to: crm, object: A, key: Ext, fields: {Ext: id, Val: val}}
      - commit: {to: second, object: B, key: Ext, fields: {Ext: id, Val: val}}
  other:
    poll: {from: db, table: t}
    steps:
      - commit: {to: crm, object: C, key: Ext, fields: {Ext: id, Val: val}}
`

// A downTarget fails to authenticate until upAt, with err or, if that is nil, by hanging.
type downTarget struct {
	*fakeTarget
	err  error
	upAt time.Time
}

func (t *downTarget) FetchIdentity(ctx context.Context) (string, error) {
	return "second", targets.WatchCall(ctx, targets.Call{Connection: "second"}, func() error {
		if t.err != nil && time.Now().Before(t.upAt) {
			return t.err
		}
		time.Sleep(time.Until(t.upAt))
		return nil
	})
}

type twoTargetConnections struct {
	*fixture
	second *downTarget
}

func (c twoTargetConnections) OpenTarget(conn *config.Connection) (targets.Target, error) {
	if conn.Name == "second" {
		return c.second, nil
	}
	return c.target, nil
}

func (f *fixture) addDownTarget(err error, duration time.Duration) *downTarget {
	second := &downTarget{fakeTarget: newFakeTarget(), err: err, upAt: time.Now().Add(duration)}
	cfg, err := config.Parse(filepath.Join(f.TempDir(), "syncd.yaml"), twoTargetConfig, config.Options{})
	f.requireNoError(err)
	f.runner.Config, f.runner.Connections = cfg, twoTargetConnections{f, second}
	return second
}

func TestRunDoesWithoutATargetThatIsDownFromItsStart(t *testing.T) {
	t.Parallel()
	for _, outage := range []error{fault.New(fault.Transient, "UNREACHABLE", "refused"), nil} {
		withFixture(t, upsert, func(f *fixture) {
			second := f.addDownTarget(outage, 30*time.Second)
			for _, value := range []string{"old", "new"} {
				f.table.put(row{id: "1", val: value})
				report := f.runJobWith(job.Options{Due: make(chan struct{}, 1)})
				f.expectValues("A", "Val", value)
				namesConnection := strings.Contains(report.Message, `"second"`)
				if report.Status != job.Error || !namesConnection || report.ElapsedMS > 5000 {
					f.Errorf("the run ended as %s after %d ms: %s", report.Status, report.ElapsedMS, report.Message)
				}
			}
			time.Sleep(30 * time.Second)
			f.expectRun("ok successful=1 created=1")
			f.expectEqual("values in the second target", second.listValues("B", "Val"), []string{"new"})
		})
	}
}

func TestHangingConnectionIsAProblemAndLetsTheNextJobStart(t *testing.T) {
	t.Parallel()
	withFixture(t, upsert, func(f *fixture) {
		f.addDownTarget(nil, time.Minute)
		f.addRows(1)
		startedAt := time.Now()
		sequence := job.Sequence{
			Runner: f.runner, Jobs: f.runner.Config.Jobs, AllowsOverlap: true,
			NewOptions: func(*config.Job) job.Options { return job.Options{} },
		}
		var events []string
		for report := range sequence.Run(f.Context()) {
			problem, err := f.openState().ReadProblem(f.Context(), job.CodeConnectionFailing)
			f.requireNoError(err)
			events = append(events, report.Job, time.Since(startedAt).Round(5*time.Second).String(), problem.Message)
		}
		f.expectEqual("job, time and problem", events, []string{
			"other", "15s", `a call to connection "second" has had no response for over 15s (check the service ` +
				"and the network with `syncd check`; the call is repeated once it has timed out)", "job", "1m0s", "",
		})
	})
}
