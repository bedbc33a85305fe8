package rejects

import (
	"strconv"
	"strings"
	"unicode"
)

// A Reference is the parent record that a rejected write named, and that the target did not have.
type Reference struct{ Object, Field, Value string }

// missingParentCodes are the codes whose message may have a Reference.
var missingParentCodes = []string{"INVALID_FIELD", "PARENT_NOT_FOUND"}

// parseReference returns the Reference in the message of a reject. It runs for every reject of a cause, where a
// regular expression would take longer than reading the reject.
func parseReference(message string) (Reference, bool) {
	if reference, ok := parseSalesforceReference(message); ok {
		return reference, true
	}
	return parseQuotedReference(message)
}

// parseSalesforceReference finds "Foreign key external ID: VALUE not found for field FIELD in entity OBJECT".
func parseSalesforceReference(message string) (Reference, bool) {
	_, rest, _ := strings.Cut(message, "Foreign key external ID: ")
	value, rest, _ := strings.Cut(rest, " not found for field ")
	field, object, ok := strings.Cut(rest, " in entity ")
	nameEnd := strings.IndexFunc(object, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	if nameEnd >= 0 {
		object = object[:nameEnd]
	}
	return Reference{Object: object, Field: field, Value: value}, ok
}

// parseQuotedReference parses the start of the message of PARENT_NOT_FOUND: OBJECT has no record with FIELD "VALUE".
func parseQuotedReference(message string) (Reference, bool) {
	object, rest, ok := strings.Cut(message, " has no record with ")
	if !ok || strings.Contains(object, " ") {
		return Reference{}, false
	}
	field, rest, _ := strings.Cut(rest, " ")
	quoted, _ := strconv.QuotedPrefix(rest) // Unquote fails if this does.
	value, err := strconv.Unquote(quoted)
	return Reference{Object: object, Field: field, Value: value}, err == nil
}
