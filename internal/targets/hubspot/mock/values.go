package mock

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

const (
	maxTextLength = 65536
	// emailAtom is RFC 2822's atom, with any character that is not ASCII.
	emailAtom = `[^\s@;:,.<>()\[\]\\"]+`
)

var (
	// getNumberPattern compiles the pattern on first use, because that takes 1 MB.
	getNumberPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?$`)
	})
	emailPattern = regexp.MustCompile(`^` + emailAtom + `(\.` + emailAtom + `)*` +
		`@([\pL\d]([\pL\d-]*[\pL\d])?\.)+\pL[\pL\d-]+$`)
)

// applyChanges returns a copy of old with changes applied, or a validation error.
func (o *object) applyChanges(old, changes Values) (Values, *apiError) {
	next := make(Values, max(len(old), len(changes)+3))
	maps.Copy(next, old)
	var propertyErrs []propertyError
	for name, text := range changes {
		if name == idProperty {
			continue // HubSpot ignores it, unlike other read-only properties.
		}
		p, ok := o.properties[name]
		switch {
		case !ok:
			propertyErrs = append(propertyErrs,
				*newPropertyError(name, "PROPERTY_DOESNT_EXIST", "Property %q does not exist", name))
		case p.ReadOnly:
			propertyErrs = append(propertyErrs, *newPropertyError(name, "READ_ONLY_VALUE",
				"%q is a read only property; its value cannot be set.", name))
		default:
			v, propertyErr := o.convertValue(p, old[name], text)
			if propertyErr != nil {
				propertyErrs = append(propertyErrs, *propertyErr)
			} else {
				next[p.Name] = v
			}
		}
	}
	propertyErr := o.checkStage(changes)
	if propertyErr != nil && propertyErrs == nil {
		propertyErrs = append(propertyErrs, *propertyErr)
	}
	if propertyErrs != nil {
		return nil, newInvalidPropertiesError(propertyErrs)
	}
	others := splitList(next[secondaryEmailsProperty])
	if slices.Contains(others, next[emailProperty]) {
		others = slices.DeleteFunc(others, func(s string) bool { return s == next[emailProperty] })
		next[secondaryEmailsProperty] = strings.Join(others, ";")
	}
	return next, nil
}

// convertValue returns the value that a property holds once text is written over old.
func (o *object) convertValue(p *Property, old, text string) (string, *propertyError) {
	switch {
	case text == "":
		return "", nil
	case utf8.RuneCountInString(text) > maxTextLength:
		return "", newPropertyError(p.Name, "INVALID_LENGTH",
			"The value of %s is longer than %d characters", p.Name, maxTextLength)
	case o.isEmailProperty(p.Name):
		return convertEmails(p, old, strings.ToLower(text))
	case p.Type != "string" && p.Type != "phone_number" && text != strings.TrimSpace(text):
		return "", newPropertyError(p.Name, "LEADING_TRAILING_WHITESPACE",
			"%q includes leading or trailing whitespace.", text)
	}
	switch p.Type {
	case "number":
		if !getNumberPattern().MatchString(text) {
			return "", newPropertyError(p.Name, "INVALID_INTEGER", "%s was not a valid number.", text)
		}
	case "date", "datetime":
		return convertTime(p, text)
	case "bool", "enumeration":
		selected := p.selectOptions(old, text)
		for _, option := range selected {
			if !slices.Contains(p.Options, option) {
				return "", newPropertyError(p.Name, "INVALID_OPTION",
					"%s was not one of the allowed options: %s", option, formatOptions(p.Options))
			}
		}
		if p.Name == lifecycleStageProperty && slices.Index(p.Options, text) < slices.Index(p.Options, old) {
			return old, nil // a lifecycle stage never moves backward, and HubSpot reports no error
		}
		return strings.Join(selected, ";"), nil
	}
	return text, nil
}

// selectOptions returns the options selected after a write. A leading ";" appends.
func (p *Property) selectOptions(old, text string) []string {
	if p.FieldType != "checkbox" {
		return []string{text}
	}
	if strings.HasPrefix(text, ";") {
		text = old + text
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(splitList(text), func(option string) bool {
		repeated := seen[option]
		seen[option] = true
		return repeated
	})
}

func convertEmails(p *Property, old, text string) (string, *propertyError) {
	addresses := p.selectOptions(old, text)
	for _, address := range addresses {
		if !emailPattern.MatchString(address) || !hasKnownSuffix(address) {
			return "", newPropertyError(p.Name, "INVALID_EMAIL", "Email address %s is invalid", address)
		}
	}
	return strings.Join(addresses, ";"), nil
}

// hasKnownSuffix reports whether the Public Suffix List has a rule for the domain of address.
func hasKnownSuffix(address string) bool {
	_, domain, _ := strings.Cut(address, "@")
	domain, err := idna.ToASCII(domain)
	suffix, isICANN := publicsuffix.PublicSuffix(domain)
	return err == nil && (isICANN || strings.Contains(suffix, "."))
}

func convertTime(p *Property, text string) (string, *propertyError) {
	if p.Type == "datetime" {
		t, ok := parseTime(text, time.RFC3339)
		if !ok {
			return "", newPropertyError(p.Name, "INVALID_LONG", "%s was not a valid long.", text)
		}
		return formatTime(t), nil
	}
	t, ok := parseTime(text, time.DateOnly)
	if !ok || !t.Equal(t.Truncate(24*time.Hour)) {
		return "", newPropertyError(p.Name, "INVALID_DATE", "%s is not a date at midnight UTC.", text)
	}
	return t.Format(time.DateOnly), nil
}

// parseTime reads epoch milliseconds, or a UTC time in the given layout.
func parseTime(text, layout string) (time.Time, bool) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		t := time.UnixMilli(ms).UTC()
		return t, t.Year() >= 0 && t.Year() <= 9999
	}
	t, err := time.Parse(layout, text)
	_, offset := t.Zone()
	return t, err == nil && offset == 0
}

// formatTime writes milliseconds only if they are not zero, as HubSpot does.
func formatTime(t time.Time) string {
	if t.UnixMilli()%1000 == 0 {
		return t.UTC().Format(time.RFC3339)
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func formatOptions(options []string) string {
	described := make([]string, len(options))
	for i, v := range options {
		described[i] = fmt.Sprintf("label: %q\nvalue: %q\ndisplay_order: %d\nhidden: false\n", v, v, i)
	}
	return "[" + strings.Join(described, ", ") + "]"
}

func splitList(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ';' })
}

// listEmails returns a contact's addresses, the primary first.
func (v Values) listEmails() []string {
	return splitList(v[emailProperty] + ";" + v[secondaryEmailsProperty])
}

func (o *object) isEmailProperty(name string) bool {
	return o.hasEmail() && (name == emailProperty || name == secondaryEmailsProperty)
}
