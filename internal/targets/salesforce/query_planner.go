package salesforce

import (
	"net/url"
	"slices"
	"strings"

	"syncd/internal/record"
	"syncd/internal/targets"
)

const (
	// Each query has its own first page, so distributing keys over
	// queriesPerRequest queries saves requests for further pages.
	keysPerQuery = 400
	// maxQueryBytes applies after URL encoding, which keeps a statement under
	// its limit of 100,000 characters however those are counted.
	maxQueryBytes = 90_000
)

// archivableObjects have archived records that still exist, and that only /queryAll
// returns. An archived Product2, Pricebook2 or PricebookEntry is a deleted one.
var archivableObjects = []string{"Task", "Event", "ContentDocument"}

// A queryPlanner builds the queries that look up keys by the match fields.
type queryPlanner struct {
	match []*targets.Field
	// usesInList is set if the keys form one IN list. Otherwise they are joined by OR.
	usesInList bool
	// prefix, separator and suffix are the URL-encoded text before, between and after the keys' terms.
	prefix, separator, suffix string
}

// A query looks up a subset of the keys of one Find.
type query struct {
	// url lacks queryPlanner.suffix.
	url []byte
	// keyIndexes maps the formatResultKey of each key to its index in the keys of Find.
	keyIndexes map[string]int
}

func newQueryPlanner(basePath, objectName string, columnNames []string, match []*targets.Field) *queryPlanner {
	resource, separator, suffix := "/query", " OR ", ""
	prefix := "SELECT " + strings.Join(columnNames, ",") + " FROM " + objectName + " WHERE "
	if slices.Contains(archivableObjects, objectName) {
		resource = "/queryAll"
		prefix += "IsDeleted = false AND ("
		suffix += ")"
	}
	usesInList := len(match) == 1 && match[0].Type != targets.Bool
	if usesInList {
		separator = ","
		prefix += match[0].Name + " IN ("
		suffix += ")"
	}
	return &queryPlanner{
		match:      match,
		usesInList: usesInList,
		prefix:     basePath + resource + "?q=" + url.QueryEscape(prefix),
		separator:  url.QueryEscape(separator),
		suffix:     url.QueryEscape(suffix),
	}
}

// includeDeleted makes the queries return the records in the Recycle Bin too.
func (p *queryPlanner) includeDeleted() {
	p.prefix = strings.Replace(p.prefix, "/query?", "/queryAll?", 1)
}

// planQueries distributes keys over queries. It also returns, for each key, the
// index of the first key that the org treats as equal; only that one is queried.
func (p *queryPlanner) planQueries(keys []record.Row) (queries []*query, firstEqualIndexes []int) {
	firstEqualIndexes = make([]int, len(keys))
	indexByCanonicalKey := make(map[string]int, len(keys))
	for i, key := range keys {
		canonicalKey := p.joinKey(key, (*targets.Field).Canonicalize)
		if first, ok := indexByCanonicalKey[canonicalKey]; ok {
			firstEqualIndexes[i] = first
			continue
		}
		firstEqualIndexes[i] = i
		indexByCanonicalKey[canonicalKey] = i

		term := url.QueryEscape(p.formatTerm(key))
		if term == "" {
			continue
		}
		resultKey := p.formatResultKey(key)
		queryIndex := slices.IndexFunc(queries, func(q *query) bool { return q.canAdd(resultKey, term) })
		if queryIndex < 0 {
			queries = append(queries, &query{url: []byte(p.prefix + term), keyIndexes: map[string]int{resultKey: i}})
			continue
		}
		q := queries[queryIndex]
		q.url = append(q.url, p.separator...)
		q.url = append(q.url, term...)
		q.keyIndexes[resultKey] = i
	}
	return queries, firstEqualIndexes
}

// canAdd reports whether q has capacity for term, and no key whose records would
// be indistinguishable from those of resultKey.
func (q *query) canAdd(resultKey, term string) bool {
	if len(q.keyIndexes) == keysPerQuery || len(q.url)+len(term) > maxQueryBytes {
		return false
	}
	_, isDuplicate := q.keyIndexes[resultKey]
	return !isDuplicate
}

func (p *queryPlanner) formatURL(q *query) string { return string(q.url) + p.suffix }

// formatResultKey returns text that is equal for key and for the values that a query
// returns for it. The org compares all 18 digits of a number, but may return only
// the nearest float64.
func (p *queryPlanner) formatResultKey(key record.Row) string {
	return p.joinKey(key, func(f *targets.Field, v record.Value) string {
		if f.Type == targets.Number {
			return roundToFloat64(f.Canonicalize(v))
		}
		return f.Canonicalize(v)
	})
}

// joinKey applies format to each value of key, and joins the results unambiguously.
func (p *queryPlanner) joinKey(key record.Row, format func(*targets.Field, record.Value) string) string {
	if len(p.match) == 1 {
		return format(p.match[0], key[0])
	}
	var joined []byte
	for i, f := range p.match {
		joined = record.AppendKeyPart(joined, format(f, key[i]))
	}
	return string(joined)
}

// formatTerm returns the part of a WHERE clause that selects key, or "" if no record can match it.
func (p *queryPlanner) formatTerm(key record.Row) string {
	if p.usesInList {
		return strings.Join(formatLiterals(p.match[0], key[0]), ",")
	}
	conditions := make([]string, len(p.match))
	for i, f := range p.match {
		literals := formatLiterals(f, key[i])
		switch len(literals) {
		case 0:
			return ""
		case 1:
			conditions[i] = f.Name + " = " + literals[0]
		default:
			conditions[i] = f.Name + " IN (" + strings.Join(literals, ",") + ")"
		}
	}
	return "(" + strings.Join(conditions, " AND ") + ")"
}
