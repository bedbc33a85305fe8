package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// An account is a row of the table, or a record of a target.
type account struct {
	ID, Name, City, Note string
	Revision             int
	// Site is computed by the mapping, and is empty unless the scenario has an operator.
	Site string
}

// An invariant states what a job guarantees about its target.
type invariant int

const (
	// recordPerRow is one record for each row, equal to it.
	recordPerRow invariant = iota
	// recordPerName is one record for each name, compared case-insensitively. Such a job never
	// updates, so the record may be any committed version of a row with that name,
	// and a row that has a record gets no second one when it is renamed.
	recordPerName
)

// violations holds a description of each record or row that breaks an invariant.
type violations struct {
	lost, duplicated, stale, uncommitted []string
}

func (v violations) String() string {
	return fmt.Sprintf("%d lost, %d duplicated, %d stale, %d uncommitted",
		len(v.lost), len(v.duplicated), len(v.stale), len(v.uncommitted))
}

// listIdentities returns the values that must be unique among records. A row is
// delivered if a record has one of the row's identities.
func (inv invariant) listIdentities(a account) []string {
	if inv == recordPerName {
		return []string{"id " + a.ID, "name " + strings.ToLower(a.Name)}
	}
	return []string{"id " + a.ID}
}

func (inv invariant) compare(rows, records []account) (v violations) {
	byIdentity := map[string]account{}
	// addRecord indexes a, and returns an earlier record that shares an identity with it.
	addRecord := func(a account) (duplicate account, found bool) {
		for _, identity := range inv.listIdentities(a) {
			if other, ok := byIdentity[identity]; ok {
				duplicate, found = other, true
			}
			byIdentity[identity] = a
		}
		return duplicate, found
	}
	byID := map[string]account{}
	for _, row := range rows {
		byID[row.ID] = row
	}

	for _, record := range records {
		if duplicate, ok := addRecord(record); ok {
			v.duplicated = append(v.duplicated, fmt.Sprintf("%+v duplicates %+v", record, duplicate))
		}
		row, ok := byID[record.ID]
		switch {
		case !ok || !isPossibleVersionOf(record, row):
			v.uncommitted = append(v.uncommitted, fmt.Sprintf("%+v is no committed version of a row", record))
		case record != row && (inv == recordPerRow || record.Revision == row.Revision):
			v.stale = append(v.stale, fmt.Sprintf("%+v should be %+v", record, row))
		}
	}
	for _, row := range rows {
		isDelivered := func(identity string) bool { return byIdentity[identity] != account{} }
		if !slices.ContainsFunc(inv.listIdentities(row), isDelivered) {
			v.lost = append(v.lost, fmt.Sprintf("%+v is missing", row))
		}
	}
	return v
}

// isPossibleVersionOf reports whether record could be a committed version of row.
func isPossibleVersionOf(record, row account) bool {
	return record.Note != rolledBackNote && 1 <= record.Revision && record.Revision <= row.Revision &&
		strings.TrimRight(record.Name, renameSuffix) == strings.TrimRight(row.Name, renameSuffix)
}

func TestCompareDetectsViolations(t *testing.T) {
	acme, upperAcme := account{"1", "Acme", "Oslo", "b", 2, ""}, account{"2", "ACME", "", "c", 1, ""}
	bolt, oldMapping := account{"3", "Bolt", "", "d", 1, ""}, account{"3", "Bolt", "", "d", 1, "mapping 0"}
	older, rolledBack := account{"1", "Acme", "", "a", 1, ""}, account{"1", "Acme", "Oslo", rolledBackNote, 2, ""}
	uncleared, unknown := account{"3", "Bolt", "Oslo", "d", 1, ""}, account{"4", "Cog", "", "e", 1, ""}
	renamed := account{"1", "Acme" + renameSuffix, "", "a", 1, ""}
	for name, c := range map[string]struct {
		invariant invariant
		records   []account
		// expected holds the counts of lost, duplicated, stale and uncommitted.
		expected []int
	}{
		"equal":                 {recordPerRow, []account{acme, upperAcme, bolt}, []int{0, 0, 0, 0}},
		"empty":                 {recordPerRow, nil, []int{3, 0, 0, 0}},
		"one for another":       {recordPerRow, []account{acme, bolt, bolt}, []int{1, 1, 0, 0}},
		"older version":         {recordPerRow, []account{older, upperAcme, bolt}, []int{0, 0, 1, 0}},
		"field not cleared":     {recordPerRow, []account{acme, upperAcme, uncleared}, []int{0, 0, 1, 0}},
		"old mapping":           {recordPerRow, []account{acme, upperAcme, oldMapping}, []int{0, 0, 1, 0}},
		"not deleted":           {recordPerRow, []account{acme, upperAcme, bolt, unknown}, []int{0, 0, 0, 1}},
		"rolled back":           {recordPerRow, []account{rolledBack, upperAcme, bolt, unknown}, []int{0, 0, 0, 2}},
		"each name once":        {recordPerName, []account{older, bolt}, []int{0, 0, 0, 0}},
		"name missing":          {recordPerName, []account{bolt}, []int{2, 0, 0, 0}},
		"row under two names":   {recordPerName, []account{acme, renamed, bolt}, []int{0, 1, 0, 0}},
		"name in another case":  {recordPerName, []account{acme, upperAcme, bolt}, []int{0, 1, 0, 0}},
		"name with wrong value": {recordPerName, []account{rolledBack, uncleared}, []int{0, 0, 1, 1}},
	} {
		v := c.invariant.compare([]account{acme, upperAcme, bolt}, c.records)
		actual := []int{len(v.lost), len(v.duplicated), len(v.stale), len(v.uncommitted)}
		if !slices.Equal(actual, c.expected) {
			t.Errorf("%s: found %v, expected %v", name, v, c.expected)
		}
	}
}
