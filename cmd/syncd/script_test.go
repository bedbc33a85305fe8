package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	hubspot "syncd/internal/targets/hubspot/mock"
	salesforce "syncd/internal/targets/salesforce/mock"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"syncd": main}) }

// TestScripts runs the files in testdata/scripts. $ROOT is the repository. Besides
// testscript's own commands they may use:
//
//	database mysql|postgres|sqlite [NAME]  make a database; sets $NAME_URL (DB_URL), $DB_DIRECT_URL and $DB_PASSWORD
//	sql STATEMENTS|@FILE                   run SQL on the latest database; a SELECT prints its rows
//	application STATEMENT                  like sql, but through the pooler, if any, as syncd's user
//	salesforce [ORG.yaml]                  serve a mock org; sets $SF_URL, $SF_CLIENT_ID, $SF_CLIENT_SECRET
//	hubspot [ACCOUNT.yaml]                 serve a mock account; sets $HS_URL and $HS_TOKEN
//	records OBJECT FIELD...                print an object's records, sorted; HubSpot's are in lower case
//	org id ID                              give the mock org another id
//	org update|delete OBJECT LEGACY_ID [FIELD=VALUE]...
//	org merge OBJECT MASTER_LEGACY_ID DUPLICATE_LEGACY_ID
//	org convert Lead LEGACY_ID
//	mergecontacts PRIMARY_EMAIL OTHER_EMAIL  merge two contacts of the mock account
//	await OBJECT N                         wait until the mock org has N records
//	port                                   set $PORT to a free port
//	http METHOD URL [BODY|@FILE] [HEADER: VALUE]...  print the status and body of the response
//	exits CODE COMMAND...                  run a command that must exit with the code
//	dumpstate SECTION...                   print sections of the SQLite state; see dumpState
//	sqlite FILE STATEMENT                  run SQL on a SQLite file; print a one-column result
func TestScripts(t *testing.T) {
	params := newScriptParams(t)
	params.Dir = "../../testdata/scripts"
	testscript.Run(t, params)
}

// newScriptParams returns the commands and setup of every script. Each of variables is NAME=VALUE.
func newScriptParams(t *testing.T, variables ...string) testscript.Params {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	commands := map[string]func(*testscript.TestScript, bool, []string){"dumpstate": dumpState, "sqlite": runSQLite}
	for name, command := range map[string]func(*scriptFixture, []string){
		"database":      (*scriptFixture).createDatabase,
		"sql":           (*scriptFixture).runSQL,
		"application":   (*scriptFixture).execAsApplication,
		"salesforce":    (*scriptFixture).startSalesforce,
		"hubspot":       (*scriptFixture).startHubSpot,
		"records":       (*scriptFixture).printRecords,
		"org":           (*scriptFixture).editOrg,
		"mergecontacts": (*scriptFixture).mergeContacts,
		"await":         (*scriptFixture).waitForRecordCount,
		"port":          (*scriptFixture).setFreePort,
		"http":          (*scriptFixture).sendRequest,
		"exits":         (*scriptFixture).expectExitCode,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			f := ts.Value(scriptFixtureKey{}).(*scriptFixture)
			f.TestScript = ts
			command(f, args)
		}
	}
	return testscript.Params{
		RequireExplicitExec: true,
		Cmds:                commands,
		Setup: func(env *testscript.Env) error {
			env.Values[scriptFixtureKey{}] = &scriptFixture{t: env.T().(testing.TB)}
			env.Setenv("ROOT", root)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Vars = append(env.Vars, variables...)
			return nil
		},
	}
}

type scriptFixtureKey struct{}

// A scriptFixture holds the database and mocks that one script has set up.
type scriptFixture struct {
	*testscript.TestScript
	t       testing.TB
	db      *dbtest.Database
	org     *salesforce.Org
	account *hubspot.Account
}

func (f *scriptFixture) createDatabase(args []string) {
	f.db = dbtest.New(f.t, config.ConnectionType(args[0]))
	f.Setenv(append(args, "DB")[1]+"_URL", f.db.URL)
	f.Setenv("DB_DIRECT_URL", f.db.DirectURL)
	f.Setenv("DB_PASSWORD", dbtest.Password)
}

// readArgument returns an argument, or the file that it names after an @.
func (f *scriptFixture) readArgument(arg string) string {
	if name, ok := strings.CutPrefix(arg, "@"); ok {
		return f.ReadFile(name)
	}
	return arg
}

func (f *scriptFixture) runSQL(args []string) {
	statements := f.readArgument(args[0])
	if !strings.HasPrefix(statements, "SELECT") {
		_, err := f.db.Exec(statements)
		f.Check(err)
		return
	}
	rows, err := f.db.Queryx(statements)
	f.Check(err)
	defer rows.Close()
	out := f.Stdout()
	for rows.Next() {
		values, err := rows.SliceScan()
		f.Check(err)
		cells := make([]string, len(values))
		for i, v := range values {
			if raw, ok := v.([]byte); ok {
				v = string(raw)
			}
			cells[i] = fmt.Sprint(v)
		}
		fmt.Fprintln(out, strings.Join(cells, "|"))
	}
	f.Check(rows.Err())
}

