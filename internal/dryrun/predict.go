package dryrun

import (
	"context"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A predictor determines, from lookups and the object's schema, how a target would respond to a step's rows.
type predictor struct {
	write  targets.Write
	target readOnlyTarget
}

// predictResults returns the result of each row. existingIDs has the records of each row's before-image.
func (p *predictor) predictResults(
	ctx context.Context, rows []record.Row, existingIDs [][]string,
) ([]record.Result, error) {
	results := make([]record.Result, len(rows))
	if err := p.rejectMissingParents(ctx, rows, results); err != nil {
		return nil, err
	}
	existingByRow, err := p.findExistingRecords(ctx, rows, existingIDs)
	if err != nil {
		return nil, err
	}
	for i, existing := range existingByRow {
		if results[i].Err != nil {
			continue
		}
		switch len(existing) {
		case 0:
			results[i] = p.predictWithoutMatch(rows[i])
		case 1:
			results[i] = p.predictWithMatch(rows[i], existing[0])
		default:
			results[i] = p.rejectKey(rows[i], "DUPLICATE_EXTERNAL_ID",
				"names several records; merge them, and make the field unique")
		}
	}
	return results, nil
}

// findExistingRecords returns the records that each row is written to. It reads only what a before-image
// lacks: the records of a delete, and the object's Discriminator, which is then the row of a match.
func (p *predictor) findExistingRecords(
	ctx context.Context, rows []record.Row, existingIDs [][]string,
) ([][]match, error) {
	lookup := targets.Lookup{Object: p.write.Object, Match: p.write.KeyFields()}
	if p.write.Operation == targets.Delete {
		return p.findMatches(ctx, lookup, rows, p.write.KeyValues)
	}
	matchesByRow := make([][]match, len(rows))
	hasExisting := slices.ContainsFunc(existingIDs, func(ids []string) bool { return len(ids) > 0 })
	if hasExisting && lookup.Object.Discriminator != nil {
		lookup.Select = []*targets.Field{lookup.Object.Discriminator}
		var err error
		matchesByRow, err = p.findMatches(ctx, lookup, rows, p.write.KeyValues)
		if err != nil {
			return nil, err
		}
	}
	for i, ids := range existingIDs {
		for _, id := range ids[min(len(ids), len(matchesByRow[i])):] {
			matchesByRow[i] = append(matchesByRow[i], match{id: id})
		}
	}
	return matchesByRow, nil
}

// findMatches executes lookup with the key of each row.
func (p *predictor) findMatches(
	ctx context.Context, lookup targets.Lookup, rows []record.Row, getKey func(record.Row) record.Row,
) ([][]match, error) {
	finder, err := p.target.newOverlayFinder(ctx, lookup)
	if err != nil {
		return nil, err
	}
	keys := make([]record.Row, len(rows))
	for i, row := range rows {
		keys[i] = getKey(row)
	}
	return finder.findMatches(ctx, keys)
}

// rejectMissingParents sets the Err in results of each row that refers, by key, to a parent that does not exist.
func (p *predictor) rejectMissingParents(ctx context.Context, rows []record.Row, results []record.Result) error {
	if p.write.Operation == targets.Delete {
		return nil
	}
	for index, f := range p.write.Fields {
		_, parentKeyName, isPath := strings.Cut(f.Name, ".")
		if !isPath || f.Parent == "" {
			continue
		}
		parent, err := p.target.Describe(ctx, f.Parent)
		if err != nil {
			return err
		}
		parentKey, err := p.target.ResolveField(ctx, parent, parentKeyName)
		if err != nil {
			return err
		}
		lookup := targets.Lookup{Object: parent, Match: []*targets.Field{parentKey}}
		getKey := func(row record.Row) record.Row { return record.Row{row[index]} }
		parentsByRow, err := p.findMatches(ctx, lookup, rows, getKey)
		if err != nil {
			return err
		}
		for i, row := range rows {
			if len(parentsByRow[i]) == 0 && !targets.IsBlank(row[index]) {
				results[i].Err = fault.New(fault.MissingParent, "PARENT_NOT_FOUND",
					"%s has no record with %s %.60q; write the parent first, or correct its key",
					parent.Name, parentKey.Name, row[index].Text)
			}
		}
	}
	return nil
}

// predictWithMatch returns the result of a row whose key identifies one record.
func (p *predictor) predictWithMatch(row record.Row, existing match) record.Result {
	if p.write.Operation != targets.Delete {
		if err := p.validateUpdate(row, existing.row); err != nil {
			return record.Result{Err: err}
		}
	}
	return record.Result{ID: existing.id}
}

// predictWithoutMatch returns the result of a row that has no key, or whose key identifies no record.
func (p *predictor) predictWithoutMatch(row record.Row) record.Result {
	write := &p.write
	if write.Operation == targets.Delete {
		return record.Result{}
	}
	hasUncreatableKey := len(write.Key) > 0 &&
		!write.Fields[write.Key[0]].Createable && !targets.IsBlank(row[write.Key[0]])
	if write.Operation == targets.Update || hasUncreatableKey {
		return p.rejectKey(row, "NOT_FOUND", "names no record; create it, or correct the key")
	}
	if err := p.validateCreate(row); err != nil {
		return record.Result{Err: err}
	}
	idIndex := slices.Index(write.Fields, write.Object.ID)
	if idIndex >= 0 && !targets.IsBlank(row[idIndex]) {
		return record.Result{ID: row[idIndex].Text, Created: true}
	}
	return record.Result{ID: p.target.overlay.newPlaceholderID(), Created: true}
}

func (p *predictor) rejectKey(row record.Row, code, reason string) record.Result {
	index := p.write.Key[0]
	name := p.write.Fields[index].Name
	return record.Result{Err: fault.New(fault.Reject, code, "%s: %.40q %s", name, row[index].Text, reason)}
}
