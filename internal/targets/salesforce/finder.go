package salesforce

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

const (
	// queriesPerRequest is the maximum number of queries in a composite request.
	queriesPerRequest = 5
	// maxURIBytes is the limit of a request's URI. It is not documented to apply to a subrequest.
	maxURIBytes = 16_384
	// maxMatches bounds the records that one Find holds in memory.
	maxMatches = 50_000
)

// A finder looks up records with SOQL queries in composite requests.
type finder struct {
	org     *Org
	planner *queryPlanner
	// columns are the lookup's Select fields, then any Match fields not among them, and then the parents' IDs.
	columns     []*targets.Field
	selectCount int
	// matchIndexes holds the index in columns of each Match field.
	matchIndexes []int
	// parentIDIndexes has, by the index in columns of a parent's key, that of the parent's ID.
	parentIDIndexes map[int]int
}

// NewFinder validates lookup and returns its finder.
func (o *Org) NewFinder(_ context.Context, lookup targets.Lookup) (targets.Finder, error) {
	f, err := o.newFinder(lookup)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (o *Org) newFinder(lookup targets.Lookup) (*finder, error) {
	objectName := lookup.Object.Name
	if len(lookup.Match) == 0 {
		return nil, fault.New(fault.Config, "", "a lookup in %s needs a field to match", objectName)
	}
	f := &finder{org: o, columns: slices.Clone(lookup.Select), selectCount: len(lookup.Select)}
	for _, m := range lookup.Match {
		if !isMatchable(m) {
			return nil, fault.New(fault.Config, "",
				"Salesforce cannot match on %s.%s (%s); match on another field, such as an external id",
				objectName, m.Name, m.NativeType)
		}
		index := slices.IndexFunc(f.columns, func(c *targets.Field) bool { return c.Name == m.Name })
		if index < 0 {
			index = len(f.columns)
			f.columns = append(f.columns, m)
		}
		f.matchIndexes = append(f.matchIndexes, index)
	}
	f.parentIDIndexes = map[int]int{}
	for i, selected := range lookup.Select {
		relationship, _, isParentKey := strings.Cut(selected.Name, ".")
		if isParentKey && lookup.IdentifiesParents {
			f.parentIDIndexes[i] = len(f.columns)
			f.columns = append(f.columns, &targets.Field{Name: relationship + ".Id", Type: targets.Text})
		}
	}
	var columnNames []string
	for _, c := range f.columns {
		if strings.Contains(c.Name, ":") || c.Type == targets.Bytes {
			return nil, fault.New(fault.Config, "",
				"a lookup cannot select %s.%s; select an id and look it up in a second step", objectName, c.Name)
		}
		if !slices.Contains(columnNames, c.Name) {
			columnNames = append(columnNames, c.Name)
		}
	}
	f.planner = newQueryPlanner(o.basePath, objectName, columnNames, lookup.Match)
	return f, nil
}

func isMatchable(f *targets.Field) bool {
	return f.Filterable && f.Type != targets.Choices && f.Type != targets.Any && f.Type != targets.Bytes
}

func (f *finder) BatchSize() int { return queriesPerRequest * keysPerQuery }

func (f *finder) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	queries, firstEqualIndexes := f.planner.planQueries(keys)
	found := make([][]record.Row, len(keys))
	matchCount := 0
	for group := range slices.Chunk(queries, queriesPerRequest) {
		pages, err := f.fetchFirstPages(ctx, group)
		if err != nil {
			return nil, err
		}
		for i, q := range group {
			matchCount += pages[i].TotalSize
			if matchCount > maxMatches {
				return nil, fault.New(fault.SplitBatch, "TOO_MANY_MATCHES",
					"the lookup matches more than %d records; match on more selective fields", maxMatches)
			}
			if err := f.collectPages(ctx, q, pages[i], found); err != nil {
				return nil, err
			}
		}
	}
	for i, first := range firstEqualIndexes {
		found[i] = found[first]
	}
	return found, nil
}

// fetchFirstPages returns the first page of each query, in one request.
func (f *finder) fetchFirstPages(ctx context.Context, queries []*query) ([]queryPage, error) {
	urls := make([]string, len(queries))
	for i, q := range queries {
		urls[i] = f.planner.formatURL(q)
	}
	request, err := f.org.buildCompositeRequest(urls)
	if err != nil {
		return nil, err
	}
	pages := make([]queryPage, len(queries))
	err = f.org.sendDataRequest(ctx, request, func(response *httpapi.Response) error {
		return decodePages(response, pages)
	})
	isTooLong := func(url string) bool { return len(url) > maxURIBytes }
	if hasCode(err, "MALFORMED_QUERY") && slices.ContainsFunc(urls, isTooLong) {
		cause := fault.Classify(err)
		return nil, &fault.Fault{Class: fault.SplitBatch, Code: cause.Code, Message: cause.Message}
	}
	return pages, err
}

// decodePages fills pages from a composite response that has a subresponse for each.
func decodePages(response *httpapi.Response, pages []queryPage) error {
	var composite compositeResponse
	if err := response.Decode(&composite); err != nil {
		return err
	}
	if err := composite.findFault(); err != nil {
		if err.Class == fault.Transient {
			response.ReportContention()
		}
		return err
	}
	for i := range pages {
		s, err := composite.findSubresponse(i)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(s.Body, &pages[i], lenientJSON); err != nil {
			return err
		}
	}
	return nil
}

// collectPages calls collectRecords for page and for each page that follows it.
func (f *finder) collectPages(ctx context.Context, q *query, page queryPage, found [][]record.Row) error {
	remainingCount := page.TotalSize
	for {
		if err := f.collectRecords(q, page, found); err != nil {
			return err
		}
		if page.Done {
			return nil
		}
		// Treating an incomplete result as complete would create duplicates. An
		// empty page counts as one record, which bounds the loop.
		remainingCount -= max(len(page.Records), 1)
		if remainingCount < 0 || !strings.HasPrefix(page.NextURL, "/services/data/") {
			return fault.New(fault.Transient, "BAD_REPLY",
				"a query result has done=false, but no valid nextRecordsUrl or more records than totalSize")
		}
		request := httpapi.Request{Method: http.MethodGet, Path: page.NextURL}
		page = queryPage{}
		if err := f.org.sendDataRequest(ctx, request, httpapi.DecodeInto(&page)); err != nil {
			return err
		}
	}
}

// collectRecords appends each record of page to found[i], where i is the index of the key that it matches.
func (f *finder) collectRecords(q *query, page queryPage, found [][]record.Row) error {
	rows, err := page.decodeRows(f.columns)
	if err != nil {
		return fault.New(fault.Fatal, "BAD_REPLY", "cannot decode a record in a query result: %v", err)
	}
	key := make(record.Row, len(f.matchIndexes))
	for _, row := range rows {
		for i, index := range f.matchIndexes {
			key[i] = row[index]
		}
		for keyIndex, idIndex := range f.parentIDIndexes {
			if row[keyIndex].IsNull() && !row[idIndex].IsNull() {
				row[keyIndex] = record.ParentIDValue(row[idIndex].Text)
			}
		}
		if i, ok := q.keyIndexes[f.planner.formatResultKey(key)]; ok {
			found[i] = append(found[i], row[:f.selectCount:f.selectCount])
		}
	}
	return nil
}
