package hubspot

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

// An association links two records. From is omitted inside a create.
type association struct {
	From  recordRef         `json:"from,omitzero"`
	To    recordRef         `json:"to"`
	Types []associationType `json:"types"`
}

// findAssociationTypes returns the types of the association with the record toID, or nil.
func findAssociationTypes(associations []association, toID string) []associationType {
	for _, a := range slices.Backward(associations) {
		if a.To.ID == toID {
			return a.Types
		}
	}
	return nil
}

// An associationField is a field such as companies.legacy_id. It represents the
// association with the parent record whose parentKey equals the field's value.
type associationField struct {
	relation
	account   *Account
	parent    *targets.Object
	parentKey *targets.Field
	// index is the field's index in a row.
	index int
}

func (a *Account) resolveAssociationField(
	ctx context.Context, object *targets.Object, path string,
) (*associationField, error) {
	parentName, keyName, _ := strings.Cut(path, ".")
	f := &associationField{account: a}
	var err error
	if f.parent, err = a.Describe(ctx, parentName); err != nil {
		return nil, err
	}
	if f.relation, err = a.findRelation(ctx, object.Name, f.parent.Name); err != nil {
		return nil, err
	}
	if f.parentKey, err = a.findProperty(ctx, f.parent, keyName); err != nil {
		return nil, err
	}
	if !f.parentKey.Unique {
		return nil, newConfigError(
			"%s cannot identify a record to associate with, because its values are not unique; use %s",
			path, formatKeyNames(f.parent))
	}
	return f, nil
}

// buildAssociation returns the association with parentID. It includes existingTypes,
// because HubSpot may replace the labels between two records rather than add to them.
func (f *associationField) buildAssociation(parentID string, existingTypes []associationType) association {
	types := slices.Clone(existingTypes)
	for _, t := range []associationType{f.defaultType, f.getExclusiveType()} {
		if t.ID != 0 && !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return association{To: recordRef{parentID}, Types: types}
}

// A recordID is decoded from a JSON number or string. HubSpot returns both.
type recordID string

func (id *recordID) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != jsontext.KindString && token.Kind() != jsontext.KindNumber {
		return errors.New("a record ID must be a number or a string")
	}
	*id = recordID(token.String())
	return nil
}

// An associationCursor requests one page of a record's associations.
type associationCursor struct {
	ID    string `json:"id"`
	After string `json:"after,omitempty"`
}

type associationPage struct {
	From struct {
		ID recordID `json:"id"`
	} `json:"from"`
	To []struct {
		ID    recordID `json:"toObjectId"`
		Types []struct {
			Category string `json:"category"`
			ID       int    `json:"typeId"`
		} `json:"associationTypes"`
	} `json:"to"`
	Paging paging `json:"paging"`
}

// readAssociations returns all associations of the records ids, by record ID.
// usesReservation is true if the read is a follow-up call of a write.
func (f *associationField) readAssociations(
	ctx context.Context, ids []string, usesReservation bool,
) (map[string][]association, error) {
	var cursors []associationCursor
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		cursors = append(cursors, associationCursor{ID: id})
	}
	associations := map[string][]association{}
	for len(cursors) > 0 {
		pages, err := f.readPages(ctx, cursors, usesReservation)
		if err != nil {
			return nil, err
		}
		cursors = nil
		for _, page := range pages {
			fromID := string(page.From.ID)
			for _, to := range page.To {
				a := association{To: recordRef{string(to.ID)}}
				for _, t := range to.Types {
					a.Types = append(a.Types, associationType(t))
				}
				associations[fromID] = append(associations[fromID], a)
			}
			if page.Paging.Next.After != "" {
				cursors = append(cursors, associationCursor{fromID, page.Paging.Next.After})
			}
		}
	}
	return associations, nil
}

func (f *associationField) readPages(
	ctx context.Context, cursors []associationCursor, usesReservation bool,
) ([]associationPage, error) {
	body, err := json.Marshal(map[string][]associationCursor{"inputs": cursors})
	if err != nil {
		return nil, err
	}
	var response struct {
		Results []associationPage `json:"results"`
		Errors  []apiError        `json:"errors"`
	}
	path := f.account.buildAssociationPath(f.from, f.to, "batch/read")
	req := httpapi.Request{Path: path, Body: body, UsesReservation: usesReservation}
	if err := f.account.post(ctx, req, &response); err != nil {
		return nil, err
	}
	for _, apiErr := range response.Errors {
		// HubSpot reports a record without associations as not found.
		if apiErr.Category != codeNotFound {
			return nil, apiErr.toFault()
		}
	}
	return response.Results, nil
}

// readParentKeys returns the parent's key, or NULL, for each record of ids. If the relation
// has no exclusive type, the parent is the last associated record that HubSpot lists.
// identifiesParents is that of targets.Lookup.
func (f *associationField) readParentKeys(
	ctx context.Context, ids []string, identifiesParents bool,
) (record.Row, error) {
	const usesReservation = false
	associations, err := f.readAssociations(ctx, ids, usesReservation)
	if err != nil {
		return nil, err
	}
	parentIDs := make([]string, len(ids))
	for i, id := range ids {
		for _, a := range associations[id] {
			if f.exclusiveTypeID == 0 || slices.Contains(a.Types, f.getExclusiveType()) {
				parentIDs[i] = a.To.ID
			}
		}
	}
	parents, err := f.account.readRecords(ctx, f.to, f.parent.ID, parentIDs, f.parentKey.Name)
	if err != nil {
		return nil, err
	}
	keys := make(record.Row, len(ids))
	for i, parent := range parents {
		if parent != nil {
			keys[i] = parseValue(f.parentKey, parent.getText(f.parentKey))
		}
		if parent != nil && keys[i].IsNull() && identifiesParents {
			keys[i] = record.ParentIDValue(parent.ID)
		}
	}
	return keys, nil
}

// createAssociations returns an error or nil for each association, or the error of the whole request.
func (f *associationField) createAssociations(ctx context.Context, associations []association) ([]error, error) {
	body, err := json.Marshal(map[string][]association{"inputs": associations})
	if err != nil {
		return nil, err
	}
	type idPair struct {
		From recordID `json:"fromObjectId"`
		To   recordID `json:"toObjectId"`
	}
	var response struct {
		Results []idPair   `json:"results"`
		Errors  []apiError `json:"errors"`
	}
	path := f.account.buildAssociationPath(f.from, f.to, "batch/create")
	req := httpapi.Request{Effect: httpapi.Write, Path: path, Body: body, UsesReservation: true}
	if err := f.account.post(ctx, req, &response); err != nil {
		return nil, err
	}
	// These errors do not identify their inputs, so every input without a result gets the first.
	var failure error = fault.New(fault.Indeterminate, codeNoResult, "HubSpot's response has no result for it")
	if len(response.Errors) > 0 {
		failure = convertToRowError(response.Errors[0].toFault(), len(response.Errors))
	}
	errs := make([]error, len(associations))
	for i, a := range associations {
		if !slices.Contains(response.Results, idPair{recordID(a.From.ID), recordID(a.To.ID)}) {
			errs[i] = failure
		}
	}
	return errs, nil
}
