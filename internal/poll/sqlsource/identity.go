package sqlsource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/database"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

var _ poll.AgeReader = (*Source)(nil)

// resolveIdentity sets the metadata that identifies the source and its rows.
func (s *Source) resolveIdentity(ctx context.Context, session *database.Session) (err error) {
	types := make([]string, len(s.key))
	for i, c := range s.key {
		types[i] = c.Type
	}
	s.metadata.Address, s.metadata.KeyTypes = s.db.Address(), strings.Join(types, ", ")
	s.metadata.ReadTextFormats = s.readTextFormats
	s.metadata.KeyRules, err = session.ReadKeyRules(ctx, s.from, s.key)
	return err
}

// readTextFormats is poll.Metadata.ReadTextFormats. It queries the catalog only for a column that may be padded.
func (s *Source) readTextFormats(ctx context.Context, names []string) (map[string]string, error) {
	formats := map[string]string{}
	var paddedNames []string
	for _, c := range s.columns {
		if !slices.Contains(names, c.Name) {
			continue
		}
		formats[c.Name] = c.Kind.String()
		if c.MayBePadded() {
			formats[c.Name], paddedNames = strings.ToLower(c.Type), append(paddedNames, c.Name)
		}
	}
	if paddedNames == nil || !s.spec.Table.IsSet() {
		return formats, nil
	}
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	definitions, err := session.ListColumnDefinitions(ctx, s.spec.Table.Value)
	for _, definition := range definitions {
		if slices.Contains(paddedNames, definition.ColumnName) {
			formats[definition.ColumnName] = definition.Declared
		}
	}
	return formats, err
}

// ReadAges implements poll.AgeReader.
func (s *Source) ReadAges(ctx context.Context, saved poll.Cursor) (poll.Ages, error) {
	cursor, err := decodeCursor(saved)
	if err != nil {
		return poll.Ages{}, err
	}
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return poll.Ages{}, err
	}
	defer session.Close()
	now, err := session.Now(ctx)
	if err != nil {
		return poll.Ages{}, err
	}
	var ages poll.Ages
	var highestSeen []watermark.Value
	ages.Classify = func(values record.Row) poll.Age { return s.classifyAge(values, highestSeen) }
	if len(cursor.States) != len(s.watermarks) {
		return ages, nil
	}
	for i := range s.watermarks {
		c, seen := &s.watermarks[i], cursor.States[i].HighestSeen()
		ages.Columns, highestSeen = append(ages.Columns, c.Name), append(highestSeen, seen)
		highest, err := s.queryHighest(ctx, session, c, now)
		if err != nil {
			return poll.Ages{}, err
		}
		if highest < seen {
			ages.Regression = fmt.Sprintf("no row's %s reaches %s, which the job has read", c.Name, c.formatValue(seen))
		}
	}
	return ages, nil
}

// classifyAge returns the age of a row with the given watermark values. A sequence
// may be an ID, which an update does not change, so it never makes a row poll.Older.
func (s *Source) classifyAge(values record.Row, highestSeen []watermark.Value) poll.Age {
	age, isSameTick := poll.UnknownAge, false
	for i, seen := range highestSeen {
		c := &s.watermarks[i]
		value := c.convertValue(values[i])
		switch {
		case value > seen:
			return poll.Newer
		case value == seen && value != watermark.Lowest && !c.isSequence():
			isSameTick = true
		case value != watermark.Lowest && !c.isSequence():
			age = poll.Older
		}
	}
	if isSameTick {
		return poll.UnknownAge
	}
	return age
}
