package mock

import "strings"

const (
	base62     = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	instanceID = "5g0" // follows the key prefix in every id of the org
)

// userID is the user that every token belongs to: the first row of User.
var userID = makeID("005", 0)

// otherUserID is the LastModifiedById of a record that Org.Update has changed last. User has no row for it.
var otherUserID = makeID("005", 1<<30)

// makeID returns the ID of record n of a key prefix. Counting in base 62 yields
// IDs that differ only in case, as a real org's do.
func makeID(prefix string, n int) string {
	return string(appendID(make([]byte, 0, 18), prefix, n))
}

func appendID(dst []byte, prefix string, n int) []byte {
	var id [15]byte
	copy(id[:], prefix)
	copy(id[3:], instanceID)
	n++
	for i := 14; i >= 6; i-- {
		id[i], n = base62[n%62], n/62
	}
	suffix := computeCaseSuffix(id[:])
	return append(append(dst, id[:]...), suffix[:]...)
}

// parseIDNumber is the inverse of makeID for a well-formed id. It is negative for another org's ID.
func parseIDNumber(id string) int {
	if id[3:6] != instanceID {
		return -1
	}
	n := 0
	for i := 6; i < 15; i++ {
		n = n*62 + strings.IndexByte(base62, id[i])
	}
	return n - 1
}

// computeCaseSuffix encodes which of the first 15 characters of id are upper case.
func computeCaseSuffix[T string | []byte](id T) (suffix [3]byte) {
	for group := range suffix {
		bits := 0
		for i := range 5 {
			c := id[group*5+i]
			if 'A' <= c && c <= 'Z' {
				bits |= 1 << i
			}
		}
		suffix[group] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"[bits]
	}
	return suffix
}

// toLongID returns the 18-character form of an id, if it is well formed.
func toLongID(id string) (string, bool) {
	if len(id) != 15 && len(id) != 18 || strings.Trim(id, base62) != "" {
		return "", false
	}
	suffix := computeCaseSuffix(id)
	if len(id) == 15 {
		return id + string(suffix[:]), true
	}
	return id, id[15:] == string(suffix[:])
}
