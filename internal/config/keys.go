package config

import (
	"slices"
	"strconv"
)

// A valueKind is the kind of value that a key accepts.
type valueKind uint8

const (
	textKind valueKind = iota
	secretKind
	expressionKind
	literalKind
	integerKind
	booleanKind
	namesKind       // one name or a list
	assignmentsKind // names to expressions
	tableKind       // constants to constants
	sectionKind
	stepsKind
	connectionsKind
	jobsKind
	fieldsKind
)

// A keyDefinition defines one key. Both the loader and the JSON Schema are driven by these.
type keyDefinition struct {
	name         string
	kind         valueKind
	required     bool
	defaultValue string
	choices      []string
	// children defines the keys of a sectionKind value.
	children []keyDefinition
	doc      string
}

func listKeyNames(keys []keyDefinition) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

var rootKeys = []keyDefinition{
	{name: "state", kind: secretKind, defaultValue: "syncd-state",
		doc: "A directory, or a postgres:// URL shared by several hosts."},
	{name: "history", defaultValue: "7d", doc: "How long reports and outcomes are kept."},
	{name: "http", kind: sectionKind, doc: "The console, metrics and HTTP API.", children: []keyDefinition{
		{name: "listen", required: true, doc: "The address to serve on, such as 127.0.0.1:8080."},
		{name: "token", kind: secretKind, doc: "The bearer token. Required unless listen is a loopback address."},
		{name: "read_token", kind: secretKind, doc: "A second token, which can read everything and change nothing."},
	}},
	{name: "connections", kind: connectionsKind, doc: "The systems to read and write, by name."},
	{name: "jobs", kind: jobsKind, required: true, doc: "The jobs, by name."},
}

var databaseKeys = []keyDefinition{
	{name: "url", kind: secretKind, required: true, doc: schemeSummary + "PATH, with driver options as its query."},
	{name: "password", kind: secretKind, doc: "The database user's password."},
	{name: "timezone", doc: "The time zone of timestamps that have none, such as Europe/Paris."},
	{name: "max_connections", kind: integerKind, defaultValue: strconv.Itoa(DefaultMaxConnections),
		doc: "The maximum number of open connections, over all jobs."},
	{name: "lock_timeout", defaultValue: "60s", doc: "The longest wait for a table or row lock."},
	{name: "tls_ca", doc: "A PEM file of the authorities against which the server's certificate is verified."},
	{name: "tls_cert", doc: "A PEM file of the client's certificate."},
	{name: "tls_key", doc: "A PEM file of the private key of tls_cert."},
	{name: "encoding", doc: "The encoding of the text in a PostgreSQL SQL_ASCII database. UTF-8 unless set."},
}

var saasKeys = []keyDefinition{
	{name: "client_secret", kind: secretKind, doc: "The OAuth app's secret."},
	{name: "refresh_token", kind: secretKind, doc: "An OAuth refresh token."},
	{name: "api_version", doc: "The version of the API to call."},
	{name: "reserve", defaultValue: "10%", doc: "The daily API calls to leave for others, as a percentage or a count."},
	{name: "call_timeout", defaultValue: "10m",
		doc: "The timeout of a request, which also bounds how long an unconfirmed write may still be applied."},
}

func newTypeKey(t ConnectionType) keyDefinition {
	return keyDefinition{name: "type", required: true, choices: []string{string(t)},
		doc: "The kind of system. Omit it for a database."}
}

// keysByType holds the keys of the connections that have the key type.
var keysByType = map[ConnectionType][]keyDefinition{
	Salesforce: slices.Concat([]keyDefinition{
		newTypeKey(Salesforce),
		{name: "url", kind: secretKind, required: true, doc: "The org's My Domain URL."},
		{name: "client_id", required: true, doc: "The app's consumer key."},
		{name: "username", doc: "The user to act as, with private_key."},
		{name: "private_key", kind: secretKind, doc: "The key for the JWT bearer flow, as PEM text or a path."},
	}, saasKeys),
	HubSpot: slices.Concat([]keyDefinition{
		newTypeKey(HubSpot),
		{name: "url", kind: secretKind, defaultValue: "https://api.hubapi.com", doc: "The API's address."},
		{name: "token", kind: secretKind, doc: "An access token."},
		{name: "client_id", doc: "The OAuth app's id."},
	}, saasKeys),
	File: fileKeys,
}

