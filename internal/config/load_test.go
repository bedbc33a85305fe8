package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadText(t testing.TB, text string, options Options) (*Config, error) {
	t.Helper()
	return Load(writeFile(t, filepath.Join(t.TempDir(), "syncd.yaml"), text), options)
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := loadText(t, text, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func readFullConfig(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustReveal(t *testing.T, s Secret) string {
	t.Helper()
	text, err := s.Reveal()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("actual %+v, expected %+v", actual, expected)
	}
}

const minimalConfig = `connections:
  db:
    url: mysql://sync@db/erp
  crm:
    type: salesforce
    url: https://acme.my.salesforce.com
    client_id: app
    client_secret: hush
jobs:
  a:
    poll:
      from: db
      table: accounts
    steps:
      - accept: active
        commit:
          to: crm
          object: Account
          key: Ext__c
          fields:
            Ext__c: id
`

// editConfig returns minimalConfig with the first occurrence of old replaced.
func editConfig(t *testing.T, old, replacement string) string {
	t.Helper()
	if !strings.Contains(minimalConfig, old) {
		t.Fatalf("the config has no %q", old)
	}
	return strings.Replace(minimalConfig, old, replacement, 1)
}

func TestFullFile(t *testing.T) {
	text := readFullConfig(t)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"plain":        text,
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       utf16,
		"markers":      text + "---\n",
	} {
		t.Run(name, func(t *testing.T) { checkFullConfig(t, mustLoad(t, text)) })
	}
}

func checkFullConfig(t *testing.T, c *Config) {
	dir := filepath.Dir(c.Path)
	assertEqual(t, mustReveal(t, c.State), filepath.Join(dir, "syncd-state"))
	assertEqual(t, c.History, 36*time.Hour)
	assertEqual(t, mustReveal(t, c.HTTP.Token), "sesame")

	legacy, crm, marketing := c.Connections["legacy"], c.Connections["crm"], c.Connections["marketing"]
	assertEqual(t, []string{string(legacy.Type), mustReveal(t, legacy.Password), legacy.Timezone.String()},
		[]string{"mysql", "hunter2", "Europe/Paris"})
	assertEqual(t, c.Connections["local"].URL, "sqlite:"+filepath.Join(dir, "data/legacy.db")+"?mode=ro")
	assertEqual(t, []string{crm.URL, crm.APIVersion, marketing.URL},
		[]string{"https://acme.my.salesforce.com", "62.0", "https://api.hubapi.com"})
	assertEqual(t, []Share{crm.Reserve, marketing.Reserve}, []Share{{Percent: 10}, {Count: 5000}})
	assertEqual(t, []int{crm.Concurrency, marketing.Concurrency, c.Connections["drop"].Concurrency}, []int{16, 32, 32})
	assertEqual(t, c.Connections["drop"].Delimiter, '\t')

	accounts, contacts, orders := c.Jobs[0], c.Jobs[1], c.Jobs[2]
	assertEqual(t, []string{accounts.Name, contacts.Name, orders.Name}, []string{"accounts", "contacts", "orders"})
	assertEqual(t, []int{accounts.MaxFailedRecords, accounts.BlockSize, contacts.MaxFailedRecords},
		[]int{-1, 100, MaxFailedAuto})
	assertEqual(t, accounts.Spec, "*/5 * * * *")
	assertEqual(t, accounts.Poll.Query.Value, "SELECT id, name FROM accounts\nWHERE note <> 'a: !b #[c]'\n")
	assertEqual(t, []time.Duration{accounts.Poll.Overlap, accounts.Poll.Sweep}, []time.Duration{5 * time.Minute, 0})
	assertEqual(t, accounts.Steps[0].Enrich.Set[0].Value.Value, "len(found) > 0")
	assertEqual(t, accounts.Steps[1].Accept, Text{"!exists", Pos{c.Path, 59}})
	assertEqual(t, []string{accounts.Steps[1].Name, accounts.OnDelete.Steps[0].Name},
		[]string{"commit-2", "commit-4"})
	assertEqual(t, accounts.Steps[2].Policy, OnlyFailures)
	assertEqual(t, accounts.OnComplete.Always, true)

	commit := accounts.Steps[1].Commit
	assertEqual(t, []string{commit.Operation, commit.Key[0].Value, commit.Fields[1].Name.Value},
		[]string{"upsert", "Legacy_Id__c", "Account.Legacy_Id__c"})
	assertEqual(t, commit.Size, 2000)
	assertEqual(t, *commit.Fields[2].Const, Literal{Text: "01234"})
	kind := commit.Fields[3]
	assertEqual(t, kind.Map, map[string]Literal{"1": {Text: "Customer"}, "01": {Text: "Old"}, "no": {Null: true}})
	assertEqual(t, []string{kind.MapNull.Text, kind.Default.Text}, []string{"None", "Other"})
	assertEqual(t, kind.Write, IfEmpty)

	assertEqual(t, []string{contacts.Poll.Files.Value, contacts.Poll.MoveTo},
		[]string{"*.csv", filepath.Join(dir, "inbox/done")})
	assertEqual(t, contacts.Steps[0].ForEach.Value, `[phone, "n/a"]`)
	assertEqual(t, contacts.Steps[0].Commit.Streaming, true)
	assertEqual(t, orders.Steps[0].Commit.Operation, "insert")
}

func TestJSONIsYAML(t *testing.T) {
	c := mustLoad(t, `{
	"connections":{"db":{"url":"sqlite:a.db"}},
	"jobs": {"a": {"block_size": 5, "poll": {"from": "db", "table": "t"},
		"steps": [{"accept": "!a ? b : !c", "log": "#[x]"}]}}
}`)
	step := c.Jobs[0].Steps[0]
	assertEqual(t, []any{c.Jobs[0].BlockSize, step.Accept.Value, step.Log.Value}, []any{5, "!a ? b : !c", "#[x]"})
}

func TestExpressionsAreKeptVerbatim(t *testing.T) {
	for typed, expected := range map[string]string{
		`!exists`:                         "",
		`! exists`:                        "",
		`!!exists`:                        "",
		`!exists && x > 1`:                "",
		`!(a || b) and not c`:             "",
		`#[!recordVars.exists]`:           "",
		`#[a[0] ? 'é, #' : {k: 1}.k]`:     "",
		`01234`:                           "",
		`1.10`:                            "",
		`!exists # new ones only`:         "!exists",
		`#[a] # see [1]`:                  "#[a]",
		`"a ? b : !c"`:                    "a ? b : !c",
		`!!str 0x10`:                      "0x10",
		`x == "$${y}"`:                    `x == "${y}"`,
		"\n          !a &&\n          !b": "!a && !b",
	} {
		if expected == "" {
			expected = typed
		}
		assertEqual(t, mustLoad(t, editConfig(t, "active", typed)).Jobs[0].Steps[0].Accept.Value, expected)
	}
}

func TestEachErrorIsReportedOnce(t *testing.T) {
	const job = "  a:\n"
	for _, c := range []struct{ old, replacement, expected string }{
		{"table:", "tabel:", `13: unknown key "tabel" in poll (did you mean "table"?)`},
		{"commit:", "comit:", `16: unknown key "comit"`},
		{"object: Account", "object: A\n          object: B", `19: "object" is already given on line 18`},
		{"          object: Account\n", "", "16: commit needs object"},
		{"active", "", "15: accept is empty"},
		{"active", "a ? b : c", "15: not valid YAML"},
		{"active", `"a" + b`, "15: not valid YAML"},
		{"      table", "\ttable", "a tab is used"},
		{"from: db", "from:\u00a0db", "no-break space"},
		{"      table", "     table", "13: not valid YAML"},
		{"accounts", "caf\xe9 x", "13: not valid YAML: invalid trailing UTF-8 octet; save the file as UTF-8"},
		{"accounts", "${SYNCD_UNSET}", "13: table: the environment variable SYNCD_UNSET is not set"},
		{"accounts", "${file:missing}", "13: table: cannot read"},
		{"accounts", "${oops", "13: table: a ${ must start"},
		{"table: accounts", "query: SELECT 1", "13: a query has no primary key"},
		{"accounts", "a\n      start: now", "14: start is a value of the watermark"},
		{"accounts", "a\n      key: a, b", "14: key takes several names as a list"},
		{"accounts", "a\n      overlap: 5", `14: overlap cannot be "5"; write a duration`},
		{"accounts", "a\n      move_to: x", "14: move_to is for a file connection"},
		{"from: db", "from: dbb", `12: unknown connection "dbb" (did you mean "db"?)`},
		{"from: db", "from: crm", "12: poll reads a database or files"},
		{"to: crm", "to: db", "16: a commit to a database needs operation"},
		{"          key: Ext__c\n", "", "16: upsert needs key"},
		{"key: Ext__c", "operation: insrt", `19: operation cannot be "insrt" (did you mean "insert"?)`},
		{"key: Ext__c", "key: Id", `19: key "Id" is not among fields`},
		{"Ext__c: id", "Ext__c: id\n            EXT__C: id", "22: \"EXT__C\" is already mapped on line 21"},
		{"Ext__c: id", "Ext__c: {value: a, const: b}", "21: field \"Ext__c\" has value and const"},
		{"Ext__c: id", "Ext__c:\n              const: #5", "22: const is empty"},
		{"Ext__c: id", "Ext__c: {value: a, default: b}", "21: default is for values missing from map"},
		{"accept: active", "log: a", "15: a step has commit and log"},
		{"- accept: active", "- name: x\n      - accept: active", "15: a step needs one of set, enrich"},
		{"- accept: active", "- set: {a-b: 1}\n      - accept: active", "15: a variable cannot be named"},
		{"- accept: active", "- {name: commit-2, log: a}\n      - accept: active", "16: the step on line 15 has the same name"},
		{"- accept: active", strings.Repeat("- log: a\n      ", 64) + "- accept: active", "79: a job has at most 64 steps"},
		{job, "  ../a:\n", "10: a job cannot be named"},
		{job, job + "    after: a\n", "11: after forms a cycle, so none of its jobs could run: a after a"},
		{job, job + "    after: b\n", "11: after names no job"},
		{job, job + "    was: a\n", "11: was names state"},
		{job, job + "    block_size: 0\n", "11: block_size cannot be"},
		{job, job + "    schedule: CRON_TZ=UTC\n", "11: schedule: write five cron fields"},
		{job, job + "    on_complete: {webhook: http://example.com/x}\n", "11: webhook uses plain http://"},
		{"poll:\n      from: db\n      table: accounts", "push: {key: id}", "11: push takes records over HTTP"},
		{"https://acme", "http://acme", "6: url uses plain http://"},
		{"client_id: app", "client_id: app\n    timezone: UTC", `8: unknown key "timezone" in salesforce connection "crm"`},
		{"    client_secret: hush\n", "", "4: connection \"crm\" needs client_secret, or"},
		{"    type: salesforce\n", "", "4: connection \"crm\" needs a type"},
		{"type: salesforce", "type: salesforse", `5: unknown type "salesforse" (did you mean "salesforce"?)`},
		{"mysql:", "oracle:", "3: url must start with"},
		{"jobs:", "http: {listen: ':80'}\njobs:", "9: other hosts can reach this address"},
		{"jobs:", "state: mysql://db/x\njobs:", "9: state must be a directory or"},
		{"jobs:", "  f: {type: file, path: a, decimall: x}\njobs:", `9: unknown key "decimall"`},
		{"jobs:", "---\njobs:", "10: a second YAML document"},
		{"jobs:", "x-a: &a [*a]\njobs:", "9: with its aliases and variables expanded"},
		{minimalConfig, "# nothing\n", "1: the file is empty"},
	} {
		_, err := loadText(t, editConfig(t, c.old, c.replacement), Options{})
		problems, _ := errors.AsType[Problems](err)
		if len(problems) != 1 || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("with %.40q: actual %v\nexpected one problem with %q", c.replacement, err, c.expected)
		}
	}
}

