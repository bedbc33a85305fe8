// Package rejects explains stored rejects: the field that failed, the parent that is missing, and
// the root causes across jobs. It reads only the config and the state.
package rejects

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/record"
	"syncd/internal/state"
)

// A Reject is a stored reject with its job.
type Reject struct {
	*state.Reject
	Job *config.Job
}

// SearchedParts are the parts of a reject that ContainsWords needs.
const SearchedParts = state.RejectMessage | state.RejectRow

// SplitWords returns the words of a search text, without the quotation marks that enclose a phrase, or a value
// that was copied from a message.
func SplitWords(text string) []string {
	words := strings.Fields(text)
	for i, word := range words {
		words[i] = cmp.Or(strings.Trim(word, `"“”`), word)
	}
	return words
}

// ContainsWords reports whether each of words occurs, in any letter case, in the key, code, message or row.
func (r Reject) ContainsWords(words []string) bool {
	for _, word := range words {
		word = strings.ToLower(word)
		isInText := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		isInValue := func(value record.Value) bool { return isInText(value.String()) }
		if !slices.ContainsFunc(r.Row, isInValue) && !isInText(r.Message) && !isInText(r.Code) &&
			!isInText(r.Key.String()) {
			return false
		}
	}
	return true
}

// findCommit returns the commit in which r failed, or nil.
func (r Reject) findCommit() *config.Commit {
	for _, step := range r.Job.AllSteps() {
		if step.Name == r.Step {
			return step.Commit
		}
	}
	return nil
}

// getColumnText returns the text of the named column of the row, or "" if it has none.
func (r Reject) getColumnText(name string) string {
	index := slices.IndexFunc(r.Columns, func(column string) bool { return strings.EqualFold(column, name) })
	if index < 0 || index >= len(r.Row) {
		return ""
	}
	return r.Row[index].String()
}

var fieldNamePattern = regexp.MustCompile(`[\pL\pN_]+(?:[.:][\pL\pN_]+)*`)

// FindField returns the mapped fields that the message blames, separated by ", ", or "". No target
// reports them in every error, so they are the fields of the failed step that the message names.
func (r Reject) FindField() string {
	commit := r.findCommit()
	if commit == nil {
		return ""
	}
	if reference, ok := parseReference(r.Message); ok {
		return r.findReferenceField(commit, reference)
	}
	// A list before the first colon excludes the names that occur in a quoted value.
	prefix, _, _ := strings.Cut(r.Message, ": ")
	for _, text := range []string{prefix, r.Message} {
		words := fieldNamePattern.FindAllString(text, -1)
		var names []string
		for _, field := range commit.Fields {
			name := field.Name.Value
			isNamed := func(word string) bool { return word == name || word == commit.Object.Value+"."+name }
			if strings.EqualFold(text, name) || slices.ContainsFunc(words, isNamed) {
				names = append(names, name)
			}
		}
		if names != nil {
			return strings.Join(names, ", ")
		}
	}
	return ""
}

// findReferenceField returns the field that holds reference, or all that may.
func (r Reject) findReferenceField(commit *config.Commit, reference Reference) string {
	var names []string
	for _, field := range commit.Fields {
		if !strings.HasSuffix(strings.ToLower(field.Name.Value), "."+strings.ToLower(reference.Field)) {
			continue
		}
		if strings.EqualFold(r.getColumnText(field.Value.Value), reference.Value) {
			return field.Name.Value
		}
		names = append(names, field.Name.Value)
	}
	return strings.Join(names, ", ")
}
