package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/enrich"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// maxListedMatches is the number of records that StepResult.Matches lists.
const maxListedMatches = 5

// runLookup runs an enrich step. Its variables are set from the matches that the row had before its own write.
func runLookup(ctx context.Context, s *stage, tasks []task, concurrency int) error {
	step := s.Lookup.(*enrich.Step)
	keys := make([]record.Row, len(tasks))
	for i, t := range tasks {
		query, err := step.BuildQuery(t.bindRecord())
		t.row.recordError(err)
		keys[i] = query.Values
	}
	matchesByTask, err := targets.FindAll(ctx, parallelFinder{step, concurrency}, step.MatchFields(), keys)
	if err != nil {
		return err
	}
	for i, t := range tasks {
		matches := matchesByTask[i]
		originalMatches := inferOriginalMatches(t.row, step.Options().Object, matches)
		if len(matches) == 0 {
			t.row.missedObjects = append(t.row.missedObjects, step.Options().Object)
		}
		result := t.row.currentResult()
		result.Matches = describeMatches(s.spec.Enrich.Object.Value, matches)
		if len(matches) > 0 && originalMatches == nil {
			result.Matches += ", but nothing before the row was written"
		}
		t.row.recordError(step.ApplyMatches(t.bindRecord(), originalMatches))
	}
	return nil
}

// inferOriginalMatches returns the result that a lookup of object had before row
// was written: nil if matches has a record that row created, the one record if it
// has one that row updated, and otherwise matches.
func inferOriginalMatches(row *RowCheck, object ledger.ObjectID, matches []record.Row) []record.Row {
	for operation := range row.History.All() {
		if operation.Object != object || operation.RecordID == "" || !row.isCurrentWrite(operation) {
			continue
		}
		index := slices.IndexFunc(matches, func(match record.Row) bool {
			return len(match) > 0 && match[0].Text == operation.RecordID
		})
		switch {
		case index >= 0 && operation.Created:
			return nil
		case index >= 0:
			return matches[index : index+1]
		}
	}
	return matches
}

// describeMatches lists matches by their first value, which is the record ID if the object has one.
func describeMatches(objectName string, matches []record.Row) string {
	if len(matches) == 0 {
		return "no " + objectName
	}
	var labels []string
	for _, match := range matches[:min(len(matches), maxListedMatches)] {
		if len(match) > 0 {
			labels = append(labels, match[0].String())
		}
	}
	if len(matches) > maxListedMatches {
		labels = append(labels, fmt.Sprintf("and %d more", len(matches)-maxListedMatches))
	}
	return strings.TrimSpace(objectName + " " + strings.Join(labels, ", "))
}
