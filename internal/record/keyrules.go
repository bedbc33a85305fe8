package record

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Comparison is the set of differences that a source ignores in the text of a key column.
// The numbers are stored format.
type Comparison uint8

// The members of a Comparison.
const (
	IgnoreZeros     Comparison = 1 << iota // leading zeros of a number, and trailing zeros of its fraction
	IgnoreASCIICase                        // letter case in ASCII
	IgnoreCase                             // letter case in the Latin, Greek and Cyrillic alphabets
	IgnorePadding                          // trailing spaces
)

// lastCyrillicLetter ends the letters whose case every Unicode collation of a supported server knows.
const lastCyrillicLetter = 'ӿ'

var decimalPattern = regexp.MustCompile(`^(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0+)?$`)

// normalize returns the same text for all texts that c considers equal.
func (c Comparison) normalize(text string) string {
	if c&IgnoreZeros != 0 && !isCanonicalInteger(text) {
		text = decimalPattern.ReplaceAllString(text, "$1$2$3")
	}
	if c&IgnorePadding != 0 {
		text = strings.TrimRight(text, " ")
	}
	if c&(IgnoreCase|IgnoreASCIICase) == 0 {
		return text
	}
	// strings.Map would make all invalid bytes equal. foldCase keeps the encoded length of a letter.
	folded := []byte(text)
	for i, r := range text {
		if c.foldCase(r) != r {
			utf8.EncodeRune(folded[i:], c.foldCase(r))
		}
	}
	return string(folded)
}

func (c Comparison) foldCase(r rune) rune {
	lower := unicode.ToLower(r)
	// İ is not the upper case of its lower case, i, and collations differ on it.
	isSimplePair := max(r, lower) <= lastCyrillicLetter && unicode.ToUpper(lower) == r
	if isSimplePair && (r <= unicode.MaxASCII || c&IgnoreCase != 0) {
		return lower
	}
	return r
}

// KeyRules holds the Comparison of each key column. Texts of one key that differ are its spellings.
type KeyRules []Comparison

// IsExact reports whether each key has only one spelling.
func (r KeyRules) IsExact() bool {
	return !slices.ContainsFunc(r, func(c Comparison) bool { return c != 0 })
}

// Normalize returns the normal form of key, which all of its spellings share.
func (r KeyRules) Normalize(key Key) Key {
	if r.IsExact() {
		return key
	}
	parts := key.Parts()
	if len(parts) != len(r) {
		return key
	}
	for i, c := range r {
		parts[i] = c.normalize(parts[i])
	}
	return NewKey(parts...)
}

// IsNormal reports whether the key columns, with which row starts, are in normal form.
func (r KeyRules) IsNormal(row Row) bool {
	for i, c := range r {
		if c.normalize(row[i].Text) != row[i].Text {
			return false
		}
	}
	return true
}

// SetKeySpelling replaces the key columns, with which r starts, by another spelling of the same key.
func (r Row) SetKeySpelling(key Key) {
	for i, part := range key.Parts() {
		if r[i].String() == part {
			continue
		}
		r[i].Text = part
		if r[i].Kind == Int && strings.Contains(part, ".") {
			r[i].Kind = Decimal
		}
	}
}
