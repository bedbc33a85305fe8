package dbtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"syncd/internal/config"
)

// A Replica is a database on a MySQL replica that is not read-only, or on a PostgreSQL standby.
type Replica struct {
	*Database
	Primary *Database
	// PauseStatement stops the replica from applying changes, and ResumeStatement lets it continue.
	PauseStatement, ResumeStatement string
}

// StartReplica starts two private servers, and returns an empty database that replicates from one to the other.
func StartReplica(t testing.TB, engineType config.ConnectionType) *Replica {
	t.Helper()
	if engineType == config.MySQL {
		return startMySQLReplica(t)
	}
	return startPostgresStandby(t)
}

func startMySQLReplica(t testing.TB) *Replica {
	primary := StartPrivate(t, config.MySQL, Options{Flags: []string{"--server-id=1", "--log-bin=binlog"}})
	// The binary log begins with the accounts and the database, which the replica has too.
	replica := StartPrivate(t, config.MySQL, Options{Flags: []string{
		"--server-id=2", "--loose-slave-skip-errors=1007,1396", "--loose-replica-skip-errors=1007,1396",
	}})
	terms := strings.NewReplacer()
	if replica.Version.Product == MySQL && !replica.Version.Before(MySQL, 8, 0) {
		terms = strings.NewReplacer("MASTER TO", "REPLICATION SOURCE TO", "MASTER", "SOURCE", "SLAVE", "REPLICA")
	}
	r := &Replica{
		Database: replica.New(t), Primary: primary.New(t),
		PauseStatement: terms.Replace("STOP SLAVE SQL_THREAD"), ResumeStatement: terms.Replace("START SLAVE"),
	}
	_, port, _ := net.SplitHostPort(primary.DirectAddr)
	configure := "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_USER = 'root', MASTER_PORT = " + port
	failOrSkipOnError(t, execAll(r.DB, []string{terms.Replace(configure), r.ResumeStatement}))
	return r
}

func startPostgresStandby(t testing.TB) *Replica {
	options := Options{Flags: []string{"--wal-level=replica", "--hot-standby=on", "--max-wal-senders=2"}}
	primary, standby := StartPrivate(t, config.Postgres, options), StartPrivate(t, config.Postgres, options)
	log := "wal"
	if standby.Version.Before(PostgreSQL, 10, 0) {
		log = "xlog"
	}
	r := &Replica{
		Database: standby.New(t), Primary: primary.New(t),
		PauseStatement:  "SELECT pg_" + log + "_replay_pause()",
		ResumeStatement: "SELECT pg_" + log + "_replay_resume()",
	}
	// The restarts would break pooled connections.
	r.SetMaxIdleConns(0)
	r.Primary.SetMaxIdleConns(0)
	primary.Kill()
	standby.Kill()
	failOrSkipOnError(t, standby.copyAsStandby(primary))
	failOrSkipOnError(t, primary.Restart())
	failOrSkipOnError(t, standby.Restart())
	return r
}

// copyAsStandby replaces the data of s with those of primary, and makes s follow it. Neither server is running.
func (s *Server) copyAsStandby(primary *Server) error {
	data := filepath.Join(s.directory, dataDirectory)
	if err := os.RemoveAll(data); err != nil {
		return err
	}
	if err := copyDataDirectory(data, filepath.Join(primary.directory, dataDirectory)); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(primary.DirectAddr)
	setting := fmt.Sprintf("primary_conninfo = 'host=127.0.0.1 port=%s user=postgres'\n", port)
	files := map[string]string{"standby.signal": "", "postgresql.auto.conf": setting}
	if s.Version.Before(PostgreSQL, 12, 0) {
		files = map[string]string{"recovery.conf": setting + "standby_mode = on\n"}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(data, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return s.engine.serve.grantAccess(s.directory)
}
