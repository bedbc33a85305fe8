package main

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"syncd/internal/audit"
	"syncd/internal/batch"
	"syncd/internal/check"
	"syncd/internal/draft"
	"syncd/internal/job"
	"syncd/internal/manualtest"
	"syncd/internal/status"
	"syncd/internal/trace"
	"syncd/internal/undo"
	"syncd/internal/verify"
)

func forEachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		forEachCommand(child, visit)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	forEachCommand(new(app).newRootCommand(), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	})
}

// referenceHeadings maps each top-level command to its section of docs/commands.md.
var referenceHeadings = map[string]string{
	"init": "Init", "check": "Check", "status": "Status", "trace": "Trace", "verify": "Verify",
	"rejects": "Rejects", "resend": "Resend", "state": "State copy", "demo": "Demo and mock", "mock": "Demo and mock",
	"pause": "Pause, resume and reset", "resume": "Pause, resume and reset", "reset": "Pause, resume and reset",
	"approve": "Approve", "runs": "Runs", "changes": "Changes", "undo": "Undo",
	"schema": "For editors and shells", "completion": "For editors and shells", "man": "For editors and shells",
}

// Each command, flag and JSON field needs its own entry in its own section of the reference.
func TestReferenceIsComplete(t *testing.T) {
	page := manualtest.ReadPage(t, "../../docs/commands.md")
	requireRow := func(heading, header, name string) []string {
		t.Helper()
		cells, ok := page.FindSection(t, heading).FindRow(header, name)
		if !ok {
			t.Errorf("section %q has no table %q with a row for %s", heading, header, name)
		}
		return cells
	}

	root := new(app).newRootCommand()
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { requireRow("Commands", "Flag", "--"+f.Name) })
	root.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name == "once" {
			requireRow("Commands", "Command", "syncd --once")
			return
		}
		requireRow("Once", "Flag", "--"+f.Name)
	})
	for _, topLevel := range root.Commands() {
		requireRow("Commands", "Command", topLevel.CommandPath())
		forEachCommand(topLevel, func(cmd *cobra.Command) {
			cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
				requireRow(referenceHeadings[topLevel.Name()], "Flag", "--"+f.Name)
			})
		})
	}

	for _, c := range []struct {
		result  any
		heading string
		// parent is the field whose row describes the fields of a nested result.
		parent string
	}{
		{job.Report{}, "The report", ""},
		{batch.StepReport{}, "The report", "steps"},
		{batch.Cause{}, "The report", "causes"},
		{status.Job{}, "Status", ""},
		{draft.Draft{}, "Init", ""},
		{check.Report{}, "Check", ""},
		{check.Section{}, "Check", "sections"},
		{check.Finding{}, "Check", "sections"},
		{verify.Report{}, "Verify", ""},
		{audit.Change{}, "Changes", ""},
		{undo.Finding{}, "Undo", ""},
		{trace.Trace{}, "Trace", ""},
		{trace.Source{}, "Trace", "source"},
	} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(c.result)) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" || name == "-" {
				continue
			}
			cells := requireRow(c.heading, "JSON field", cmp.Or(c.parent, name))
			if cells != nil && c.parent != "" && !manualtest.HasCode(cells[1], name) {
				t.Errorf("section %q: the row for %s does not describe %s", c.heading, c.parent, name)
			}
		}
	}
}
