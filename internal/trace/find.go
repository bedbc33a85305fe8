package trace

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/rejects"
	"syncd/internal/render"
	"syncd/internal/state"
)

const (
	// MaxMatchCount bounds Search.Matches.
	MaxMatchCount = 20
	// MaxSearchLength is the maximum number of characters of a search text.
	MaxSearchLength = 200
	// minConclusiveIDLength is that of the shortest ID that sets Search.IsConclusive.
	minConclusiveIDLength = 10
	// A Salesforce ID has a short form, and a long one that appends a checksum.
	shortIDLength, longIDLength = 15, 18
)

// A Match is a key that a search has found.
type Match struct {
	Job string `json:"job"`
	Key string `json:"key"`
	// Status is that of Ledger.
	Status string `json:"status"`
	// Reason says what matched, as in "email: ada@example.com".
	Reason string `json:"reason"`
}

// String returns the line that `syncd trace --find` prints for m.
func (m Match) String() string {
	return render.SanitizeLine(fmt.Sprintf("%s, key %s: %s; %s", m.Job, m.Key, m.Status, m.Reason)) + "\n"
}

// A Search finds the keys of one job by a text.
type Search struct {
	Matches []Match
	// SourceError is why the source could not be searched.
	SourceError string
	// IsConclusive is true if the text is a target ID that is too long to match by chance, so FindRows is needless.
	IsConclusive bool

	runner  *job.Runner
	spec    *config.Job
	state   *state.Job
	summary state.Summary
	text    string
}

// ValidateSearchText returns a fault.Config if text cannot be searched for.
func ValidateSearchText(text string) error {
	isValid := utf8.ValidString(text) && !strings.ContainsRune(text, 0)
	if !isValid || strings.TrimSpace(text) == "" || utf8.RuneCountInString(text) > MaxSearchLength {
		return fault.New(fault.Config, "", "the search text must be 1 to %d characters of UTF-8 text", MaxSearchLength)
	}
	return nil
}

// FindKey starts a Search, with the match for text as a source key in the ledger. It reads one ledger page.
func FindKey(ctx context.Context, runner *job.Runner, spec *config.Job, text string) (*Search, error) {
	if err := ValidateSearchText(text); err != nil {
		return nil, err
	}
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := &Search{runner: runner, spec: spec, state: jobState, text: strings.TrimSpace(text)}
	if s.summary, err = jobState.ReadSummary(ctx); err != nil {
		return nil, err
	}
	err = s.addMatch(ctx, s.summary.ParseKeys(s.text)[0], "source key")
	s.Matches = slices.DeleteFunc(s.Matches, func(m Match) bool { return m.Status == ledger.Unknown.String() })
	return s, err
}

// FindRows adds the matches by the text of the source's rows. If the source cannot be searched, it
// searches the rows of the rejects instead.
func (s *Search) FindRows(ctx context.Context) error {
	if !s.spec.IsSourceReadOnce() {
		err := s.searchSource(ctx)
		if err == nil {
			return nil
		}
		s.SourceError = redact.String(err.Error())
	}
	words := rejects.SplitWords(s.text)
	for reject, err := range s.state.ScanRejects(ctx, state.RejectScan{Parts: rejects.SearchedParts}) {
		if err == nil && (rejects.Reject{Reject: reject}).ContainsWords(words) {
			err = s.addMatch(ctx, reject.Key, s.describeRow(reject.Columns, reject.Row))
		}
		if err != nil || s.IsFull() {
			return err
		}
	}
	return nil
}

// IsFull reports whether Matches has reached MaxMatchCount, so that more keys may match.
func (s *Search) IsFull() bool { return len(s.Matches) >= MaxMatchCount }

// FindRecordID adds the matches by target ID, and sets IsConclusive.
func (s *Search) FindRecordID(ctx context.Context) error {
	if strings.ContainsFunc(s.text, unicode.IsSpace) {
		return nil
	}
	keys, err := s.state.FindKeysByRecordID(ctx, s.text, func(id string) bool {
		return id == s.text || len(id) == longIDLength && id[:shortIDLength] == s.text
	}, MaxMatchCount)
	if err != nil {
		return err
	}
	s.IsConclusive = len(keys) > 0 && len(s.text) >= minConclusiveIDLength
	for _, key := range keys {
		if err := s.addMatch(ctx, key, "target ID"); err != nil {
			return err
		}
	}
	return nil
}

// searchSource searches only the columns that the job uses, so that it discloses nothing about the others.
func (s *Search) searchSource(ctx context.Context) error {
	source, err := s.runner.Connections.OpenSource(ctx, s.spec, s.runner.Store)
	if err != nil {
		return err
	}
	defer source.Close()
	metadata := source.Metadata()
	p, err := plan.CompileWithState(ctx, s.spec, metadata, s.runner.Log, s.state, s.summary)
	if err != nil {
		return err
	}
	columns, keyParts := p.Columns.Names(), strings.SplitN(s.text, ",", len(metadata.Key))
	var rows []record.Row
	if reader, ok := source.(poll.RowReader); ok && len(keyParts) == len(metadata.Key) {
		// A server may refuse text that is no value of the key's type. Any other error recurs in SearchRows.
		request := poll.Request{Cursor: s.summary.Cursor, Columns: columns}
		matchesByKey, _ := poll.CollectMatches(ctx, reader, request, record.NewKey(keyParts...))
		for _, match := range matchesByKey[0] {
			rows = append(rows, match.Row)
		}
	}
	if searcher, ok := source.(poll.Searcher); ok {
		found, err := searcher.SearchRows(ctx, columns, rejects.SplitWords(s.text), MaxMatchCount)
		if err != nil {
			return err
		}
		rows = append(rows, found...)
	}
	if err := s.state.RespellKeys(ctx, metadata.KeyRules, rows...); err != nil {
		return err
	}
	for _, row := range rows {
		if err := s.addMatch(ctx, row[:len(metadata.Key)].Key(), s.describeRow(columns, row)); err != nil {
			return err
		}
	}
	return nil
}

// describeRow returns the columns of row that contain a word of the search text.
func (s *Search) describeRow(columns []string, row record.Row) string {
	words := rejects.SplitWords(strings.ToLower(s.text))
	var parts []string
	for i, value := range row {
		text := strings.ToLower(value.String())
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
			parts = append(parts, fmt.Sprintf("%s: %.80s", columns[i], redact.String(value.String())))
		}
	}
	if parts == nil {
		return "a similar text"
	}
	return strings.Join(parts, ", ")
}

// addMatch adds key, unless Matches has it or is full.
func (s *Search) addMatch(ctx context.Context, key record.Key, reason string) error {
	keyText := key.String()
	if s.IsFull() || slices.ContainsFunc(s.Matches, func(m Match) bool { return m.Key == keyText }) {
		return nil
	}
	entries, err := s.state.ReadEntries(ctx, []record.Key{key})
	if err != nil {
		return err
	}
	s.Matches = append(s.Matches, Match{s.spec.Name, keyText, entries[0].Status().String(), reason})
	return nil
}
