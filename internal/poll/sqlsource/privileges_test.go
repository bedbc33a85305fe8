package sqlsource_test

import (
	"errors"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// createUser returns the name of a new account with no privileges.
func (f *fixture) createUser(suffix string) string {
	user := f.admin.Name + "_" + suffix
	if f.admin.Type == config.Postgres {
		f.execSQL("CREATE USER " + user + " PASSWORD '" + dbtest.Password + "'")
	} else {
		f.execSQL("CREATE USER " + user + " IDENTIFIED BY '" + dbtest.Password + "'")
	}
	return user
}

func (f *fixture) connectAs(user string) {
	f.connect(func(c *config.Connection) { c.URL = strings.Replace(f.admin.DirectURL, "//sync@", "//"+user+"@", 1) })
}

func (f *fixture) useQuery(query string) {
	f.spec.Table, f.spec.Query, f.spec.Key = config.Text{}, newText(query, 3), newTexts("id")
}

func TestColumnGrantsSuffice(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		user := f.createUser("columns")
		f.execSQL("ALTER TABLE t ADD salary INT", "CREATE INDEX t_salary ON t (salary)",
			"GRANT SELECT (id, name, at) ON t TO "+user)
		f.connectAs(user)
		f.spec.Where = newText("name <> 'excluded'", 4)
		f.expectChanged("1", "2", "3")
		source := f.openSource()
		if !source.Metadata().Unique {
			f.Error("the primary key was not found")
		}
		present, err := findKeys(f.Context(), source, record.NewKey("1"), record.NewKey("9"))
		if err != nil || !present[0] || present[1] {
			f.Errorf("findKeys returned %v, %v; expected [true false]", present, err)
		}
		table, err := source.Table(f.Context())
		if err != nil || len(table.Columns) != 3 {
			f.Errorf("Table returned %+v, %v; expected 3 columns", table, err)
		}

		const remedy = "may read only id, name, at in table t; for another column, run: GRANT SELECT (column) ON"
		f.columns = []string{"id", "salary"}
		f.expectProblem(1, remedy)
		f.spec.Where = newText("salary > 0", 4)
		f.expectProblem(4, remedy)
	}, servers...)
}

func TestPrivilegesOfARoleAreAddedToColumnGrants(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		if f.admin.Version.Before(dbtest.MySQL, 8, 0) {
			f.T.Skip("MySQL has roles from 8.0")
		}
		f.createTable(threeOldRows)
		user, role := f.createUser("member"), f.admin.Name+"_role"
		f.execSQL("CREATE ROLE "+role, "GRANT SELECT ON t TO "+role, "GRANT "+role+" TO "+user,
			"GRANT SELECT (id) ON t TO "+user)
		switch f.admin.Version.Product {
		case dbtest.MySQL:
			f.execSQL("SET DEFAULT ROLE " + role + " TO " + user)
		case dbtest.MariaDB:
			f.execSQL("SET DEFAULT ROLE " + role + " FOR " + user)
		}
		f.connectAs(user)
		f.columns = []string{"id", "name", "at"}
		f.expectChanged("1", "2", "3")
	}, servers...)
}

func TestInvisibleKeyColumnIsRead(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		if f.admin.Version.Before(dbtest.MySQL, 8, 0) {
			f.T.Skip("MySQL has invisible columns from 8.0")
		}
		f.execSQL("CREATE TABLE t (id INT AUTO_INCREMENT INVISIBLE PRIMARY KEY, name TEXT)",
			"INSERT INTO t VALUES ('a')")
		f.expectChanged("1")
	}, config.MySQL)
}

func TestHiddenRowIsNotReportedAbsent(t *testing.T) {
	t.Parallel()
	const (
		tenant   = "CREATE POLICY tenant ON t USING (id = 1);"
		allowAll = "CREATE POLICY all_rows ON t FOR SELECT TO $user USING (true);"
		view     = "CREATE VIEW v AS SELECT * FROM t; GRANT SELECT ON v TO $user;"
		ownView  = view + "GRANT SELECT ON t TO $other; ALTER VIEW v OWNER TO $other;"
		function = "CREATE FUNCTION f() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END';"
		filtered = "table t (policy tenant)"
	)
	for name, test := range map[string]struct {
		setup, query string
		// expected is part of the warning, or "" if no row can be hidden.
		expected string
		minMajor int
	}{
		"table":                       {setup: tenant, expected: filtered},
		"no policy":                   {expected: "table t (no policy allows SELECT)"},
		"query":                       {setup: tenant, query: "SELECT id FROM t", expected: filtered},
		"function":                    {setup: tenant + function, query: "SELECT id FROM f()", expected: filtered},
		"view of a filtered owner":    {setup: tenant + allowAll + ownView, query: "SELECT id FROM v", expected: filtered},
		"view of the table's owner":   {setup: tenant + view, query: "SELECT id FROM v"},
		"bypassrls":                   {setup: tenant + "ALTER ROLE $user BYPASSRLS"},
		"owner":                       {setup: tenant + "ALTER TABLE t OWNER TO $user"},
		"policy that allows all rows": {setup: tenant + allowAll},
		"forced on the owner": {
			setup: tenant + "ALTER TABLE t OWNER TO $user, FORCE ROW LEVEL SECURITY", expected: filtered,
		},
		"restrictive policy": {
			setup:    allowAll + "CREATE POLICY tenant ON t AS RESTRICTIVE USING (id = 1)",
			expected: filtered, minMajor: 10,
		},
		"security_invoker view": {
			setup: tenant + view + "ALTER VIEW v SET (security_invoker)", query: "SELECT id FROM v",
			expected: filtered, minMajor: 15,
		},
		"security definer function": {
			setup: tenant + allowAll + function +
				"GRANT SELECT ON t TO $other; ALTER FUNCTION f() SECURITY DEFINER; ALTER FUNCTION f() OWNER TO $other",
			query: "SELECT id FROM f()", expected: filtered,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, dbtest.New(t, config.Postgres))
			if f.admin.Version.Before(dbtest.PostgreSQL, test.minMajor, 0) {
				t.Skipf("needs PostgreSQL %d", test.minMajor)
			}
			user, other := f.createUser("user"), f.createUser("other")
			f.execSQL("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2); GRANT SELECT ON t TO "+user,
				"ALTER TABLE t ENABLE ROW LEVEL SECURITY;"+strings.NewReplacer("$user", user, "$other", other).Replace(test.setup))
			if test.query != "" {
				f.useQuery(test.query)
			}
			f.connectAs(user)
			source := f.openSource()
			diagnosis, err := source.Diagnose(t.Context())
			f.requireNoError(err)
			present, err := findKeys(t.Context(), source, record.NewKey("2"), record.NewKey("3"))
			if test.expected == "" {
				if err != nil || !present[0] || present[1] || diagnosis.HiddenRows != "" {
					t.Errorf("findKeys returned %v, %v and HiddenRows is %q; expected [true false]",
						present, err, diagnosis.HiddenRows)
				}
				return
			}
			if !errors.Is(err, poll.ErrRowsHidden) || !strings.Contains(diagnosis.HiddenRows, test.expected) {
				t.Errorf("findKeys returned %v, %v and HiddenRows is %q; expected %q",
					present, err, diagnosis.HiddenRows, test.expected)
			}
		})
	}
}
