package sqlsource

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"strings"
	"time"

	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/watermark"

	"github.com/zeebo/xxh3"
)

// A cursor is the content of a Source's poll.Cursor. Its JSON is stored format.
type cursor struct {
	// SettingsDigest identifies the settings under which States and Sweep are valid.
	// It is "" before the first load.
	SettingsDigest string `json:"settings"`
	// States parallels Source.watermarks.
	States []watermark.State `json:"marks,omitempty"`
	// Watermark is the highest value seen in each column, for poll.DescribeCursor.
	Watermark string     `json:"watermark,omitzero"`
	Start     startState `json:"start,omitzero"`
	// LastSweptAt is when the last complete sweep began.
	LastSweptAt time.Time `json:"swept,omitzero"`
	// LastSweepMS is the last complete sweep's sweepState.ReadMS.
	LastSweepMS int64 `json:"sweep_ms,omitzero"`
	// Sweep is nil unless a sweep is in progress.
	Sweep *sweepState `json:"sweep,omitzero"`
	replicationState
}

// A startState is the start setting, resolved to values.
type startState struct {
	Setting string `json:"setting"`
	// Bounds maps each watermarkColumn.ID to the lowest value that is sent.
	Bounds map[string]watermark.Value `json:"from"`
	// IsSkipping is true until the first sweep completes. Until then, a row with no
	// value above Existing predates the job, and is passed to Sink.Skip.
	IsSkipping bool              `json:"skipping,omitzero"`
	Existing   []watermark.Value `json:"existing,omitempty"`
	// SkippedUpTo maps each watermarkColumn.ID to its first value in Existing, until Setting changes.
	SkippedUpTo map[string]watermark.Value `json:"skipped_up_to,omitempty"`
}

// getHighestSkipped returns the highest value that c, which is Source.watermarks[index], has in a skipped row.
func (s *startState) getHighestSkipped(index int, c *watermarkColumn) watermark.Value {
	if s.IsSkipping {
		return s.Existing[index]
	}
	if value, ok := s.SkippedUpTo[c.ID()]; ok {
		return value
	}
	return watermark.Lowest
}

type sweepState struct {
	StartedAt time.Time `json:"began"`
	// LastKey is the end of the last range that was read, in the order of Source.keyIndex.
	LastKey []keyPart `json:"after,omitempty"`
	// ReadMS is the database.Session.ReadTime of the sweep so far, in milliseconds.
	ReadMS int64 `json:"read_ms,omitzero"`
	// IsAuto is true for a sweep that sweep: auto began before config.Poll.Sweep had passed.
	IsAuto bool `json:"auto,omitzero"`
	// CountsMisses is true if polls should have found every change before the sweep.
	CountsMisses bool `json:"counts_misses,omitzero"`
}

// A keyPart is a record.Value whose text need not be UTF-8, and so is stored in base64.
type keyPart struct {
	Kind record.Kind `json:"kind"`
	Text []byte      `json:"text"`
}

func (p keyPart) toValue() record.Value { return record.Value{Kind: p.Kind, Text: string(p.Text)} }

func decodeCursor(saved poll.Cursor) (*cursor, error) {
	c := &cursor{}
	if len(saved) == 0 {
		return c, nil
	}
	if err := json.Unmarshal(saved, c); err != nil {
		return nil, fmt.Errorf("the job's saved position is damaged or from another kind of source; "+
			"run syncd reset: %w", err)
	}
	return c, nil
}

// encode returns equal bytes for equal cursors.
func (c *cursor) encode() (poll.Cursor, error) {
	return json.Marshal(c, json.Deterministic(true), jsontext.AllowInvalidUTF8(true),
		jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
}

// hashSettings returns the value for cursor.SettingsDigest. Its input is stored
// format: a change makes every job sweep.
func (s *Source) hashSettings() string {
	parts := []string{s.from, s.where, s.spec.Start.Value, strings.Join(s.metadata.Key, ",")}
	for _, c := range s.watermarks {
		parts = append(parts, c.ID())
	}
	if s.keyIndex != nil {
		for _, c := range s.keyIndex.columns {
			parts = append(parts, c.Name, c.Kind.String())
		}
	}
	return strconv.FormatUint(xxh3.HashString(strings.Join(parts, "\x00")), 16)
}
