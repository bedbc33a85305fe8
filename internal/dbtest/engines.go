package dbtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	_ "github.com/go-sql-driver/mysql" // the administrator's drivers
	_ "github.com/jackc/pgx/v5/stdlib"

	"syncd/internal/config"
	"syncd/internal/database"
)

// An engine holds what differs between servers.
type engine struct {
	scheme, driver string
	version        database.Version
	// banner is the output of --version, which identifies the build.
	banner string
	// initialize is the command line that creates the data directory.
	initialize []string
	serve      program
	adminDSN   func(databaseName string) string
	// createAccounts runs once on each server, and prepareDatabase in each new database.
	createAccounts, prepareDatabase []string
	// dropDatabase holds format strings for the database's name.
	dropDatabase []string
}

// engines describe a server that has its files in directory and listens on port.
var engines = map[config.ConnectionType]func(directory, port string) (engine, error){
	config.MySQL:    newMySQLEngine,
	config.Postgres: newPostgresEngine,
}

func newMySQLEngine(directory, port string) (engine, error) {
	server, err := findServer("SYNCD_TEST_MYSQLD", "mariadbd", "/usr/sbin/mariadbd", "mysqld", "/usr/sbin/mysqld")
	if err != nil {
		return engine{}, err
	}
	e := engine{
		scheme: "mysql", driver: "mysql",
		adminDSN: func(databaseName string) string {
			return fmt.Sprintf("root@tcp(127.0.0.1:%s)/%s?multiStatements=true", port, databaseName)
		},
		createAccounts: []string{
			"CREATE USER " + ownerUser + " IDENTIFIED BY '" + Password + "'", "GRANT ALL ON *.* TO " + ownerUser,
			"CREATE USER " + readerUser + " IDENTIFIED BY '" + Password + "'", "GRANT SELECT ON *.* TO " + readerUser,
		},
		dropDatabase: []string{"SET lock_wait_timeout = 2; DROP DATABASE %s"},
	}
	e.version, e.banner, err = readVersion(MySQL, server)
	if err != nil {
		return engine{}, err
	}
	// With these settings a commit survives a crash of the server, but not of the host.
	// A server ignores a --loose option that it lacks.
	flags := []string{
		"--no-defaults", "--datadir=" + filepath.Join(directory, dataDirectory),
		"--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--innodb-buffer-pool-size=32M",
		"--loose-innodb-log-file-size=16M", "--loose-innodb-redo-log-capacity=16M",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	prefix := filepath.Dir(filepath.Dir(server))
	if e.version.Product == MariaDB {
		installer, err := findProgram(filepath.Join(prefix, "bin", "mariadb-install-db"), "mariadb-install-db")
		if err != nil {
			return engine{}, err
		}
		flags = append(flags, "--debug-no-sync")
		e.initialize = slices.Concat([]string{installer}, flags,
			[]string{"--auth-root-authentication-method=normal", "--skip-test-db"})
	} else {
		flags = append(flags, "--innodb-flush-method=nosync", "--skip-log-bin", "--performance-schema=OFF")
		if e.version.Before(MySQL, 8, 0) {
			// A relocated 5.7 does not find its error messages by itself.
			flags = append(flags, "--lc-messages-dir="+filepath.Join(prefix, "share", "mysql"))
		}
		e.initialize = slices.Concat([]string{server}, flags, []string{"--initialize-insecure"})
	}
	e.serve = program{killSignal: "KILL", arguments: slices.Concat([]string{server}, flags, []string{
		"--bind-address=127.0.0.1", "--port=" + port, "--socket=socket", "--loose-mysqlx=OFF",
		"--character-set-server=utf8mb4",
	})}
	return e, nil
}

func newPostgresEngine(directory, port string) (engine, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	slices.Reverse(installed)
	server, err := findServer("SYNCD_TEST_POSTGRES", append(installed, "postgres")...)
	if err != nil {
		return engine{}, err
	}
	data, hbaFile := filepath.Join(directory, dataDirectory), filepath.Join(directory, "hba.conf")
	e := engine{
		scheme: "postgres", driver: "pgx",
		// -N and -F turn fsync off.
		initialize: []string{
			filepath.Join(filepath.Dir(server), "initdb"), "--pgdata=" + data, "--username=postgres",
			"--encoding=UTF8", "--no-locale", "-N",
		},
		serve: program{killSignal: "QUIT", unprivileged: true, arguments: []string{
			server, "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
			"--hba-file=" + hbaFile, "--dynamic-shared-memory-type=mmap",
		}},
		adminDSN: func(databaseName string) string {
			return fmt.Sprintf("postgres://postgres@127.0.0.1:%s/%s?sslmode=disable",
				port, cmp.Or(databaseName, "postgres"))
		},
		createAccounts: []string{
			"CREATE USER " + ownerUser + " SUPERUSER PASSWORD '" + Password + "'",
			"CREATE USER " + readerUser + " PASSWORD '" + Password + "'",
		},
		dropDatabase: []string{
			"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s'", "DROP DATABASE %s",
		},
	}
	e.version, e.banner, err = readVersion(PostgreSQL, server)
	if err != nil {
		return engine{}, err
	}
	if e.version.Before(PostgreSQL, 14, 0) {
		e.prepareDatabase = []string{
			"ALTER DEFAULT PRIVILEGES FOR ROLE postgres, " + ownerUser + " GRANT SELECT ON TABLES TO " + readerUser,
		}
	} else {
		e.createAccounts = append(e.createAccounts, "GRANT pg_read_all_data TO "+readerUser)
	}
	rules := "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n"
	return e, os.WriteFile(hbaFile, []byte(rules), 0o644)
}

// findServer returns the executable that the environment variable names or, if it is empty, the first
// candidate that is installed.
func findServer(variable string, candidates ...string) (string, error) {
	executable := os.Getenv(variable)
	if executable != "" {
		return exec.LookPath(executable)
	}
	return findProgram(candidates...)
}

// findProgram returns the path of the first candidate that is installed.
func findProgram(candidates ...string) (string, error) {
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w (looked for %s)", ErrNotInstalled, strings.Join(candidates, ", "))
}
