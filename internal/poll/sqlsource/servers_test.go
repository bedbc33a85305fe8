package sqlsource_test

import (
	"net"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

// Each test here runs a private server in a mode that changes what its list of open transactions shows.

// expectMarkAdvances loads t, and expects its watermark to be committed, so that a poll reads no row.
func (f *fixture) expectMarkAdvances() {
	f.Helper()
	f.expectChanged("1", "2", "3")
	f.pollUntilCommitted()
	f.expectChanged()
	f.expectReadCount(0)
}

// expectTransactionWarning expects the diagnosis to have one warning that contains fragment, or none if fragment is "".
func (f *fixture) expectTransactionWarning(fragment string) {
	f.Helper()
	diagnosis, err := f.openSource().Diagnose(f.Context())
	f.requireNoError(err)
	warnings := strings.Join(diagnosis.Warnings, "\n")
	expectedNone := fragment == ""
	warned := (warnings == "") == expectedNone && strings.Contains(warnings, fragment)
	if diagnosis.SeesTransactions != expectedNone || !warned {
		f.Errorf("diagnosis is %+v; expected the warning %q", diagnosis, fragment)
	}
}

func TestWatermarkAdvancesWithInnoDBOff(t *testing.T) {
	t.Parallel()
	if dbtest.New(t, config.MySQL).Version.Product != dbtest.MariaDB {
		t.Skip("only MariaDB runs without InnoDB")
	}
	options := dbtest.Options{Flags: []string{"--innodb=OFF", "--default-storage-engine=MyISAM"}}
	f := newFixture(t, dbtest.StartPrivate(t, config.MySQL, options).New(t))
	f.createTable(threeOldRows)
	f.expectMarkAdvances()
	f.expectTransactionWarning("")
	f.connect(func(c *config.Connection) { c.URL = f.admin.ReaderURL })
	f.expectTransactionWarning("GRANT PROCESS")
}

func TestWatermarkAdvancesUnderGroupReplication(t *testing.T) {
	t.Parallel()
	if dbtest.New(t, config.MySQL).Version.Product != dbtest.MySQL {
		t.Skip("only MySQL has Group Replication")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	f := newFixture(t, dbtest.StartPrivate(t, config.MySQL, dbtest.Options{Flags: []string{
		"--server-id=1", "--log-bin=binlog", "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--performance-schema=ON",
		"--log-slave-updates", "--binlog-checksum=NONE", "--report-host=127.0.0.1",
		"--loose-master-info-repository=TABLE", "--loose-relay-log-info-repository=TABLE",
		"--loose-transaction-write-set-extraction=XXHASH64",
		"--plugin-load-add=group_replication.so", "--loose-group-replication-start-on-boot=OFF",
		"--loose-group-replication-group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa",
		"--loose-group-replication-local-address=" + listener.Addr().String(),
		"--loose-group-replication-bootstrap-group=ON",
	}}).New(t))
	var pluginCount int
	f.requireNoError(f.admin.Get(&pluginCount,
		"SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name = 'group_replication'"))
	if pluginCount == 0 {
		t.Skip("this build of MySQL cannot load the group_replication plugin")
	}
	f.createTable(threeOldRows)
	f.execSQL("START GROUP_REPLICATION")
	f.expectMarkAdvances()
	f.expectTransactionWarning("")
}

func TestReadOnlyMySQLServerCountsAsAReplica(t *testing.T) {
	t.Parallel()
	options := dbtest.Options{Flags: []string{"--event-scheduler=ON"}}
	f := newFixture(t, dbtest.StartPrivate(t, config.MySQL, options).New(t))
	f.createTable(threeOldRows)
	f.expectTransactionWarning("")
	f.execSQL("SET GLOBAL read_only = ON")
	f.connect(func(*config.Connection) {}) // The old pool has cached the answer.
	f.expectTransactionWarning("replica")
}

func TestPostgresWithoutActivityTracking(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.New(t, config.Postgres))
	f.createTable(threeOldRows)
	f.execSQL("ALTER DATABASE " + f.admin.Name + " SET track_activities = off")
	f.expectTransactionWarning("track_activities = on")
}

func TestVacuumDoesNotDelayTheWatermark(t *testing.T) {
	t.Parallel()
	f := newFixture(t, dbtest.StartPrivate(t, config.Postgres, dbtest.Options{}).New(t))
	f.createTable(threeOldRows)
	f.execSQL("CREATE TABLE large AS SELECT generate_series(1, 200000) AS n")
	conn, err := f.admin.Connx(t.Context())
	f.requireNoError(err)
	_, err = conn.ExecContext(t.Context(), "SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1")
	f.requireNoError(err)
	finished := make(chan error, 1)
	go func() {
		defer conn.Close()
		_, err := conn.ExecContext(t.Context(), "VACUUM large")
		finished <- err
	}()
	for running := false; !running && len(finished) == 0; {
		f.requireNoError(f.admin.Get(&running,
			"SELECT EXISTS (SELECT FROM pg_stat_activity WHERE query = 'VACUUM large')"))
	}
	f.expectMarkAdvances()
	if len(finished) > 0 {
		t.Errorf("VACUUM returned %v before the watermark advanced", <-finished)
	}
}