var jobKeys = []keyDefinition{
	{name: "schedule", doc: "A cron line, with optional seconds and CRON_TZ=, or @every 30s."},
	{name: "after", kind: namesKind, doc: "Run once all these jobs have finished."},
	{name: "was", doc: "The job's former name, whose state it takes over."},
	{name: "poll", kind: sectionKind, doc: "The rows to read.", children: []keyDefinition{
		{name: "from", required: true, doc: "A database or file connection."},
		{name: "table", doc: "A table or view."},
		{name: "where", doc: "An SQL condition on the table's rows."},
		{name: "query", doc: "Any SELECT."},
		{name: "files", doc: "A glob within the connection's directory."},
		{name: "move_to", doc: "The directory that files are moved to after they are read."},
		{name: "key", kind: namesKind, doc: "The columns that identify a row."},
		{name: "watermark", kind: namesKind, doc: "Time or integer columns that increase when a row changes."},
		{name: "start", doc: "A watermark value or now; older rows are never sent."},
		{name: "overlap", defaultValue: "5m", doc: "How late a row may become visible and still be polled."},
		{name: "sweep", defaultValue: "auto", doc: "How often all rows are compared: auto, an interval, or off."},
	}},
	{name: "push", kind: sectionKind, doc: "Receive records over HTTP.", children: []keyDefinition{
		{name: "key", kind: namesKind, required: true, doc: "The fields that identify a record."},
	}},
	{name: "steps", kind: stepsKind, required: true, doc: "What to do with each record, in order."},
	{name: "max_failed_records", defaultValue: "auto",
		doc: "Stop once more than this many new records fail; auto is over half of 1,000 in a row, and -1 never stops."},
	{name: "max_cleared", defaultValue: "10%",
		doc: "Hold the records once one field would be cleared on over this percentage or count in 24 hours, or off."},
	{name: "max_updated", defaultValue: "off",
		doc: "Hold the records once over this percentage or count would be updated in 24 hours, or off."},
	{name: "block_size", kind: integerKind, defaultValue: "100",
		doc: "The maximum number of records read from the queue at a time."},
	{name: "max_concurrency", kind: integerKind, defaultValue: "16", doc: "The maximum number of concurrent requests."},
	{name: "on_complete", kind: sectionKind, doc: "The webhook to notify when a run ends.", children: []keyDefinition{
		{name: "webhook", kind: secretKind, required: true, doc: "The URL that the report is posted to."},
		{name: "when", defaultValue: "change", choices: []string{"change", "always"},
			doc: "On a transition between success and failure, or always."},
	}},
	{name: "on_delete", kind: sectionKind,
		doc: "The steps for keys that were deleted from the source.", children: []keyDefinition{
			{name: "steps", kind: stepsKind, required: true, doc: "Steps that see the key columns only."},
			{name: "max", defaultValue: "10%",
				doc: "Above this percentage or count in 24 hours, deletes are held until `syncd approve`."},
			{name: "delay", defaultValue: "15m", doc: "How long a key must stay missing."},
			{name: "excluded", kind: booleanKind, defaultValue: "false", doc: "Also act on rows that leave where."},
		}},
}

var actionKeys = []keyDefinition{
	{name: "set", kind: assignmentsKind, doc: "Give variables the values of expressions."},
	{name: "enrich", kind: sectionKind, doc: "Look records up.", children: []keyDefinition{
		{name: "from", required: true, doc: "A SaaS or database connection."},
		{name: "object", required: true, doc: "The object or table to search."},
		{name: "match", kind: assignmentsKind, required: true, doc: "Fields and the values they must all have."},
		{name: "select", kind: namesKind, doc: "Fields to read, besides those that set names."},
		{name: "set", kind: assignmentsKind,
			doc: "Variables, from the list found. The default is exists: len(found) > 0."},
		{name: "expect", defaultValue: "any", choices: []string{"any", "one", "at_most_one"},
			doc: "How many records may be found."},
	}},
	{name: "commit", kind: sectionKind, doc: "Write records.", children: []keyDefinition{
		{name: "to", required: true, doc: "A connection."},
		{name: "object", required: true, doc: "The object, table or file to write."},
		{name: "operation", defaultValue: "upsert", choices: []string{"upsert", "insert", "update", "delete"},
			doc: "The write operation. Required for a database."},
		{name: "key", kind: namesKind, doc: "The mapped field that identifies a record in the target."},
		{name: "fields", kind: fieldsKind, required: true, doc: "Target fields and their values."},
		{name: "size", doc: "Records in a batch, or streaming."},
		{name: "set", kind: assignmentsKind, doc: "Variables, from result.id and result.created."},
		{name: "on_conflict", defaultValue: "overwrite", choices: []string{"overwrite", "keep", "reject"},
			doc: "What becomes of a field that has changed in both the source and the target."},
		{name: "on_missing", choices: []string{"reject", "recreate", "skip"},
			doc: "What becomes of a row whose record was deleted in the target."},
		{name: "assignment_rules", kind: booleanKind, defaultValue: "false", doc: "Run Salesforce's assignment rules."},
		{name: "allow_duplicates", kind: booleanKind, defaultValue: "false",
			doc: "Save records that Salesforce's duplicate rules warn about."},
	}},
	{name: "log", kind: expressionKind, doc: "Log a value."},
	{name: "fail", kind: expressionKind, doc: "Fail the record, with this reason."},
}

var stepKeys = slices.Concat([]keyDefinition{
	{name: "name", doc: "The step's name in reports."},
	{name: "accept", kind: expressionKind, doc: "Accept only the records for which this is true."},
	{name: "policy", defaultValue: "no_failures",
		choices: []string{"no_failures", "only_failures", "failures_only", "all"},
		doc:     "Which records to accept, by whether an earlier step failed them."},
	{name: "for_each", kind: expressionKind, doc: "A list; the action runs for each item."},
}, actionKeys)

var fieldKeys = []keyDefinition{
	{name: "value", kind: expressionKind, doc: "An expression."},
	{name: "const", kind: literalKind, doc: "A constant, taken verbatim."},
	{name: "map", kind: tableKind, doc: "Source values and what each becomes."},
	{name: "default", kind: literalKind, doc: "What a value missing from map becomes."},
	{name: "write", defaultValue: "on_change", choices: []string{"on_change", "always", "on_create", "if_empty"},
		doc: "When the field is written."},
	{name: "skip_null", kind: booleanKind, defaultValue: "false", doc: "Do not write the field if the value is NULL."},
	{name: "truncate", kind: booleanKind, defaultValue: "false", doc: "Truncate text to the field's length."},
}
