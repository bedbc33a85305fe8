//go:build linux

package main

import (
	"fmt"
	"strings"

	"syncd/internal/dbtest"
	"syncd/internal/targets/salesforce/mock"
)

// A workload is the task of a trial. By default it is to upsert the whole table
// into an empty org that has no latency.
type workload struct {
	table   *table
	latency mock.Latency
	// commitSize is the size key of the commit step; empty omits it.
	commitSize string
	// isHalfSeeded seeds the org with half the rows. The job looks up each name and writes only new ones.
	isHalfSeeded bool
	// usesPostgresState keeps the state on PostgreSQL.
	usesPostgresState bool

	// isPreloaded runs an unmeasured initial load before the measured run.
	isPreloaded bool
	// discardsState removes the state after the initial load.
	discardsState bool
	// measuresState sets sample.stateBytes.
	measuresState bool
	// changeSQL is executed after the initial load.
	changeSQL string
	isSweep   bool
	// isIdle measures the daemon on an unchanged table instead of a single run.
	isIdle bool
	// jobCount is the number of jobs that partition the table's rows. Zero means one.
	jobCount int

	// jobKeys are added to each job, such as "max_failed_records: -1".
	jobKeys []string
	// hasSecondTarget adds a step that sends each row to the second org too.
	hasSecondTarget bool
	// hasOtherJob adds the job otherTable, which sends a copy of the table, of that name, to the second org.
	hasOtherJob bool
}

const (
	// firstJob is the name of the first job that polls sourceTable.
	firstJob   = sourceTable + "-1"
	otherTable = "others"
)

// orgConnections names the connection of the first and of the second org.
var orgConnections = []string{"crm", "second-crm"}

// A configWriter accumulates the lines of a config file.
type configWriter struct{ strings.Builder }

func (c *configWriter) writeLine(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

// renderConfig returns the connections and jobs of syncd's config file.
func (w workload) renderConfig(databaseURL string, orgURLs []string) string {
	var c configWriter
	c.writeLine("connections:")
	c.writeLine("  legacy: {url: %q, password: %q}", databaseURL, dbtest.Password)
	for i, url := range orgURLs {
		c.writeLine("  %s: {type: salesforce, url: %q, client_id: %s, client_secret: %s}",
			orgConnections[i], url, mock.ClientID, mock.ClientSecret)
	}
	c.writeLine("jobs:")
	for index := range max(1, w.jobCount) {
		c.writeLine("  %s-%d:", sourceTable, index+1)
		w.writePoll(&c, sourceTable)
		if w.jobCount > 1 {
			c.writeLine("      where: id %% %d = %d", w.jobCount, index)
		}
		c.writeLine("    steps:")
		if w.isHalfSeeded {
			c.writeLine("      - name: look-up")
			c.writeLine("        enrich: {from: crm, object: %s, match: {Name: name}}", objectName)
		}
		w.writeCommit(&c, orgConnections[0])
		if w.hasSecondTarget {
			w.writeCommit(&c, orgConnections[1])
		}
	}
	if w.hasOtherJob {
		c.writeLine("  %s:", otherTable)
		w.writePoll(&c, otherTable)
		c.writeLine("    steps:")
		w.writeCommit(&c, orgConnections[1])
	}
	return c.String()
}

// writePoll writes the keys of a job that precede its steps, and ends inside poll.
func (w workload) writePoll(c *configWriter, tableName string) {
	for _, key := range w.jobKeys {
		c.writeLine("    %s", key)
	}
	if w.isIdle {
		c.writeLine(`    schedule: "@every %s"`, pollInterval)
	}
	c.writeLine("    poll:")
	c.writeLine("      from: legacy")
	c.writeLine("      table: %s", tableName)
	c.writeLine("      key: id")
	c.writeLine("      watermark: updated_at")
	if w.isIdle {
		c.writeLine("      overlap: %s", overlap)
	}
}

func (w workload) writeCommit(c *configWriter, connection string) {
	c.writeLine("      - name: send-to-%s", connection)
	if w.isHalfSeeded {
		c.writeLine(`        accept: "!exists"`)
	}
	c.writeLine("        commit:")
	c.writeLine("          to: %s", connection)
	c.writeLine("          object: %s", objectName)
	c.writeLine("          key: %s", keyField)
	if w.commitSize != "" {
		c.writeLine("          size: %s", w.commitSize)
	}
	c.writeLine("          fields:")
	for _, column := range w.table.columns {
		c.writeLine("            %s: %s", column.field.Name, column.name)
	}
}
