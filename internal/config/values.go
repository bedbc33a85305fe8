package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Each method in this file converts one key to one type. It reports an invalid value and returns a
// placeholder, so that loading continues and finds further errors.

func (s *section) getString(name string) string { return s.settings.String(name) }

func (s *section) getText(name string) Text {
	if s.getString(name) == "" {
		return Text{}
	}
	return Text{s.getString(name), s.getPos(name)}
}

func (s *section) getPath(name string) string {
	if s.getString(name) == "" {
		return ""
	}
	return resolvePath(s.dir, s.getString(name))
}

// getSecret returns a Secret that resolves the value's references on each Reveal.
func (s *section) getSecret(name string) Secret {
	n := s.getNode(name)
	if n == nil {
		return Secret{}
	}
	return newLazySecret(n.text, s.dir)
}

func (s *section) getInt(name string, minimum, maximum int) int {
	n, err := strconv.Atoi(s.getString(name))
	if err != nil || n < minimum || n > maximum {
		s.reportInvalid(name, "a whole number from %d to %d", minimum, maximum)
	}
	return n
}

func (s *section) getBool(name string) bool {
	switch strings.ToLower(s.getString(name)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	s.reportInvalid(name, "true or false")
	return false
}

func (s *section) getDuration(name string, minimum time.Duration) time.Duration {
	d, ok := ParseDuration(s.getString(name))
	if !ok || d < minimum {
		s.reportInvalid(name, "a duration of at least %v, with its unit, such as 30s, 5m, 12h or 7d", minimum)
	}
	return d
}

var leadingDays = regexp.MustCompile(`^([0-9]{1,5})d(.*)`)

// ParseDuration is time.ParseDuration with days, and without negative durations.
func ParseDuration(text string) (d time.Duration, ok bool) {
	days := 0
	parts := leadingDays.FindStringSubmatch(text)
	if parts != nil {
		days, _ = strconv.Atoi(parts[1]) // The pattern admits only digits.
		text = cmp.Or(parts[2], "0")
	}
	rest, err := time.ParseDuration(text)
	d = time.Duration(days)*24*time.Hour + rest
	return d, err == nil && rest >= 0 && d >= 0
}

func (s *section) getShare(name string) Share {
	share, ok := parseShare(s.getString(name))
	if !ok {
		s.reportInvalid(name, "a percentage up to 100%%, such as 10%%, or a count")
	}
	return share
}

func parseShare(text string) (Share, bool) {
	number, isPercent := strings.CutSuffix(text, "%")
	if isPercent {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		return Share{Percent: percent}, err == nil && percent >= 0 && percent <= 100
	}
	count, err := strconv.Atoi(number)
	return Share{Count: count}, err == nil && count >= 0
}

// getNames reads one name or a list of them.
func (s *section) getNames(name string) []Text {
	n := s.getNode(name)
	if n == nil {
		return nil
	}
	items := n.items
	if n.kind != yaml.SequenceNode {
		items = []*node{n}
	} else if len(items) == 0 {
		s.Addf(n.pos, "%s is an empty list; fill it or remove it", name)
	}
	var names []Text
	seen := make(map[string]bool)
	for _, item := range items {
		text, ok := s.readScalar(name, item)
		if !ok {
			continue
		}
		switch {
		case text == "" || item.isNull():
			s.Addf(item.pos, "%s is empty; give a name or a list of names", name)
		case item == n && !n.isQuoted && strings.Contains(text, ","):
			s.Addf(item.pos, "%s takes several names as a list, as in [a, b]", name)
		case seen[strings.ToLower(text)]:
			s.Addf(item.pos, "%s lists %s twice", name, quoteUnlessSensitive(item.text))
		default:
			seen[strings.ToLower(text)] = true
			names = append(names, Text{text, item.pos})
		}
	}
	return names
}

func (s *section) getExpression(name string) Text {
	if s.getNode(name) == nil {
		return Text{}
	}
	return s.readExpression(name, s.getNode(name))
}

// getAssignments reads names with an expression each.
func (s *section) getAssignments(name, example string) []Assignment {
	var assignments []Assignment
	for _, e := range s.getEntries(name, example) {
		value := s.readExpression(quoteUnlessSensitive(e.key.text), e.value)
		assignments = append(assignments, Assignment{Text{e.key.text, e.key.pos}, value})
	}
	return assignments
}

func (s *section) getLiteral(name string) *Literal {
	if s.getNode(name) == nil {
		return nil
	}
	return new(s.readLiteral(name, s.getNode(name)))
}