func TestAllErrorsAreReportedTogether(t *testing.T) {
	text := strings.NewReplacer("table", "tabel", "hush", "${SYNCD_UNSET}", "to: crm", "to: x").Replace(minimalConfig)
	_, err := loadText(t, text, Options{})
	problems, _ := errors.AsType[Problems](err)
	var lines []int
	for _, p := range problems {
		lines = append(lines, p.Pos.Line)
	}
	assertEqual(t, lines, []int{8, 13, 17})
}

func TestLimits(t *testing.T) {
	var aliasChain strings.Builder
	aliasChain.WriteString("x-0: &a0 [a]\n")
	for i := range 20 {
		fmt.Fprintf(&aliasChain, "x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, expected := range map[string]string{
		aliasChain.String(): "over 200000 values",
		"x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "32 levels deep",
		strings.Repeat("#", maxFileSize+1):                          "over 1 MiB",
	} {
		if _, err := loadText(t, text, Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("actual %v, expected %q", err, expected)
		}
	}
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "syncd.yaml", minimalConfig)
	for _, c := range []struct{ flag, variable, expected string }{
		{"flag.yaml", "env.yaml", "flag.yaml"}, {"", "env.yaml", "env.yaml"}, {"", "", "syncd.yaml"},
	} {
		t.Setenv("SYNCD_CONFIG", c.variable)
		if actual, err := FindPath(c.flag); actual != c.expected || err != nil {
			t.Errorf("actual %q, %v; expected %q", actual, err, c.expected)
		}
	}
}

