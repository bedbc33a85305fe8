package job

import (
	"fmt"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/fingerprint"
	"syncd/internal/record"
)

// maxKeyPartBytes is the maximum size of the value of a key column.
const maxKeyPartBytes = 1024

// buildKey returns the key of a row that starts with the values of keyColumns.
// If one is unusable, it returns a failure and a substitute key that has one more
// part, a hash of the row, so that each such row is a separate reject.
func buildKey(keyColumns []string, row record.Row) (record.Key, *fault.Failure) {
	var key []byte
	var failure *fault.Failure
	for i, column := range keyColumns {
		part := row[i].String()
		switch {
		case row[i].IsNullOrAbsent():
			part = "?"
			failure = &fault.Failure{Code: "NULL_KEY",
				Message: column + " is NULL, so the row has no key; give it a value, or choose another key"}
		case row[i].IsOversized() || len(part) > maxKeyPartBytes:
			part = "?"
			failure = &fault.Failure{Code: "KEY_TOO_LONG", Message: fmt.Sprintf(
				"%s is longer than the %d bytes that a key may have; choose another key", column, maxKeyPartBytes)}
		}
		key = record.AppendKeyPart(key, part)
	}
	if failure != nil {
		key = record.AppendKeyPart(key, fingerprint.HashRowContent(row))
	}
	return record.Key(key), failure
}

// isSubstituteKey reports whether key is a substitute from buildKey, which identifies no row in the source.
func isSubstituteKey(key record.Key, keyColumns []string) bool {
	return len(key.Parts()) != len(keyColumns)
}

// cloneKey returns a key that does not retain the memory of its block or page.
func cloneKey(key record.Key) record.Key { return record.Key(strings.Clone(string(key))) }
