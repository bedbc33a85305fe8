package mock

import (
	"iter"
	"math/big"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// object holds the records of one type.
type object struct {
	schema
	foldKeys  bool
	searchLag time.Duration

	properties map[string]*Property
	records    []*record // in ID order, archived ones included
	live       map[string]*record
	unique     map[string]map[string]*record // by property, then by key
	mergedInto map[string]string
	unindexed  []recordVersion // writes not yet in the search index, oldest first
}

// A record's values are immutable and replaced as a whole, so that they can be shared.
type record struct {
	object       *object
	id           string
	values       Values // nil once archived
	indexed      Values // the values in the search index
	associations map[*record][]int
}

type recordVersion struct {
	writtenAt time.Time
	record    *record
	values    Values
}

func newObject(s schema, opts Options) *object {
	o := &object{
		schema:     s,
		foldKeys:   opts.FoldKeys,
		searchLag:  opts.SearchLag,
		properties: map[string]*Property{},
		live:       map[string]*record{},
		unique:     map[string]map[string]*record{},
		mergedInto: map[string]string{},
	}
	for _, p := range s.standardProperties {
		o.addProperty(o.applyDefaults(p))
	}
	if s.hasEmail() { // a key, although its definition does not say hasUniqueValue
		o.unique[emailProperty] = map[string]*record{}
	}
	return o
}

// liveRecords yields records in ID order. A nil object has none.
func (o *object) liveRecords() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		if o == nil {
			return
		}
		for _, r := range o.records {
			if r.values != nil && !yield(r) {
				return
			}
		}
	}
}

// uniqueKey is a value of a unique property, in the form in which it is compared.
type uniqueKey struct{ property, value string }

func (o *object) normalizeKey(property, value string) uniqueKey {
	switch {
	case property == "" || property == idProperty:
		return uniqueKey{idProperty, value}
	case o.properties[property].Type == "number":
		if n, ok := parseNumber(value); ok {
			value = n.RatString()
		}
	case o.foldKeys || o.isEmailProperty(property):
		value = strings.ToLower(value)
	}
	return uniqueKey{property, value}
}

func parseNumber(text string) (*big.Rat, bool) {
	if !getNumberPattern().MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// listUniqueKeys returns the unique values among values.
func (o *object) listUniqueKeys(values Values) []uniqueKey {
	keys := make([]uniqueKey, 0, len(o.unique))
	if o.hasEmail() {
		for _, address := range values.listEmails() {
			keys = append(keys, uniqueKey{emailProperty, address})
		}
	}
	for name := range o.unique {
		v := values[name]
		if v != "" && !o.isEmailProperty(name) {
			keys = append(keys, o.normalizeKey(name, v))
		}
	}
	return keys
}

func (o *object) findByKey(k uniqueKey) *record {
	if k.property == idProperty {
		return o.live[k.value]
	}
	return o.unique[k.property][k.value]
}

// claimedKeys are the keys used by earlier inputs of a batch that is not yet saved.
type claimedKeys map[uniqueKey]bool

// prepareValues returns the values that r, or a new record if r is nil, would have
// after the changes. It saves nothing, so that a batch can still fail as a whole.
func (a *Account) prepareValues(o *object, r *record, changes Values, claimed claimedKeys) (Values, *apiError) {
	var old Values
	if r != nil {
		old = r.values
	}
	next, apiErr := o.applyChanges(old, changes)
	if apiErr != nil {
		return nil, apiErr
	}
	keys := o.listUniqueKeys(next)
	for _, k := range keys {
		owner := o.findByKey(k)
		if claimed[k] || owner != nil && owner != r {
			return nil, a.newConflictError(o, k, r, owner)
		}
	}
	for _, k := range keys {
		claimed[k] = true
	}
	return next, nil
}

// newConflictError reports that r cannot have k, which belongs to owner. Either is nil if it is not saved yet.
func (a *Account) newConflictError(o *object, k uniqueKey, r, owner *record) *apiError {
	if r == nil && k.property == emailProperty && o.hasEmail() {
		return newContactExistsError(owner)
	}
	formatID := func(r *record) string {
		if r == nil {
			return strconv.FormatInt(a.lastID+1, 10)
		}
		return r.id
	}
	return newValidationError(
		"Cannot set PropertyValueCoordinates{portalId=%d, objectTypeId=ObjectTypeId{legacyObjectType=%s}, "+
			"propertyName=%s, value=%s} on %s. %s already has that value.",
		a.portalID, strings.ToUpper(o.singular), k.property, k.value, formatID(r), formatID(owner))
}

func newContactExistsError(owner *record) *apiError {
	e := newAPIError(http.StatusConflict, "CONFLICT", "Contact already exists")
	if owner != nil {
		e.Message += ". Existing ID: " + owner.id
		e.existingID = owner.id
	}
	return e
}

// saveRecord gives r its prepared values, creating it if it is nil.
func (a *Account) saveRecord(o *object, r *record, values Values) *record {
	timestamp := formatTime(a.now)
	if r == nil {
		a.lastID += 1 + a.random.Int64N(50)
		r = &record{object: o, id: strconv.FormatInt(a.lastID, 10)}
		o.records = append(o.records, r)
		o.live[r.id] = r
		values[idProperty], values[createdProperty] = r.id, timestamp
	}
	values[o.modifiedProperty] = timestamp
	r.replaceValues(values, a.now)
	return r
}

func (r *record) archive(now time.Time) {
	for to := range r.associations {
		r.dissociate(to)
	}
	delete(r.object.live, r.id)
	r.replaceValues(nil, now)
}

func (r *record) replaceValues(values Values, now time.Time) {
	o := r.object
	for _, k := range o.listUniqueKeys(r.values) {
		if o.findByKey(k) == r { // a merge has already reassigned some keys
			delete(o.unique[k.property], k.value)
		}
	}
	for _, k := range o.listUniqueKeys(values) {
		o.unique[k.property][k.value] = r
	}
	r.values = values
	o.unindexed = append(o.unindexed, recordVersion{now, r, values})
	o.indexUntil(now.Add(-o.searchLag))
}

// indexUntil adds the writes made up to t to the search index.
func (o *object) indexUntil(t time.Time) {
	for len(o.unindexed) > 0 && !o.unindexed[0].writtenAt.After(t) {
		v := o.unindexed[0]
		v.record.indexed = v.values
		o.unindexed[0] = recordVersion{}
		o.unindexed = o.unindexed[1:]
	}
}