func TestAllSteps(t *testing.T) {
	job := mustLoad(t, readFullConfig(t)).Jobs[0]
	assertEqual(t, job.AllSteps(), []*Step{job.Steps[0], job.Steps[1], job.Steps[2], job.OnDelete.Steps[0]})
	job.OnDelete = nil
	assertEqual(t, job.AllSteps(), job.Steps)
}

// Row digests hash this output, so a change makes an upgrade resend rows.
func TestHashedTypesKeepTheirFormat(t *testing.T) {
	actual := fmt.Sprint(NoFailures, OnlyFailures, All, AnyNumber, One, AtMostOne, Literal{Text: "a"}, &Literal{})
	assertEqual(t, actual, "0 1 2 0 1 2 {a false} &{ false}")
}

func FuzzLoad(f *testing.F) {
	f.Add(readFullConfig(f))
	f.Add(minimalConfig)
	path := filepath.Join(f.TempDir(), "syncd.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file:") || strings.Contains(text, "private_key") {
			t.Skip("it could name any file")
		}
		for _, options := range []Options{{}, {NoSecrets: true}} {
			c, err := Load(writeFile(t, path, text), options)
			if err == nil && len(c.Jobs) == 0 {
				t.Error("accepted a file with no job")
			}
			problems, _ := errors.AsType[Problems](err)
			for _, p := range problems {
				if p.Pos.Line < 1 {
					t.Errorf("no line for %q", p.Message)
				}
			}
		}
	})
}
