package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/poll"
	"syncd/internal/state"
)

// readSourceBinding returns the zero value for a source that is not a database.
func (p *Plan) readSourceBinding(ctx context.Context) (state.SourceBinding, error) {
	if p.Metadata.Address == "" {
		return state.SourceBinding{}, nil
	}
	formats, err := p.Metadata.ReadTextFormats(ctx, p.compiler.ListIdentifierColumns())
	return state.SourceBinding{
		Address: p.Metadata.Address, Table: p.Spec.Poll.Table.Value, KeyTypes: p.Metadata.KeyTypes,
		TextFormats: formats,
	}, err
}

// hasSourceMoved ignores the edit of a query, which may change every value on purpose.
func hasSourceMoved(bound, current state.SourceBinding) bool {
	hasOtherTable := bound.Table != "" && current.Table != "" && bound.Table != current.Table
	return bound.Address != "" && current.Address != "" &&
		(bound.Address != current.Address || hasOtherTable || bound.KeyTypes != current.KeyTypes)
}

// describeFormatChanges describes each column that has another text format in current than in bound.
func describeFormatChanges(bound, current state.SourceBinding) []string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(current.TextFormats)) {
		former, format := bound.TextFormats[name], current.TextFormats[name]
		if former != "" && former != format {
			changes = append(changes, fmt.Sprintf("%s has changed from %s to %s", name, former, format))
		}
	}
	return changes
}

// CheckSource returns config.Problems if the source is not the one in summary, and a sample
// of its rows shows other data than the ledger of st describes. It writes nothing.
func (p *Plan) CheckSource(ctx context.Context, source poll.Source, st *state.Job, summary state.Summary) error {
	_, err := p.checkSource(ctx, source, st, summary)
	return err
}

// checkSource is CheckSource, and also returns the current binding.
func (p *Plan) checkSource(
	ctx context.Context, source poll.Source, st *state.Job, summary state.Summary,
) (state.SourceBinding, error) {
	current, err := p.readSourceBinding(ctx)
	sampler, ok := source.(sampledSource)
	// CheckIncompatibleChanges reports other key columns.
	if err != nil || !ok || p.HasConfigErrors() || p.KeyColumns() != summary.KeyColumns {
		return current, err
	}
	if !hasSourceMoved(summary.Source, current) && describeFormatChanges(summary.Source, current) == nil {
		return current, nil
	}
	difference, err := p.compareSample(ctx, sampler, st, summary.Cursor)
	if err != nil || difference == "" {
		return current, err
	}
	return current, config.Problems{{Pos: p.Spec.Poll.Pos, Message: p.formatRefusal(summary, current, difference)}}
}

// formatRefusal returns the message for a source whose sample shows difference.
func (p *Plan) formatRefusal(summary state.Summary, current state.SourceBinding, difference string) string {
	changes := describeFormatChanges(summary.Source, current)
	if changes != nil && summary.Source.Address == current.Address {
		return fmt.Sprintf("column %s, and %s. Job %q identifies records by its text, and 7.00 or 00007 does not "+
			"match 7; restore the former text with int() in the steps, or with a cast in a query. "+
			"If the target has the new text, run `syncd reset %[3]s --moved`",
			strings.Join(changes, ", column "), difference, p.Spec.Name)
	}
	remedy := "correct the connection or table"
	if summary.Source.KeyTypes != p.Metadata.KeyTypes {
		remedy += ", or cast the key to its former type in a query, since a key with another text is a new row"
	}
	if summary.Definition != p.Definition() {
		remedy += ". An edit of the steps also makes rows differ, so run the job without any such edit first"
	}
	return fmt.Sprintf(
		"job %q has been reading %s, and %s appears to hold other data: %s; %s. "+
			"If it is the right source, run `syncd reset %[1]s --moved` to send its differences",
		p.Spec.Name, formatSource(summary.Source), formatSource(current), difference, remedy)
}

func formatSource(source state.SourceBinding) string {
	text := fmt.Sprintf("%s (key type %s)", source.Address, source.KeyTypes)
	if source.Table == "" {
		return text
	}
	return source.Table + " at " + text
}
