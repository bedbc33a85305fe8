package draft

import (
	"fmt"
	"strings"

	"syncd/internal/check"
)

// maxListedOptions is the number of a field's options that a comment lists.
const maxListedOptions = 6

// formatConfig returns the text of the config file.
func formatConfig(d *Draft, conns *connections, m *mapping) string {
	w := &yamlWriter{}
	w.writeComment(0, "A draft: review it, then run `syncd check` and `syncd --once --dry-run`.")
	conns.writeTo(w)
	w.writeLine(0, "\njobs:")
	w.writeLine(1, "%s:", formatScalar(d.Job))
	if m.table.watermark != nil {
		w.writeLine(2, `schedule: "*/5 * * * *"`)
	} else {
		w.writeLine(2, `schedule: "0 * * * *"`)
	}
	writePoll(w, m.table)
	w.writeLine(2, "steps:")
	w.writeLine(3, "- name: send")
	writeCommit(w, d, conns.targetName, m)
	return w.String()
}

func writePoll(w *yamlWriter, t *table) {
	w.writeLine(2, "poll:")
	w.writeLine(3, "from: %s", sourceName)
	w.writeLine(3, "table: %s", formatScalar(t.name))
	w.writeLine(3, "key: %s", formatList(t.key))
	if t.watermark == nil {
		w.writeComment(3, "No column appears to hold a modification time, so each run reads every row and")
		w.writeComment(3, "sends those that changed. If there is such a column, set it as the watermark.")
		return
	}
	if !t.findColumn(t.watermark[len(t.watermark)-1]).AutoUpdated {
		w.writeComment(3, "A change that does not advance the watermark is sent by the next sweep.")
	}
	w.writeLine(3, "watermark: %s", formatList(t.watermark))
}

func writeCommit(w *yamlWriter, d *Draft, targetName string, m *mapping) {
	w.writeLine(4, "commit:")
	w.writeLine(5, "to: %s", targetName)
	w.writeLine(5, "object: %s", formatScalar(m.object.Name))
	if m.keyCount > 0 {
		w.writeLine(5, "operation: upsert")
		w.writeLine(5, "key: %s", formatList(d.ExternalID))
	}
	w.writeLine(5, "fields:")
	for i, p := range m.pairs {
		for _, warning := range listWarnings(m.table, p, i < m.keyCount) {
			w.writeComment(6, "%s.", warning)
		}
		w.writeLine(6, "%s: %s", formatKey(p.field.Name), formatScalar(m.table.formatExpression(p.columns)))
	}
	if len(d.UnmappedRequired) > 0 {
		w.writeComment(6, "Required, and no column matches. New records are rejected until these are mapped:")
	}
	for _, name := range d.UnmappedRequired {
		w.writeComment(6, "%s:", formatKey(name))
	}
	if len(d.UnmappedColumns) > 0 {
		w.writeComment(6, "Columns that match no field. To send one, put the field's name before it:")
	}
	for _, name := range d.UnmappedColumns {
		w.writeComment(6, "FIELD: %s", formatScalar(m.table.formatReference(name)))
	}
}

// listWarnings describes the values of p's column that p.field would reject.
func listWarnings(t *table, p pair, isKey bool) []string {
	if len(p.columns) > 1 {
		return nil
	}
	warnings := check.ListRisks(t.findColumn(p.columns[0]), p.field, isKey, false)
	options := p.field.Options
	if options == nil {
		return warnings
	}
	listed := strings.Join(options[:min(len(options), maxListedOptions)], ", ")
	if len(options) > maxListedOptions {
		listed += fmt.Sprintf(" and %d more", len(options)-maxListedOptions)
	}
	return append(warnings, fmt.Sprintf("%s accepts only %s; translate other values with map", p.field.Name, listed))
}