func (f *scriptFixture) startServer(name string, handler http.Handler) {
	server := httptest.NewServer(handler)
	f.Defer(server.Close)
	f.Setenv(name, server.URL)
}

func (f *scriptFixture) startSalesforce(args []string) {
	var options salesforce.Options
	var err error
	if len(args) > 0 {
		options, err = salesforce.LoadOptions(f.MkAbs(args[0]))
		f.Check(err)
	}
	f.org, err = salesforce.New(options)
	f.Check(err)
	f.Defer(f.org.Close)
	f.startServer("SF_URL", f.org)
	f.Setenv("SF_CLIENT_ID", salesforce.ClientID)
	f.Setenv("SF_CLIENT_SECRET", salesforce.ClientSecret)
}

func (f *scriptFixture) startHubSpot(args []string) {
	var options hubspot.Options
	var err error
	if len(args) > 0 {
		options, err = hubspot.LoadOptions(f.MkAbs(args[0]))
		f.Check(err)
	}
	f.account, err = hubspot.New(options)
	f.Check(err)
	f.startServer("HS_URL", f.account)
	f.Setenv("HS_TOKEN", hubspot.DefaultToken)
}

func (f *scriptFixture) mergeContacts(args []string) {
	idsByEmail := map[string]string{}
	for _, r := range f.account.Records("contacts") {
		idsByEmail[r.Properties["email"]] = r.ID
	}
	_, err := f.account.Merge("contacts", idsByEmail[args[0]], idsByEmail[args[1]])
	f.Check(err)
}

func (f *scriptFixture) printRecords(args []string) {
	var records []map[string]string
	object := args[0]
	if object == strings.ToLower(object) {
		for _, r := range f.account.Records(object) {
			records = append(records, r.Properties)
		}
	} else {
		for r := range f.org.All(object) {
			records = append(records, r)
		}
	}
	var lines []string
	for _, r := range records {
		var cells []string
		for _, field := range args[1:] {
			cells = append(cells, f.readField(r, field))
		}
		lines = append(lines, strings.Join(cells, "|")+"\n")
	}
	slices.Sort(lines)
	fmt.Fprint(f.Stdout(), strings.Join(lines, ""))
}

// readField returns a record's field or, for a name such as AccountId>Account.Name, its parent's.
func (f *scriptFixture) readField(r map[string]string, name string) string {
	reference, path, indirect := strings.Cut(name, ">")
	if !indirect || r[reference] == "" {
		return r[reference]
	}
	object, field, _ := strings.Cut(path, ".")
	return f.org.Find(object, "Id", r[reference])[0][field]
}

func (f *scriptFixture) editOrg(args []string) {
	if args[0] == "id" {
		f.Check(f.org.SetID(args[1]))
		return
	}
	object := args[1]
	id := f.findRecordID(object, args[2])
	switch args[0] {
	case "delete":
		f.Check(f.org.Delete(object, id))
	case "merge":
		f.Check(f.org.Merge(object, id, f.findRecordID(object, args[3])))
	case "convert":
		_, err := f.org.ConvertLead(id)
		f.Check(err)
	case "update":
		changes := salesforce.Record{}
		for _, change := range args[3:] {
			field, value, _ := strings.Cut(change, "=")
			changes[field] = value
		}
		f.Check(f.org.Update(object, id, changes))
	default:
		f.Fatalf("unknown org verb %q", args[0])
	}
}

func (f *scriptFixture) findRecordID(object, legacyID string) string {
	found := f.org.Find(object, "Legacy_Id__c", legacyID)
	if len(found) != 1 {
		f.Fatalf("%d records have the legacy id %s", len(found), legacyID)
	}
	return found[0]["Id"]
}

func (f *scriptFixture) waitForRecordCount(args []string) {
	deadline := time.Now().Add(time.Minute)
	for strconv.Itoa(f.org.Count(args[0])) != args[1] {
		time.Sleep(20 * time.Millisecond)
		if time.Now().After(deadline) {
			f.Fatalf("the org has %d %s records", f.org.Count(args[0]), args[0])
		}
	}
}

func (f *scriptFixture) setFreePort([]string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Check(err)
	defer listener.Close()
	f.Setenv("PORT", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

func (f *scriptFixture) sendRequest(args []string) {
	args = append(args, "")
	requestBody := strings.NewReader(f.readArgument(args[2]))
	request, err := http.NewRequestWithContext(f.t.Context(), args[0], args[1], requestBody)
	f.Check(err)
	for _, header := range args[3:] {
		if name, value, ok := strings.Cut(header, ": "); ok {
			request.Header.Set(name, value)
		}
	}
	// A daemon that was just started may not be listening yet.
	for range 1000 {
		conn, err := net.Dial("tcp", request.URL.Host)
		if err == nil {
			conn.Close()
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	response, err := http.DefaultClient.Do(request)
	f.Check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	f.Check(err)
	fmt.Fprintf(f.Stdout(), "%d\n%s", response.StatusCode, body)
}

func (f *scriptFixture) expectExitCode(args []string) {
	code := 0
	err := f.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		f.Check(err) // A command that did not start has no exit code.
	}
	if strconv.Itoa(code) != args[0] {
		f.Fatalf("exit code %d, expected %s", code, args[0])
	}
}
